"""An id's one spelling, and its hash. The ids 1042, "1042" and 1042.0 are the same."""

import zlib
from collections.abc import Sequence

import numpy as np

from monitor.arrays import Bytes, Ints, Words
from monitor.decode.column import FLOAT, INTEGER, NULL, TEXT, UNSIGNED, Column
from monitor.decode.hashing import hash_texts
from monitor.decode.memory import copy
from monitor.decode.reasons import BAD_ID, MAX_TEXT_BYTES, MISSING_ID
from monitor.decode.rows import column_of
from monitor.decode.spans import Spans
from monitor.events import CLUSTER_GROUPS
from monitor.jit import bare_kernel, inline, kernel

# What a missing value becomes when a careless export turns it into text.
_NO_ID = tuple(int.from_bytes(word) for word in b"nan NaN None null NULL <NA> #N/A".split())
_EXACT_FLOATS = 2.0**53
_ZERO, _NINE, _POINT, _COMMA, _MINUS, _PLUS, _E, _SPACE = b"09.,-+E "


def hash_ids(ids: list[str]) -> Words:
    """The hashes that events with these ids carry."""
    return hash_texts(spell([column_of(ids)])[0])


def spell(parts: Sequence[Column], *, gaps: bool = False) -> tuple[Column, Bytes]:
    """Each row's id as UTF-8, and its fault if any.

    Several parts are joined with `:`. With `gaps`, one sound part is enough.
    """
    if len(parts) == 1:
        return _spell_one(parts[0])
    spelled = [spell([part]) for part in parts]
    escaped = (_escaped(column) for column, _ in spelled)
    joined = column_of(list(map(b":".join, zip(*escaped, strict=True))))
    all_faults = np.array([faults for _, faults in spelled])
    return joined, all_faults.min(axis=0) if gaps else all_faults.max(axis=0)


def _spell_one(part: Column) -> tuple[Column, Bytes]:
    count, faults = len(part.kinds), np.empty_like(part.kinds)
    text = np.empty(_room(part.kinds, part.lengths), np.uint8)
    starts, sizes = np.empty(count, np.int64), np.empty(count, np.int64)
    _spell(*part, text, starts, sizes, faults)
    text = text if len(text) else part.text
    return Column(np.full(count, TEXT, np.uint8), starts, sizes, text), faults


def _escaped(spellings: Column) -> list[bytes]:
    texts = _as_bytes(spellings)
    if b":" not in (whole := b"".join(texts)) and b"\\" not in whole:
        return texts
    return [text.replace(b"\\", b"\\\\").replace(b":", b"\\:") for text in texts]


def cluster_groups(spellings: Column) -> Bytes:
    sums = np.fromiter(map(zlib.crc32, _as_bytes(spellings)), np.uint32, len(spellings.kinds))
    return (sums % CLUSTER_GROUPS).astype(np.uint8)


def _as_bytes(spellings: Column) -> list[bytes]:
    text = np.frombuffer(spellings.text.data.toreadonly(), np.uint8)
    return Spans(text, spellings.numbers, spellings.lengths).to_list()


@inline
def _trim_id(text: Bytes, start: int, end: int) -> tuple[int, int, int]:
    """Drop outer spaces and an integer's `.0`, and give the fault if what remains is no id."""
    while start < end and text[start] <= _SPACE:
        start += 1
    while start < end and text[end - 1] <= _SPACE:
        end -= 1
    fault = BAD_ID if end - start > MAX_TEXT_BYTES else 0
    if end - start <= 4:
        word = 0
        for at in range(start, end):
            word = word << 8 | text[at]
        if start == end or word in _NO_ID:
            fault = MISSING_ID
    last = end - 1
    while last > start and text[last] == _ZERO:
        last -= 1
    if end - start < 3 or (text[last] not in (_POINT, _COMMA) and text[end - 3] != _PLUS):
        return start, end, fault
    first = point = start + 1 if text[start] == _MINUS else start
    while point < end and _ZERO <= text[point] <= _NINE:
        point += 1
    if first < point < end - 1 and text[point] in (_POINT, _COMMA):
        at, zeros = point + 1, True
        while at < end and _ZERO <= text[at] <= _NINE:
            zeros &= text[at] == _ZERO
            at += 1
        # A comma before several zeros may separate thousands.
        if at == end and zeros and (text[point] == _POINT or point == end - 2):
            end, whole = point, 0.0
            for digit in range(first, point):
                whole = whole * 10 + (text[digit] - _ZERO)
            fault = BAD_ID if whole >= _EXACT_FLOATS else fault
        elif at < end - 2 and text[at] | 32 == _E | 32 and text[at + 1] == _PLUS:
            # A spreadsheet has rounded a long number to 1.23457E+15, which many ids now share.
            fault = BAD_ID
    return start, end, fault


@kernel
def _room(kinds: Bytes, lengths: Ints) -> int:
    """None is needed if every id is text, which can stay where it is."""
    size, others = 0, False
    for row in range(len(kinds)):
        size += min(lengths[row], MAX_TEXT_BYTES) if kinds[row] == TEXT else 21
        others |= kinds[row] != TEXT
    return size * others


@bare_kernel
def _spell(
    kinds: Bytes,
    numbers: Ints,
    lengths: Ints,
    text: Bytes,
    out: Bytes,
    starts: Ints,
    sizes: Ints,
    faults: Bytes,
) -> None:
    """Write the spellings to `out`, with where each starts, how long it is, and its fault."""
    at = 0
    for row in range(len(kinds)):
        real = np.int64(numbers[row]).view(np.float64)
        kind, number, fault, length = kinds[row], numbers[row], 0, 0
        if kind == FLOAT and abs(real) < _EXACT_FLOATS and real % 1 == 0:
            kind, number = INTEGER, np.int64(real)
        if kind == TEXT:
            start, end, fault = _trim_id(text, number, number + lengths[row])
            length = 0 if fault else end - start
            if len(out):
                copy(text, start, out, at, length)
            else:
                at = start
        elif kind in (INTEGER, UNSIGNED):
            negative = kind == INTEGER and number < 0
            rest, ten = np.uint64(-number if negative else number), np.uint64(10)
            length, left = 1 + negative, rest
            while left >= ten:
                length, left = length + 1, left // ten
            out[at] = _MINUS
            for place in range(length - negative):
                out[at - 1 + length - place] = np.uint64(_ZERO) + rest % ten
                rest //= ten
        elif kind == NULL or (kind == FLOAT and np.isnan(real)):
            fault = MISSING_ID
        else:
            fault = BAD_ID
        starts[row], sizes[row], faults[row] = at, length, fault
        at += length
