"""Protobuf, read with a schema that is given at run time."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from monitor.decode.parser import Glance, Parsers
from monitor.decode.paths import Shape
from monitor.decode.protobuf_schemas import compile_file, compile_registered
from monitor.decode.protobuf_walker import TIMESTAMP, WRAPPERS, Walker
from monitor.decode.reasons import UNDECODABLE, NoEvent
from monitor.decode.rows import typed_time
from monitor.decode.spans import Spans
from monitor.times import SECOND


class ProtobufParser:
    def __init__(self, descriptor: Any, shape: Shape | None) -> None:
        self._type = GetMessageClass(descriptor)
        self._walker = None
        with suppress(NotImplementedError):
            self._walker = Walker(descriptor, shape.leaves) if shape else None

    def document(self, body: bytes) -> Any:
        try:
            # No message that holds an event is empty, although Protobuf would accept it.
            if not body:
                raise DecodeError
            return _plain(self._type.FromString(body))
        except (DecodeError, ValueError):
            raise NoEvent(UNDECODABLE) from None

    def glance(self, bodies: Sequence[bytes | None]) -> Glance | None:
        return self._walker.walk(Spans.of(bodies)) if self._walker else None


def _converter(field: Any) -> Callable[[Any], Any] | None:
    if field.enum_type:
        names = field.enum_type.values_by_number
        return lambda number: names[number].name if number in names else number
    return _plain if field.message_type else None


def _plain(message: Any) -> Any:
    """A scalar that proto3 left off the wire is its zero, and an unset message is None."""
    descriptor = message.DESCRIPTOR
    if descriptor.full_name == TIMESTAMP:
        return typed_time(message.seconds * SECOND + message.nanos // 1000)
    if descriptor.file.name == WRAPPERS:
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
