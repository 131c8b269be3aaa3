"""`calmon run`."""

import signal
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
    # These wait until the daemon can handle them. Otherwise a reload would kill it as it loads.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGTERM, signal.SIGINT, signal.SIGHUP))
    try:
        _run(config_path, log_level)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _run(config_path: Path, log_level: str) -> None:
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
