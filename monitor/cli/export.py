"""`calmon export`."""

from pathlib import Path

import click

from monitor.cli import config_option
from monitor.errors import InputError
from monitor.phrases import counted


def _instant(context: click.Context, option: click.Parameter, text: str | None) -> int | None:
    from datetime import datetime

    from monitor.times import from_datetime

    try:
        return None if text is None else from_datetime(datetime.fromisoformat(text))
    except ValueError:
        raise click.BadParameter("expected an ISO 8601 time, such as 2026-01-31T12:00Z") from None


@click.command("export")
@config_option
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    default="-",
    help="A .parquet or .csv file. Default: CSV on standard output.",
)
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["csv", "parquet"]),
    help="Default: by the output's suffix.",
)
@click.option("--task", help="Only this task.")
@click.option("--model", help="Only this model.")
@click.option("--segment", help="Only this segment: `all` or FIELD=VALUE.")
@click.option("--since", metavar="TIME", callback=_instant, help="Only panes that end after this.")
@click.option(
    "--until", metavar="TIME", callback=_instant, help="Only panes that begin before this."
)
@click.option("--alert", "alert_id", metavar="ID", help="Only the panes that this alert fired on.")
@click.option("--bins", is_flag=True, help="A row for each fine bin of each pane, with its sums.")
@click.option("--alerts", "list_alerts", is_flag=True, help="The alerts and their ids, not panes.")
@click.option(
    "--state-dir",
    type=click.Path(path_type=Path),
    help="Read this state directory, such as a backup, instead of the config's.",
)
def command(
    config_path: Path,
    output: Path,
    file_format: str | None,
    task: str | None,
    model: str | None,
    segment: str | None,
    since: int | None,
    until: int | None,
    alert_id: str | None,
    bins: bool,
    list_alerts: bool,
    state_dir: Path | None,
) -> None:
    """Write the history per pane, or one alert's evidence.

    It only reads the state, so the daemon may keep running. Times are UTC unless they say
    otherwise.
    """
    from monitor.config.load import load_config
    from monitor.engine.history import History
    from monitor.report import export
    from monitor.report.tables import table_format, write_table

    selection = export.Selection(task, model, segment, since, until)
    if alert_id is not None and (list_alerts or selection != export.Selection()):
        raise InputError("--alert chooses its own series and times, so it goes with --bins only")
    if list_alerts and bins:
        raise InputError("--alerts lists alerts, which have no bins: use --alert ID --bins")
    if since is not None and until is not None and since >= until:
        raise InputError("--since must be before --until")
    chosen_format = file_format or table_format(output)

    if state_dir is None:
        config = load_config(config_path, absent_secrets=[])
        history, tasks = History(config.state_dir), config.tasks
    else:
        history, tasks = History(state_dir), {}
    if alert_id is not None:
        selection = export.evidence(history, alert_id)
    if list_alerts:
        frames = iter([export.alert_table(history, selection)])
    else:
        frames = export.pane_tables(history, selection, tasks, bins)
    rows = write_table(frames, output, chosen_format)
    if str(output) != "-":
        click.echo(f"Wrote {counted(rows, 'row')} to {output}.", err=True)
