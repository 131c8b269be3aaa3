"""Find each message's body, and the parser for the schema that it names."""

import importlib
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol, cast
from uuid import UUID

import numpy as np
import structlog

from monitor.arrays import Ints
from monitor.config.mapping import Mapping
from monitor.decode.json_parser import JsonParser
from monitor.decode.parser import Parser, Parsers, Refusal
from monitor.decode.paths import Shape
from monitor.decode.reasons import BAD_SCHEMA, UNDECODABLE, NoEvent
from monitor.decode.records import Records
from monitor.decode.registry import RegistryClient
from monitor.decode.spans import Spans
from monitor.errors import InputError

_SCHEMA_HEADER = "__value_schema_id"
_PREFIX_SIZES = {0: 5, 1: 17}
"""By first byte: it is followed by a four-byte id, or by a GUID."""
_INFERENCE_PROTO = Path(__file__).with_name("inference.proto")
_REFUSAL_SECONDS = 60
_BULK_PREFIXES = 4
_MAX_CACHED = 10_000
_UNDECODABLE = Refusal(UNDECODABLE)


class Group(NamedTuple):
    """The records that one parser reads."""

    parser: Parser
    positions: Ints
    bodies: Spans


Framing = Callable[[Records], list[Group]]


class _Encoding(Protocol):
    """The module for a format with schemas. Both functions raise ValueError for a faulty one."""

    def from_file(self, path: Path, message: str | None, shape: Shape | None) -> Parser: ...

    def from_registry(
        self, text: str, referred: dict[str, str], shape: Shape | None
    ) -> Parsers: ...


def framing_for(mapping: Mapping, shape: Shape | None) -> Framing:
    if mapping.format == "json-schema" or mapping.registry:
        return _ConfluentFraming(mapping, shape)
    parser: Parser = JsonParser(shape)
    if mapping.format != "json":
        encoding, path = _encoding(mapping.format), mapping.schema_file or _INFERENCE_PROTO
        try:
            parser = encoding.from_file(path, mapping.message, shape)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot use the schema {path}: {error}") from None
    return lambda records: [Group(parser, np.arange(len(records)), Spans.of(records.values))]


def _encoding(name: str) -> _Encoding:
    try:
        return cast(_Encoding, importlib.import_module(f"monitor.decode.{name}_parser"))
    except ImportError:
        raise InputError(f"`format: {name}` needs an extra: pip install 'calmon[{name}]'") from None


class _ConfluentFraming:
    """A header names the schema, or else a prefix on the value does."""

    def __init__(self, mapping: Mapping, shape: Shape | None) -> None:
        self._format, self._shape = mapping.format, shape
        self._json = JsonParser(shape)
        self._registry = None
        if mapping.registry and mapping.format != "json-schema":
            self._encoding = _encoding(mapping.format)
            self._registry = RegistryClient(mapping.registry, mapping.format == "protobuf")
        self._schemas: dict[bytes, tuple[Parsers, float]] = {}

    def __call__(self, records: Records) -> list[Group]:
        headers = records.headers()
        named = [found.get(_SCHEMA_HEADER) for found in headers] if any(headers) else []
        groups: list[Group] = []
        positions, values = np.arange(len(records)), Spans.of(records.values)
        # Nearly all records have one of a few prefixes, each of which is cut off in bulk.
        for _ in range(0 if any(named) else _BULK_PREFIXES):
            if values and (prefix := self._prefix(values[len(values) // 2] or b"")):
                cut = values.start_with(prefix)
                bodies = values[cut].after(len(prefix))
                groups.append(Group(self._parser(prefix), positions[cut], bodies))
                positions, values = positions[~cut], values[~cut]
        parser_for = cache(self._parser)
        rest: dict[Parser, tuple[list[int], list[bytes | None]]] = {}
        for position, value in zip(positions.tolist(), values, strict=True):
            header = named[position] if named else None
            prefix = b"" if value is None else header or self._prefix(value)
            members, parts = rest.setdefault(parser_for(prefix), ([], []))
            members.append(position)
            parts.append(value[len(prefix) :] if value and not header else value)
        return groups + [
            Group(parser, np.array(members), Spans.of(parts))
            for parser, (members, parts) in rest.items()
        ]

    def _prefix(self, value: bytes) -> bytes:
        """Empty if the value has none."""
        try:
            return value[: self._split(value)[2]]
        except LookupError:
            return b""

    def _split(self, prefix: bytes) -> tuple[bytes, tuple[int, ...], int]:
        """The schema's name, the message indexes and their end. Raises LookupError if cut short."""
        size = _PREFIX_SIZES[prefix[0]]
        if len(prefix) < size:
            raise LookupError
        if self._format != "protobuf":
            return prefix[:size], (), size
        count, end = _index(prefix, size)
        if count > 100:
            raise LookupError
        indexes = []
        for _ in range(count):
            index, end = _index(prefix, end)
            indexes.append(index)
        return prefix[:size], tuple(indexes or [0]), end

    def _parser(self, prefix: bytes) -> Parser:
        try:
            name, indexes, _ = self._split(prefix)
            return self._schema(self._registry, name)(indexes) if self._registry else self._json
        except LookupError:
            return _UNDECODABLE

    def _schema(self, registry: RegistryClient, name: bytes) -> Parsers:
        if name not in self._schemas or self._schemas[name][1] < time.monotonic():
            if len(self._schemas) >= _MAX_CACHED:
                self._schemas.clear()
            try:
                self._schemas[name] = self._fetch(registry, name), float("inf")
            except NoEvent as error:
                # A registry that lags its peers may know the schema soon.
                refusal = Refusal(error.reason)
                self._schemas[name] = (lambda _: refusal), time.monotonic() + _REFUSAL_SECONDS
        return self._schemas[name][0]

    def _fetch(self, registry: RegistryClient, name: bytes) -> Parsers:
        key = UUID(bytes=name[1:]) if name[0] else int.from_bytes(name[1:], signed=True)
        schema, referred = registry.fetch(key)
        try:
            if schema.schema_type.lower() != self._format:
                raise ValueError(f"it is {schema.schema_type}, and `format` is {self._format}")
            return self._encoding.from_registry(schema.schema, referred, self._shape)
        except ValueError as error:
            structlog.get_logger().warning("unusable schema", schema=str(key), cause=str(error))
            raise NoEvent(BAD_SCHEMA) from None


def _index(prefix: bytes, at: int) -> tuple[int, int]:
    """A zigzag varint that is not negative, and where it ends."""
    number = 0
    for place in range(4):
        number |= (prefix[at + place] & 0x7F) << 7 * place
        if prefix[at + place] < 0x80 and not number & 1:
            return number >> 1, at + place + 1
    raise LookupError
