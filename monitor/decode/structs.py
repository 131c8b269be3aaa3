"""Turn the structs that msgspec parsed into columns, without a Python step per value.

A kernel follows the structs' slots, and asks CPython's stable C API for each value. It holds the
interpreter lock, only borrows references, and reads no object without knowing its type.
"""

import ctypes
from typing import Any

import msgspec
import numpy as np
from numba.types import ExternalFunction, float64, int64, intp, void

from monitor.arrays import Bytes, Ints, Mask
from monitor.decode.column import (
    BOOLEAN,
    FLOAT,
    INTEGER,
    NULL,
    OTHER,
    TEXT,
    UNSIGNED,
    Column,
    as_int,
)
from monitor.decode.memory import copy_from, pointer_at
from monitor.decode.paths import Shape
from monitor.decode.rows import CHUNK
from monitor.jit import locked_kernel

_list_item: Any = ExternalFunction("PyList_GetItem", intp(intp, intp))
_as_float: Any = ExternalFunction("PyFloat_AsDouble", float64(intp))
_as_signed: Any = ExternalFunction("PyLong_AsLongLongAndOverflow", int64(intp, intp))
_as_unsigned: Any = ExternalFunction("PyLong_AsUnsignedLongLong", int64(intp))
_as_utf8: Any = ExternalFunction("PyUnicode_AsUTF8AndSize", intp(intp, intp))
_clear_error: Any = ExternalFunction("PyErr_Clear", void())
_KNOWN = np.array([id(each) for each in (str, float, int, None, True, False)])


def _offset(holder: object, held: object) -> int:
    """Where an object keeps its pointer to another. It is looked up, so no layout is assumed."""
    size = ctypes.sizeof(ctypes.c_void_p)
    words = (ctypes.c_void_p * (type(holder).__basicsize__ // size)).from_address(id(holder))
    return size * list(words).index(id(held))


_TYPE_OFFSET = _offset(object(), object)


def routes_of(shape: Shape) -> Ints:
    """For each leaf, the offsets of the slots that lead to it from a row, and then zeros."""

    def routes(node: type[msgspec.Struct]) -> list[list[int]]:
        fields = msgspec.structs.fields(node)
        markers = [object() for _ in fields]
        probe = node(*markers)
        return [
            [_offset(probe, marker), *rest]
            for field, marker in zip(fields, markers, strict=True)
            for rest in ([[]] if field.type is Any else routes(field.type))
        ]

    found = routes(shape.type)
    width = max(map(len, found)) + 1
    return np.array([route + [0] * (width - len(route)) for route in found], np.int64)


class StructRows:
    """Collects instances of one shape's type."""

    def __init__(self, routes: Ints, read: Mask, room: int) -> None:
        """`read` has an element per row, and is cleared where a value fits no column: an integer
        past 64 bits, or text beyond `room` bytes in all."""
        self._routes, self._read = routes, read
        self._kinds = np.empty((len(routes), len(read)), np.uint8)
        self._cells = np.empty((2, *self._kinds.shape), np.int64)
        self._text, self._used = np.empty(room, np.uint8), 0
        self._answer = np.empty(1, np.int64)
        self._waiting: list[Any] = []
        self._count = 0

    def extend(self, rows: list[Any]) -> None:
        self._waiting += rows
        if len(self._waiting) >= CHUNK:
            self._take_waiting()

    def columns(self) -> list[Column]:
        self._take_waiting()
        cells = zip(self._kinds, self._cells[0], self._cells[1], strict=True)
        return [Column(*parts, self._text[: self._used]) for parts in cells]

    def _take_waiting(self) -> None:
        rows, first = self._waiting, self._count
        self._count += len(rows)
        if self._count > len(self._read):
            raise IndexError("more rows than there is room for")
        columns = self._kinds, self._cells, self._text, self._read, self._answer
        self._used = _take(id(rows), first, self._count, self._routes, _KNOWN, self._used, *columns)
        rows.clear()


@locked_kernel
def _take(
    rows: int,
    first: int,
    end: int,
    routes: Ints,
    known: Ints,
    used: int,
    kinds: Bytes,
    cells: Ints,
    text: Bytes,
    read: Mask,
    answer: Ints,
) -> int:
    """Returns how much of `text` is used. The API's second results come through `answer`."""
    str_type, float_type, int_type = known[0], known[1], known[2]
    none, true, false = known[3], known[4], known[5]
    answer_at = np.intp(answer.ctypes.data)
    for row in range(first, end):
        struct = _list_item(rows, row - first)
        for leaf in range(len(routes)):
            value, depth = struct, 0
            while routes[leaf, depth]:
                value, depth = pointer_at(value + routes[leaf, depth]), depth + 1
            type_ = pointer_at(value + _TYPE_OFFSET)
            kind, number, length, answer[0] = OTHER, 0, 0, 0
            if type_ == str_type:
                utf8 = _as_utf8(value, answer_at)
                if utf8 and answer[0] <= len(text) - used:
                    kind, number, length = TEXT, used, answer[0]
                    copy_from(utf8, text, used, length)
                    used += length
                else:
                    _clear_error()
                    read[row] = False
            elif type_ == float_type:
                kind, number = FLOAT, as_int(np.float64(_as_float(value)).view(np.int64))
            elif type_ == int_type:
                kind, number = INTEGER, _as_signed(value, answer_at)
                if number == -1 and answer[0]:
                    kind, number = UNSIGNED, _as_unsigned(value)
                    read[row] &= number != -1
                    _clear_error()
            elif value == none:
                kind = NULL
            elif value in (true, false):
                kind, number = BOOLEAN, value == true
            kinds[leaf, row], cells[0, leaf, row], cells[1, leaf, row] = kind, number, length
    return used
