"""JSON, as producers write it."""

import json
from codecs import BOM_UTF8
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from monitor.arrays import Bytes, Ints, Mask
from monitor.decode.memory import copy
from monitor.decode.parser import Glance
from monitor.decode.paths import Shape
from monitor.decode.reasons import TOO_DEEP, UNDECODABLE, NoEvent
from monitor.decode.spans import Spans
from monitor.decode.structs import StructRows, routes_of
from monitor.jit import inline, locked_kernel, prefetch

_STRICT = msgspec.json.Decoder().decode
_LENIENT = json.JSONDecoder().decode
_BLOCK_BYTES = 192 << 10
"""Little enough text that it stays in the CPU's cache."""
_LINES = 64
"""Parsed in one call. A faulty one among them has the others parsed twice."""
_AHEAD = 2048
"""Bytes to prefetch: the fetch buffer is larger than the cache."""
_OPEN, _CLOSE, _NEWLINE, _RETURN, _TAB, _SPACE = b"{}\n\r\t "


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
        self._routes = routes_of(shape) if shape else None
        self._decoder = msgspec.json.Decoder(shape.type if shape else Any)
        self._blank = shape.type() if shape else None

    def document(self, body: bytes) -> Any:
        return parse_json(body)

    def glance(self, bodies: Spans) -> Glance | None:
        if self._routes is None:
            return None
        read, size = np.empty(len(bodies), np.bool_), int(bodies.sizes.sum()) + len(bodies) + 1
        rows = StructRows(self._routes, read, room=size)
        step = _LINES * (1 + _BLOCK_BYTES * len(read) // size // _LINES)
        for first in range(0, len(read), step):
            block = slice(first, first + step)
            self._parse(bodies[block], read[block], rows)
        return rows.columns(), np.flatnonzero(~read).tolist()

    def _parse(self, bodies: Spans, read: Mask, rows: StructRows) -> None:
        """Add a row for each body. `read` is set to false where that is only a blank."""
        text, bounds = _as_lines(bodies.data, bodies.starts, bodies.sizes, read)
        view, cuts = text.data, pairwise([*bounds[:-1:_LINES].tolist(), len(text)])
        for first, (start, end) in zip(range(0, len(read), _LINES), cuts, strict=True):
            try:
                parsed = self._decoder.decode_lines(view[start:end])
            except (ValueError, RecursionError):
                parsed = []
            # No document can hold `}`, a newline and `{` in a row, so none runs on into the next
            # body. If the count is right, each body therefore gave exactly one.
            if len(parsed) != min(_LINES, len(read) - first):
                edges = pairwise(bounds[first : first + _LINES + 1].tolist())
                parsed = self._parse_each([view[a:b] for a, b in edges], read[first:])
            rows.extend(parsed)

    def _parse_each(self, bodies: list[memoryview], read: Mask) -> list[Any]:
        """Clears `read` for each body that gives no row, and puts a blank in its place."""
        unparsed, rows = map(self._decoder.decode, bodies), list[Any]()
        while True:
            try:
                rows.extend(unparsed)
                return rows
            except (ValueError, RecursionError):
                # `extend` keeps what it has, and `map` resumes at the next body.
                if (row := self._parse_with_nan(bytes(bodies[len(rows)]))) is None:
                    read[len(rows)] = False
                rows.append(row or self._blank)

    def _parse_with_nan(self, body: bytes) -> Any:
        """Every field reads "NaN" as it reads NaN. In a string, the quotes break the syntax."""
        try:
            return self._decoder.decode(body.replace(b"NaN", b'"NaN"')) if b"NaN" in body else None
        except (ValueError, RecursionError):
            return None


@inline
def _is_space(byte: int) -> bool:
    return byte <= _SPACE and byte in (_SPACE, _NEWLINE, _RETURN, _TAB)


@locked_kernel
def _as_lines(data: Bytes, starts: Ints, sizes: Ints, braced: Mask) -> tuple[Bytes, Ints]:
    """The bodies, each with a newline, and their n + 1 bounds. Notes which are in braces.

    `{}` stands in for any other, so that a tombstone or a cut-off record fails no others.
    """
    text = np.empty(sizes.sum() + 4 * len(sizes), np.uint8)
    bounds = np.empty(len(sizes) + 1, np.int64)
    bounds[0] = at = 0
    for row in range(len(sizes)):
        first, last = starts[row], starts[row] + sizes[row] - 1
        prefetch(data, first + _AHEAD)
        prefetch(data, last + _AHEAD)
        while first < last and _is_space(data[first]):
            first += 1
        while first < last and _is_space(data[last]):
            last -= 1
        braced[row] = first < last and data[first] == _OPEN and data[last] == _CLOSE
        if braced[row]:
            copy(data, first, text, at, last + 1 - first)
            at += last + 1 - first
        else:
            text[at], text[at + 1] = _OPEN, _CLOSE
            at += 2
        text[at] = _NEWLINE
        bounds[row + 1] = at = at + 1
    return text[:at], bounds
