"""`calmon state`."""

from collections.abc import Callable
from pathlib import Path

import click

from monitor.cli import config_option
from monitor.errors import InputError

_PATH = click.Path(path_type=Path)


def _which_state(function: Callable[..., None]) -> Callable[..., None]:
    about = "Use this state directory, such as a backup, instead of the config's."
    return config_option(click.option("--state-dir", type=_PATH, help=about)(function))


def _directory(config_path: Path, state_dir: Path | None) -> Path:
    from monitor.config.load import load_config

    # No secret is used here, so a shell that lacks the daemon's environment will do.
    return state_dir or load_config(config_path, absent_secrets=[]).state_dir


def _summary(commit: int, tasks: list[str], entries: int, events: int) -> str:
    names = ", ".join(tasks) or "none"
    return f"commit {commit:,}, {entries:,} entries, {events:,} stored events; tasks: {names}"


def _tell_of(kept: Path | None) -> None:
    if kept:
        click.echo(f"The state as it was is in {kept}. Restore that to undo this, or delete it.")


@click.group("state")
def command() -> None:
    """Show, verify, back up, restore or reset the stored state."""


@command.command()
@_which_state
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text")
def show(config_path: Path, state_dir: Path | None, output_format: str) -> None:
    """Print each task's settings, clock, counts and offsets. The daemon may be running."""
    import json

    from monitor.app.inventory import inventory, inventory_text

    found = inventory(_directory(config_path, state_dir))
    click.echo(json.dumps(found, indent=2) if output_format == "json" else inventory_text(found))


@command.command()
@_which_state
def verify(config_path: Path, state_dir: Path | None) -> None:
    """Check every checksum, and exit 1 on damage. The daemon may be running."""
    from monitor.app import upkeep

    path = _directory(config_path, state_dir)
    click.echo(f"{path} is sound: {_summary(*upkeep.verify(path))}.")


@command.command()
@_which_state
@click.argument("directory", type=_PATH)
def backup(config_path: Path, state_dir: Path | None, directory: Path) -> None:
    """Copy the state into a new or empty DIRECTORY. The daemon may be running."""
    from monitor.app import upkeep

    contents = upkeep.backup(_directory(config_path, state_dir), directory)
    click.echo(f"Backed up to {directory} and verified: {_summary(*contents)}.")


@command.command()
@_which_state
@click.argument("directory", type=_PATH)
def restore(config_path: Path, state_dir: Path | None, directory: Path) -> None:
    """Put the backup in DIRECTORY in place, and set the present state aside.

    Stop the daemon first.
    """
    from monitor.app import upkeep

    path = _directory(config_path, state_dir)
    contents, kept = upkeep.restore(path, directory)
    click.echo(f"Restored {path}: {_summary(*contents)}.")
    _tell_of(kept)


@command.command()
@_which_state
@click.argument("tasks", metavar="TASK...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every task, even if none can be read.")
def reset(
    config_path: Path, state_dir: Path | None, tasks: tuple[str, ...], everything: bool
) -> None:
    """Start TASK afresh, and set the present state aside.

    Stop the daemon first. The task then reads its topics and folders from their beginning.
    """
    if bool(tasks) == everything:
        raise InputError("name the tasks to reset, or give --all")

    from monitor.app import upkeep

    kept = upkeep.reset(_directory(config_path, state_dir), tasks or None)
    click.echo(f"Reset {', '.join(tasks) or 'every task'}.")
    _tell_of(kept)
