"""Pick a few fields out of many Protobuf messages, without making objects of them.

The library takes longer to make one message than calmon has for a whole event. What the kernel
cannot read is left to the library.
"""

from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor as Field

from monitor.arrays import Bytes, Ints, Mask
from monitor.decode.column import (
    BOOLEAN,
    FLOAT,
    INSTANT,
    INTEGER,
    NULL,
    TEXT,
    UNSIGNED,
    Column,
)
from monitor.decode.parser import Glance
from monitor.decode.paths import Path
from monitor.decode.rows import column_of
from monitor.decode.spans import Spans
from monitor.decode.wire import blank_cells, little_endian, unzigzag, varint
from monitor.jit import kernel
from monitor.times import SECOND

TIMESTAMP = "google.protobuf.Timestamp"
WRAPPERS = "google/protobuf/wrappers.proto"

_VARINT, _EIGHT_BYTES, _SIZED, _FOUR_BYTES = 0, 1, 2, 5
_ZIGZAG, _INT32, _MESSAGE = 100, 101, 102
_ENCODINGS = {
    Field.TYPE_DOUBLE: (_EIGHT_BYTES, FLOAT),
    Field.TYPE_FLOAT: (_FOUR_BYTES, FLOAT),
    Field.TYPE_BOOL: (_VARINT, BOOLEAN),
    Field.TYPE_UINT64: (_VARINT, UNSIGNED),
    Field.TYPE_MESSAGE: (_SIZED, _MESSAGE),
    **dict.fromkeys([Field.TYPE_STRING, Field.TYPE_BYTES], (_SIZED, TEXT)),
    **dict.fromkeys([Field.TYPE_SINT32, Field.TYPE_SINT64], (_VARINT, _ZIGZAG)),
    **dict.fromkeys([Field.TYPE_INT64, Field.TYPE_UINT32], (_VARINT, INTEGER)),
    **dict.fromkeys([Field.TYPE_INT32, Field.TYPE_ENUM], (_VARINT, _INT32)),
}
# The parts of a wanted field. Its parent is another wanted field, or -1 at the top.
_PARENT, _TAG, _KIND, _COLUMN, _IS_IMPLICIT = range(5)


class Walker:
    def __init__(self, descriptor: Any, leaves: list[Path]) -> None:
        """Raises NotImplementedError if a path meets a collection or a rare type."""
        self._fields: list[tuple[int, ...]] = []
        self._leaves = self._width = len(leaves)
        self._nanos: dict[int, int] = {}
        self._enums: dict[int, dict[int, str]] = {}
        for column, leaf in enumerate(leaves):
            self._add_path(descriptor, leaf, column)
        self._wanted = np.array(self._fields, np.int64).reshape(-1, 5)

    def walk(self, bodies: Spans) -> Glance:
        text, bounds = bodies.joined()
        cells = blank_cells(self._width, len(bodies))
        read = _walk(self._wanted, text, bounds, *cells)
        columns = [Column(*parts, text) for parts in zip(*cells, strict=True)]
        for column, nanos in self._nanos.items():
            kinds, numbers, *_ = columns[column]
            kinds[kinds != NULL] = INSTANT
            numbers[:] = numbers.clip(-(10**12), 10**12) * SECOND + columns[nanos].numbers // 1000
        for column, names in self._enums.items():
            codes, values = columns[column].distinct()
            columns[column] = column_of([names.get(value, value) for value in values]).take(codes)
        return columns[: self._leaves], np.flatnonzero(~read).tolist()

    def _add_path(self, message: Any, path: Path, column: int) -> None:
        parent = -1
        for depth, step in enumerate(path, 1):
            if message is None or message.file.name.startswith("google/protobuf/"):
                raise NotImplementedError
            if (field := message.fields_by_name.get(str(step))) is None:
                return
            # Of a oneof's members the last on the wire stands, so each of the others clears this.
            for other in field.containing_oneof.fields if field.containing_oneof else ():
                if other != field and other.type in _ENCODINGS:
                    tag = other.number << 3 | _ENCODINGS[other.type][0]
                    self._fields.append((parent, tag, NULL, column, False))
            message = field.message_type
            parent = self._add(parent, field, -1 if message or depth < len(path) else column)
        if message and message.full_name == TIMESTAMP:
            self._add(parent, message.fields_by_name["seconds"], column)
            self._add(parent, message.fields_by_name["nanos"], self._width)
            self._nanos[column], self._width = self._width, self._width + 1
        elif message and message.file.name == WRAPPERS:
            self._add(parent, message.fields_by_name["value"], column)
        elif message:
            raise NotImplementedError

    def _add(self, parent: int, field: Any, column: int) -> int:
        if field.is_repeated or field.type not in _ENCODINGS:
            raise NotImplementedError
        wire_type, kind = _ENCODINGS[field.type]
        if field.enum_type:
            values = field.enum_type.values_by_number
            self._enums[column] = {number: values[number].name for number in values}
        wanted = (parent, field.number << 3 | wire_type, kind, column, not field.has_presence)
        if wanted not in self._fields:
            self._fields.append(wanted)
        return self._fields.index(wanted)


@kernel
def _walk(
    wanted: Ints, text: Bytes, bounds: Ints, kinds: Bytes, numbers: Ints, lengths: Ints
) -> Mask:
    """Whether each body was read."""
    read = np.zeros(len(bounds) - 1, np.bool_)
    outer_ends = np.zeros(len(wanted), np.int64)
    for row in range(len(read)):
        at, end, parent, has_entered = bounds[row], bounds[row + 1], -1, True
        while at <= end:
            for field in range(len(wanted) if has_entered else 0):
                # A scalar that proto3 leaves off the wire is its zero.
                kind, column = wanted[field, _KIND], wanted[field, _COLUMN]
                is_implicit = wanted[field, _PARENT] == parent and wanted[field, _IS_IMPLICIT]
                if is_implicit and kinds[column, row] == NULL:
                    kinds[column, row] = INTEGER if kind in (_ZIGZAG, _INT32, UNSIGNED) else kind
            has_entered = False
            if at == end and parent < 0:
                read[row] = at > bounds[row]
                break
            if at == end:
                end, parent = outer_ends[parent], wanted[parent, _PARENT]
                continue
            tag, at = varint(text, at, end)
            number = size = 0
            if tag & 7 == _VARINT:
                number, at = varint(text, at, end)
            elif tag & 7 == _SIZED:
                size, at = varint(text, at, end)
            else:
                size = 8 if tag & 7 == _EIGHT_BYTES else 4 if tag & 7 == _FOUR_BYTES else -1
            if not (8 <= tag < 1 << 32 and 0 <= size <= end - at):
                break
            inner = -1
            for field in range(len(wanted)):
                if wanted[field, _TAG] != tag or wanted[field, _PARENT] != parent:
                    continue
                kind, column = wanted[field, _KIND], wanted[field, _COLUMN]
                if kind == _MESSAGE:
                    inner = field
                    continue
                if kind == FLOAT:
                    number = little_endian(text, at, size, True)
                elif kind == _ZIGZAG:
                    kind, number = INTEGER, unzigzag(number)
                elif kind == _INT32:
                    kind, number = INTEGER, number << 32 >> 32
                elif kind == UNSIGNED and number >= 0:
                    kind = INTEGER
                kinds[column, row], lengths[column, row] = kind, size * (kind == TEXT)
                numbers[column, row] = at if kind == TEXT else number * (kind != NULL)
            if inner < 0:
                at += size
            else:
                outer_ends[inner], end, parent, has_entered = end, at + size, inner, True
    return read
