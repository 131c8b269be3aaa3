"""`calmon run`."""

from pathlib import Path

import click

from monitor.cli import config_option


@click.command("run")
@config_option
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="info",
    show_default=True,
)
def command(config_path: Path, log_level: str) -> None:
    """Run the daemon. SIGHUP reloads the config, and SIGTERM stops it."""
    from monitor.app.logs import configure_logs
    from monitor.config.load import load_config

    config = load_config(config_path)
    configure_logs(log_level)

    from monitor.app.daemon import Daemon

    if config.scale_out:
        from monitor.fleet.pipeline import FleetPipeline

        Daemon(config, lambda: load_config(config_path), FleetPipeline).run()
    else:
        Daemon(config, lambda: load_config(config_path)).run()
