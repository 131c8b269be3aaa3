"""Protobuf, read with a schema that is given at run time."""

from collections.abc import Callable
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from monitor.decode.column import INSTANT, NULL, Column
from monitor.decode.parser import Glance, Parsers, parse_chunks
from monitor.decode.paths import Shape
from monitor.decode.protobuf_schemas import compile_file, compile_registered
from monitor.decode.reasons import UNDECODABLE, NoEvent
from monitor.decode.rows import Rows, typed_time
from monitor.times import SECOND

_TIMESTAMP = "google.protobuf.Timestamp"


class ProtobufParser:
    def __init__(self, descriptor: Any, shape: Shape | None) -> None:
        self._type = GetMessageClass(descriptor)
        routes = [_route(descriptor, leaf) for leaf in shape.leaves] if shape else [None]
        self._routes = None if None in routes else routes

    def document(self, body: bytes) -> Any:
        try:
            return _plain(self._type.FromString(body))
        except (DecodeError, ValueError):
            raise NoEvent(UNDECODABLE) from None

    def glance(self, bodies: list[Any]) -> Glance | None:
        if not self._routes:
            return None
        unread: list[int] = []

        def instead(position: int) -> Any:
            unread.append(position)
            return self._type()

        leaves = [_Leaf(route or []) for route in self._routes]
        for messages in parse_chunks(self._type.FromString, bodies, instead):
            for leaf in leaves:
                leaf.extend(messages)
        columns = [leaf.column() for leaf in leaves]
        for column in columns:
            unread += np.flatnonzero((column.kinds == INSTANT) & (column.numbers == 0)).tolist()
        return columns, sorted(set(unread))


class _Leaf:
    """Gathers one field of many messages."""

    def __init__(self, route: list[Any]) -> None:
        self._route = route
        self._is_time = bool(route and route[-1].message_type and _is_timestamp(route[-1]))
        self._values = Rows([0])
        self._nanos = Rows([0])
        # An unset time shows as zero, which is rare enough to leave to `document`.
        checked = [] if self._is_time else [field for field in route if field.has_presence]
        self._present: dict[Any, list[bool]] = {field: [] for field in checked}

    def extend(self, nodes: list[Any]) -> None:
        for field in self._route:
            if field in self._present:
                name = field.name
                self._present[field] += [node.HasField(name) for node in nodes]
            nodes = list(map(attrgetter(field.name), nodes))
        if self._is_time:
            self._nanos.extend([node.nanos for node in nodes])
            nodes = [node.seconds for node in nodes]
        elif not self._route:
            nodes = [None] * len(nodes)
        elif convert := _converter(self._route[-1]):
            nodes = list(map(convert, nodes))
        self._values.extend(nodes)

    def column(self) -> Column:
        (column,) = self._values.columns()
        if self._is_time:
            seconds, nanos = (
                column.numbers.clip(-(10**12), 10**12),
                self._nanos.columns()[0].numbers,
            )
            column.kinds[:], column.numbers[:] = INSTANT, seconds * SECOND + nanos // 1000
        for present in self._present.values():
            column.kinds[~np.frombuffer(bytes(present), np.bool_)] = NULL
        return column


def _route(descriptor: Any, path: tuple[str | int, ...]) -> list[Any] | None:
    """The fields along a path: empty if the schema has none such, None if one is a collection."""
    route = []
    for step in path:
        if descriptor and descriptor.file.name.startswith("google/protobuf/"):
            return None
        field = (
            descriptor.fields_by_name.get(step) if descriptor and isinstance(step, str) else None
        )
        if field is None:
            return []
        if field.is_repeated:
            return None
        route.append(field)
        descriptor = field.message_type
    return route


def _is_timestamp(field: Any) -> bool:
    return bool(field.message_type.full_name == _TIMESTAMP)


def _converter(field: Any) -> Callable[[Any], Any] | None:
    if field.enum_type:
        names = field.enum_type.values_by_number
        return lambda number: names[number].name if number in names else number
    return _plain if field.message_type else None


def _plain(message: Any) -> Any:
    """A scalar that proto3 left off the wire is its zero, and an unset message is None."""
    descriptor = message.DESCRIPTOR
    if descriptor.full_name == _TIMESTAMP:
        return typed_time(message.seconds * SECOND + message.nanos // 1000)
    if descriptor.file.name == "google/protobuf/wrappers.proto":
        return message.value
    if descriptor.file.name == "google/protobuf/struct.proto":
        return MessageToDict(message)
    return {field.name: _field_value(message, field) for field in descriptor.fields}


def _field_value(message: Any, field: Any) -> Any:
    if field.has_presence and not message.HasField(field.name):
        return None
    value = getattr(message, field.name)
    if field.message_type and field.message_type.GetOptions().map_entry:
        convert = _converter(field.message_type.fields_by_name["value"])
        # A Protobuf map has no order, and results must not depend on chance.
        return {str(key): convert(value[key]) if convert else value[key] for key in sorted(value)}
    convert = _converter(field)
    if field.is_repeated:
        return list(map(convert, value) if convert else value)
    return convert(value) if convert else value


def from_file(path: Path, message: str | None, shape: Shape | None) -> ProtobufParser:
    file = compile_file(path)
    names = [found.full_name for found in file.message_types_by_name.values()]
    try:
        return ProtobufParser(file.pool.FindMessageTypeByName(message or names[0]), shape)
    except LookupError:
        raise ValueError(f"it has no message {message or ''}, only [{', '.join(names)}]") from None


def from_registry(text: str, referred: dict[str, str], shape: Shape | None) -> Parsers:
    file = compile_registered(text, referred)

    @cache
    def parser(indexes: tuple[int, ...]) -> ProtobufParser:
        descriptor = list(file.message_types_by_name.values())[indexes[0]]
        for index in indexes[1:]:
            descriptor = descriptor.nested_types[index]
        return ProtobufParser(descriptor, shape)

    return parser
