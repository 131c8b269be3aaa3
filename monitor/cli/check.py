"""`calmon check`."""

from collections import Counter
from pathlib import Path

import click

from monitor.cli import config_option
from monitor.errors import CalmonError, InputError

_MARKS = {
    "detail": ("", None),
    "ok": ("ok", "green"),
    "warning": ("warning", "yellow"),
    "error": ("error", "red"),
    "outage": ("error", "red"),
}


@click.command("check")
@config_option
@click.option(
    "--offline",
    is_flag=True,
    help="Only validate the file. Secrets and certificates need not be present.",
)
@click.option(
    "--seconds",
    type=click.FloatRange(min=0, min_open=True),
    default=20,
    show_default=True,
    help="The longest to read each source for.",
)
def command(config_path: Path, offline: bool, seconds: float) -> None:
    """Try a config on its sources, changing nothing.

    It shows records as parsed, what is rejected and why, whether labels find their predictions
    in time, and the disk and series to expect. It fails if the config cannot work.
    """
    from monitor.app.onboarding.notes import Note
    from monitor.config.load import load_config
    from monitor.phrases import counted

    absent_secrets: list[str] = []
    config = load_config(config_path, absent_secrets if offline else None)
    if offline:
        from monitor.app.onboarding.offline import offline_notes

        unchecked = [Note("warning", f"not checked: {secret}") for secret in absent_secrets]
        notes = iter([*unchecked, *offline_notes(config)])
    else:
        from monitor.app.onboarding.checkup import online_notes

        notes = online_notes(config, seconds)

    levels: Counter[str] = Counter()
    for level, text in notes:
        if level == "heading":
            click.secho("\n" * bool(levels) + text, bold=True)
        else:
            mark, colour = _MARKS[level]
            click.echo(f"  {click.style(f'{mark:<7}', fg=colour)}  {text}")
        levels[level] += 1
    if levels:
        click.echo()
    if errors := levels["error"] + levels["outage"]:
        failure = InputError if levels["error"] else CalmonError
        raise failure(f"{config_path} cannot work as things stand: {counted(errors, 'error')}")
    warnings = f", with {counted(levels['warning'], 'warning')}" * bool(levels["warning"])
    verdict = "is valid" if offline else "is ready for `calmon run`"
    click.echo(f"{config_path} {verdict}{warnings}.")
