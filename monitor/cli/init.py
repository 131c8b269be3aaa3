"""`calmon init`."""

from pathlib import Path
from typing import Any

import click

from monitor.cli import config_option
from monitor.errors import CalmonError, InputError

_PLACE = "A topic, a file or a folder. Default: the only topic whose name suggests them."


@click.command("init")
@click.option("--predictions", metavar="TOPIC|PATH", help=_PLACE)
@click.option("--labels", metavar="TOPIC|PATH", help=_PLACE)
@click.option("--bootstrap-servers", metavar="HOST:PORT", help="Default: localhost:9092.")
@click.option("--registry", metavar="URL", help="The schema registry, for Avro and Protobuf.")
@click.option(
    "--connection",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A YAML file with `kafka` and `registry` sections, for TLS and logins. They are copied.",
)
@click.option("--task", default="main", show_default=True, help="What is predicted, such as fraud.")
@click.option(
    "--settle-after",
    metavar="DURATION",
    help="The age by which 99% of the slower class has its label. Default: measured if possible.",
)
@config_option
@click.option("--force", is_flag=True, help="Replace the config file if it exists.")
def command(
    predictions: str | None,
    labels: str | None,
    bootstrap_servers: str | None,
    registry: str | None,
    connection: Path | None,
    task: str,
    settle_after: str | None,
    config_path: Path,
    force: bool,
) -> None:
    """Sample your predictions and labels, and write a config that reads them."""
    if config_path.exists() and not force:
        raise InputError(f"{config_path} exists. Give another --config, or --force to replace it")
    import structlog

    from monitor.app.onboarding.guess import UNKNOWN
    from monitor.app.onboarding.initial import Request, first_config
    from monitor.events import Stream

    # Formats are found by trying each, and the wrong ones would log their failures.
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("error"))
    sections = _sections(connection) if connection else {}
    kafka = {"bootstrap_servers": "localhost:9092", **sections.get("kafka", {})}
    kafka |= {"bootstrap_servers": bootstrap_servers} if bootstrap_servers else {}
    schemas = {**sections.get("registry", {}), **({"url": registry} if registry else {})}
    places: dict[Stream, str | None] = {"predictions": predictions, "labels": labels}
    text = first_config(Request(config_path, task, places, kafka, schemas or None, settle_after))
    try:
        # The file that credentials were copied from may have been private.
        config_path.touch(0o600 if connection else 0o666, exist_ok=force)
        config_path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise CalmonError(f"cannot write {config_path}: {error.strerror}") from None

    lines = text.splitlines()
    # The connection's sections may hold secrets, so they are not shown.
    click.echo("" if connection else text)
    click.echo(f"Wrote {config_path}.")
    for number, line in enumerate(lines, 1):
        if UNKNOWN in line:
            click.secho(f"Fill in line {number}: {line.strip()}", fg="yellow")
    option = "" if config_path == Path("config.yaml") else f" --config {config_path}"
    click.echo(f"Next: calmon check{option}")


def _sections(path: Path) -> dict[str, dict[str, Any]]:
    from monitor.config.load import read_yaml

    document = read_yaml(path)
    sections = {key: part for key, part in document.items() if key in ("kafka", "registry")}
    if not sections or not all(isinstance(section, dict) for section in sections.values()):
        raise InputError(f"{path}: expected a `kafka` section, a `registry` section or both")
    return sections
