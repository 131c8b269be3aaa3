"""JSON, as producers write it."""

import json
from codecs import BOM_UTF8
from typing import Any

import msgspec

from monitor.decode.parser import Glance
from monitor.decode.paths import Shape
from monitor.decode.reasons import TOO_DEEP, UNDECODABLE, NoEvent
from monitor.decode.rows import CHUNK, Rows

_STRICT = msgspec.json.Decoder().decode
_LENIENT = json.JSONDecoder().decode


def parse_json(body: bytes) -> Any:
    """Also accepts what Python writes and msgspec refuses: NaN, Infinity and lone surrogates."""
    try:
        try:
            return _STRICT(body)
        except ValueError:
            return _LENIENT(body.removeprefix(BOM_UTF8).decode())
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
        rows, blank, unread = Rows(self._shape.lead), self._shape.type(), []
        for start in range(0, len(bodies), CHUNK):
            unparsed = map(self._parse, bodies[start : start + CHUNK])
            chunk: list[Any] = []
            while True:
                try:
                    chunk.extend(unparsed)
                    break
                except (ValueError, TypeError, RecursionError):
                    # `extend` keeps what it has, and `map` resumes at the next body.
                    position = start + len(chunk)
                    if (row := self._parse_with_nan(bodies[position])) is None:
                        unread.append(position)
                    chunk.append(row or blank)
            rows.extend(chunk)
        return rows.columns(), unread

    def _parse_with_nan(self, body: bytes | None) -> Any:
        """Every field reads "NaN" as it reads NaN. In a string, the quotes break the syntax."""
        try:
            return self._parse(body.replace(b"NaN", b'"NaN"')) if body and b"NaN" in body else None
        except (ValueError, RecursionError):
            return None
