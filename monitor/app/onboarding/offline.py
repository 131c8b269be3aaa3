"""What can be checked of a config without its servers, and perhaps without its secrets."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from monitor.app.onboarding.notes import Note
from monitor.config.endpoints import Tls
from monitor.config.root import Config
from monitor.connections import tls_context
from monitor.decode.decoder import Decoder
from monitor.errors import InputError


def offline_notes(config: Config) -> Iterator[Note]:
    """Files that are absent may yet be mounted in production. Those that are here must load."""
    for path in dict.fromkeys(_absent_paths([config.kafka, config.alertmanager, config.tasks])):
        yield Note("warning", f"not checked: {path} does not exist here")
    for tls in dict.fromkeys(part for part in _parts(config) if isinstance(part, Tls)):
        # A key's password may itself be absent, so such a key is left alone.
        if not (_absent_paths(tls) or tls.key_password):
            try:
                tls_context(tls)
            except InputError as error:
                yield Note("error", str(error))
    for key, source in config.sources.items():
        mapping = source
        if source.registry or _absent_paths(source.schema_file):
            update = {"format": "json", "registry": None, "schema_file": None}
            mapping = source.model_copy(update=update)
        # A table's column may have a name that is no valid expression.
        if source.kind == "kafka" or source.root or source.each:
            try:
                Decoder(key.stream, mapping)
            except InputError as error:
                yield Note("error", f"tasks.{key.task}.{key.stream}: {error}")


def _absent_paths(node: Any) -> list[Path]:
    return [part for part in _parts(node) if isinstance(part, Path) and not part.exists()]


def _parts(node: Any) -> Iterator[Any]:
    yield node
    if isinstance(node, BaseModel):
        node = dict(node)
    if isinstance(node, dict | list | tuple):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _parts(child)
