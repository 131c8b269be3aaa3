"""What the decoder needs of an encoding, and JSON's answer."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from monitor.decode.documents import parse_json, parse_lenient_json
from monitor.decode.paths import Shape
from monitor.decode.reasons import NoEvent


class Parser(NamedTuple):
    """Parses bodies that share one schema."""

    document: Callable[[bytes], Any]
    """The whole body as dicts, lists and scalars, or else NoEvent."""
    row: Callable[[bytes], Any]
    """A quick way to a row of the shape's leaves. If it raises, `document` has the last word."""


def json_parser(shape: Shape | None) -> Parser:
    if shape is None:
        return Parser(parse_json, parse_json)
    return Parser(parse_lenient_json, msgspec.json.Decoder(shape.type).decode)


def refusing(reason: int) -> Parser:
    def refuse(_body: bytes) -> Any:
        raise NoEvent(reason)

    return Parser(refuse, refuse)
