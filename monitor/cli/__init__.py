"""The `calmon` command. Each subcommand is a module that imports its work only when it runs."""

import atexit
import gc
import os
import signal
import sys
from importlib import import_module
from pathlib import Path

import click

from monitor.errors import CalmonError

COMMANDS = ("run", "demo", "report", "replay", "check", "init", "export", "state")

config_option = click.option(
    "--config",
    "config_path",
    type=click.Path(path_type=Path),
    default="config.yaml",
    show_default=True,
    help="The configuration file.",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="calmon", prog_name="calmon")
def calmon() -> None:
    """Tell whether your models' probabilities can still be believed."""


def main() -> None:
    # Tracing the libraries' objects, as they load and again at exit, is a quarter of a small run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # No product of matrices here is large, and OpenBLAS's idle threads spin as they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # As an exception, so that a command which is stopped removes its temporary files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        calmon(prog_name="calmon")
    except CalmonError as error:
        click.echo(f"calmon: {error}", err=True)
        sys.exit(error.exit_code)
