"""JSON, as producers write it."""

import json
from contextlib import suppress
from typing import Any

import msgspec

from monitor.decode.parser import Glance, parse_chunks
from monitor.decode.paths import Shape
from monitor.decode.reasons import TOO_DEEP, UNDECODABLE, NoEvent
from monitor.decode.rows import Rows

_STRICT = msgspec.json.Decoder().decode
_LENIENT = json.JSONDecoder().decode


def parse_json(body: bytes) -> Any:
    """Also accepts what Python writes and msgspec refuses: NaN, Infinity and lone surrogates."""
    try:
        try:
            return _STRICT(body)
        except ValueError as error:
            if error.args == ("Input data was truncated",) and b"\\u" not in body:
                raise
            return _LENIENT(body.decode("utf-8-sig"))
    except ValueError:
        raise NoEvent(UNDECODABLE) from None
    except RecursionError:
        raise NoEvent(TOO_DEEP) from None


class JsonParser:
    def __init__(self, shape: Shape | None) -> None:
        self._shape = shape
        self._parse = msgspec.json.Decoder(shape.type).decode if shape else _STRICT

    def document(self, body: bytes) -> Any:
        return parse_json(body)

    def glance(self, bodies: list[Any]) -> Glance | None:
        if not self._shape:
            return None
        blank = self._shape.type()
        unread = []

        def instead(position: int) -> Any:
            body = bodies[position]
            if body and b"NaN" in body:
                # Every field reads "NaN" as it reads NaN. Within a string, the quotes break the
                # syntax, so no text is ever altered.
                with suppress(ValueError, RecursionError):
                    return self._parse(body.replace(b"NaN", b'"NaN"'))
            unread.append(position)
            return blank

        rows = Rows(self._shape.lead)
        for chunk in parse_chunks(self._parse, bodies, instead):
            rows.extend(chunk)
        return rows.columns(), unread
