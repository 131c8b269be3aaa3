"""Avro, read with the writer's schema."""

import io
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import fastavro
from fastavro.schema import SchemaParseException

from monitor.decode.avro_walker import OWN, TIME_TYPES, Walker
from monitor.decode.parser import Glance, Parsers
from monitor.decode.paths import Shape
from monitor.decode.reasons import TOO_DEEP, UNDECODABLE, NoEvent
from monitor.decode.rows import typed_time
from monitor.decode.spans import Spans


def _read_time(number: int, schema: Any, _reader_schema: Any) -> Any:
    kind, nanoseconds = TIME_TYPES[schema["logicalType"].removeprefix(OWN)]
    return typed_time(number * nanoseconds // 1000, kind)


fastavro.read.LOGICAL_READERS.update(
    {f"{base}-{OWN}{name}": _read_time for name in TIME_TYPES for base in ("int", "long")}
)


def _own_logical_types(node: dict[str, Any]) -> dict[str, Any]:
    """fastavro makes datetimes, and so fails a whole record over a year past 9999 in any field."""
    logical = node.get("logicalType")
    is_kept = logical == "decimal" or (logical == "uuid" and node.get("type") == "fixed")
    return node if logical is None or is_kept else node | {"logicalType": f"{OWN}{logical}"}


class AvroParser:
    def __init__(self, text: str, referred: dict[str, str], shape: Shape | None) -> None:
        named: dict[str, Any] = {}
        try:
            for source in (*referred.values(), text):
                schema = json.loads(source, object_hook=_own_logical_types)
                self._schema = fastavro.parse_schema(schema, named, _ignore_default_error=True)
        except (
            SchemaParseException,
            LookupError,
            TypeError,
            AttributeError,
            RecursionError,
        ) as error:
            raise ValueError(f"not an Avro schema: {error}") from None
        self._walker = None
        with suppress(NotImplementedError):
            self._walker = Walker(self._schema, named, shape.leaves) if shape else None

    def document(self, body: bytes) -> Any:
        stream = io.BytesIO(body)
        try:
            document = fastavro.schemaless_reader(stream, self._schema)
        except RecursionError:
            raise NoEvent(TOO_DEEP) from None
        except (EOFError, ValueError, LookupError, ArithmeticError):
            raise NoEvent(UNDECODABLE) from None
        # Avro has no tags, so leftover bytes are the only sign of a record in another schema.
        if stream.tell() != len(body):
            raise NoEvent(UNDECODABLE)
        return document

    def glance(self, bodies: Sequence[bytes | None]) -> Glance | None:
        return self._walker.walk(Spans.of(bodies)) if self._walker else None


def from_file(path: Path, message: str | None, shape: Shape | None) -> AvroParser:
    return AvroParser(path.read_text(encoding="utf-8-sig"), {}, shape)


def from_registry(text: str, referred: dict[str, str], shape: Shape | None) -> Parsers:
    parser = AvroParser(text, referred, shape)
    return lambda _indexes: parser
