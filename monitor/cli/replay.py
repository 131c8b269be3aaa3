"""`calmon replay`."""

from pathlib import Path

import click

from monitor.cli import config_option


@click.command("replay")
@config_option
@click.option("--predictions", required=True, metavar="FILE", help="CSV, JSON Lines or Parquet.")
@click.option("--labels", required=True, metavar="FILE", help="CSV, JSON Lines or Parquet.")
@click.option("--task", help="The task whose history this is, if the config has several.")
@click.option(
    "--format",
    "output",
    type=click.Choice(["text", "json", "html"], case_sensitive=False),
    default="text",
    show_default=True,
)
@click.option(
    "--state-dir",
    type=click.Path(path_type=Path),
    help="Leave the resulting state here, for `calmon run` to continue from.",
)
def command(
    config_path: Path,
    predictions: str,
    labels: str,
    task: str | None,
    output: str,
    state_dir: Path | None,
) -> None:
    """Show the alerts and statuses that a history would have produced."""
    from tempfile import TemporaryDirectory

    from monitor.config.load import load_config

    config = load_config(config_path)

    import msgspec
    from rich.console import Console
    from rich.progress import Progress

    from monitor.app.replay import run, summary

    config = run.only_task(config, task)
    console = Console(stderr=True)
    with TemporaryDirectory(prefix="calmon-replay-") as scratch:
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            job = bar.add_task("", total=1)
            replay = run.replay(
                config,
                {"predictions": predictions, "labels": labels},
                Path(scratch),
                lambda stage, done: bar.update(job, description=stage, completed=done or 0),
                state_dir,
            )
        for note in replay.notes:
            click.echo(f"calmon: {note}", err=True)
        if output == "html":
            from monitor.report.html import replay_html

            click.echo(replay_html(replay.snapshot, replay.history).encode())
        elif output == "json":
            click.echo(msgspec.json.format(msgspec.json.encode(summary.document(replay))))
        else:
            click.echo(summary.text(replay))
