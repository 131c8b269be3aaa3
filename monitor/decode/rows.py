"""Turn rows of Python values into columns without a Python step per value.

msgspec writes the rows as MessagePack, at a few nanoseconds a value, and a kernel notes each
value's type and place in that buffer. The kernel reads only what msgspec wrote, never input.
"""

from typing import Any

import msgspec
import numpy as np

from monitor.arrays import Bytes, Ints
from monitor.decode.column import (
    BOOLEAN,
    FLOAT,
    INSTANT,
    INTEGER,
    NULL,
    OTHER,
    TEXT,
    UNSIGNED,
    WALL_TIME,
    Column,
    as_int,
)
from monitor.decode.memory import PADDING, word_at
from monitor.jit import bare_kernel, inline

CHUNK = 128
"""Few enough rows that their objects stay in the CPU's cache and in the allocator's free lists."""
_ENCODER = msgspec.msgpack.Encoder()
_UNPACKABLE = (OverflowError, UnicodeError, RecursionError, TypeError)


def typed_time(microseconds: int, kind: int = INSTANT) -> msgspec.msgpack.Ext:
    """A row's value for a time whose unit the schema fixes."""
    return msgspec.msgpack.Ext(
        kind, max(-(2**62), min(microseconds, 2**62)).to_bytes(8, signed=True)
    )


class Rows:
    """Collects rows of `width` values each."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._packed: list[bytes] = []
        self._count = 0

    def extend(self, values: list[Any]) -> None:
        """The values of whole rows, one row after another."""
        try:
            self._packed.append(_ENCODER.encode(values))
        except _UNPACKABLE:
            self._packed.append(_ENCODER.encode(list(map(_packable, values))))
        self._count += len(values)

    def columns(self) -> list[Column]:
        packed = np.frombuffer(bytearray().join([*self._packed, bytes(PADDING)]), np.uint8)
        shape = (self._width, self._count // self._width)
        kinds = np.empty(shape, np.uint8)
        numbers, lengths = np.empty(shape, np.int64), np.empty(shape, np.int64)
        _unpack(packed, kinds, numbers, lengths)
        return [Column(*parts, packed) for parts in zip(kinds, numbers, lengths, strict=True)]


def column_of(values: list[Any]) -> Column:
    rows = Rows(1)
    rows.extend(values)
    return rows.columns()[0]


def _packable(value: Any) -> Any:
    """Replace an integer past 64 bits by its digits, and a lone surrogate or a nest by []."""
    try:
        _ENCODER.encode(value)
    except _UNPACKABLE:
        return str(value) if isinstance(value, int) else []
    return [] if isinstance(value, list | dict) else value


@inline
def _big_endian(packed: Bytes, at: int, size: int) -> int:
    return as_int(np.uint64(word_at(packed, at)) >> np.uint64(64 - 8 * size))


@inline
def _token(packed: Bytes, at: int) -> tuple[int, int, int, int]:
    """The kind, number and length of the token at `at`, and where the next one starts.

    A container is OTHER, with the count of values in it as its length.
    """
    tag = as_int(packed[np.uint64(at)])
    at += 1
    if 0xA0 <= tag < 0xC0:
        return TEXT, at, tag - 0xA0, at + tag - 0xA0
    if 0x80 <= tag < 0xA0:
        return OTHER, 0, (tag & 15) * (2 if tag < 0x90 else 1), at
    if tag == 0xCB:
        return FLOAT, _big_endian(packed, at, 8), 0, at + 8
    if tag < 0x80 or tag >= 0xE0:
        return INTEGER, tag if tag < 0x80 else tag - 256, 0, at
    if tag == 0xC0:
        return NULL, 0, 0, at
    if tag <= 0xC3:
        return BOOLEAN, tag & 1, 0, at
    if 0xD9 <= tag <= 0xDB or tag <= 0xC6:
        size = 1 << (tag - (0xD9 if tag >= 0xD9 else 0xC4))
        length = _big_endian(packed, at, size)
        return TEXT, at + size, length, at + size + length
    if 0xCC <= tag <= 0xD3:
        size = 1 << (tag & 3)
        number = _big_endian(packed, at, size)
        if tag >= 0xD0:
            return INTEGER, number << (64 - 8 * size) >> (64 - 8 * size), 0, at + size
        return INTEGER if number >= 0 else UNSIGNED, number, 0, at + size
    if tag >= 0xDC:
        size = 2 << (tag & 1)
        return OTHER, 0, _big_endian(packed, at, size) * (2 if tag >= 0xDE else 1), at + size
    if tag == 0xD7 and (packed[at] == INSTANT or packed[at] == WALL_TIME):
        return as_int(packed[at]), _big_endian(packed, at + 1, 8), 0, at + 9
    # Only the extensions that msgspec makes of a datetime remain.
    return OTHER, 0, 0, at + (2 + as_int(packed[at]) if tag == 0xC7 else 1 + (1 << (tag & 3)))


@bare_kernel
def _skip(packed: Bytes, at: int, count: int) -> int:
    while count:
        kind, _, length, at = _token(packed, at)
        count += (length if kind == OTHER else 0) - 1
    return at


@bare_kernel
def _unpack(packed: Bytes, kinds: Bytes, numbers: Ints, lengths: Ints) -> None:
    at = done = 0
    while at < len(packed) - PADDING:
        _, _, values, at = _token(packed, at)
        rows = values // len(kinds)
        for row in range(done, done + rows):
            for column in range(len(kinds)):
                kind, number, length, at = _token(packed, at)
                kinds[column, row], numbers[column, row] = kind, number
                lengths[column, row] = length
                if kind == OTHER:
                    at = _skip(packed, at, length)
        done += rows
