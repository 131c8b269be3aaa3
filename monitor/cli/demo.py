"""`calmon demo`."""

import re
import sys
from pathlib import Path

import click


@click.command("demo")
@click.option(
    "--listen", metavar="HOST:PORT", help="Serve here until stopped. Default: a free port."
)
def command(listen: str | None) -> None:
    """Watch a sound model and one that drifts, on simulated traffic. Needs no Kafka."""
    if listen and not re.fullmatch(r"[\w.:\[\]-]*:\d{1,5}", listen):
        raise click.BadParameter(
            "expected HOST:PORT, such as 127.0.0.1:9470", param_hint="--listen"
        )

    from tempfile import TemporaryDirectory

    from monitor.app.demo.show import show
    from monitor.app.logs import configure_logs

    configure_logs("warning")
    watched = sys.stdout.isatty()
    with TemporaryDirectory(prefix="calmon-demo-") as folder:
        address, stay = listen or "127.0.0.1:0", watched or listen is not None
        show(Path(folder), address, click.echo, stay=stay, browse=watched and not listen)
