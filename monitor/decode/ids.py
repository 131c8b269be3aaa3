"""An id's one spelling, and its hash. The ids 1042, "1042" and 1042.0 are the same."""

import zlib
from collections.abc import Sequence

import msgspec
import numpy as np
from xxhash import xxh3_128_digest

from monitor.arrays import Bytes, Ints, Words
from monitor.decode.column import FLOAT, INTEGER, NULL, TEXT, UNSIGNED, Column
from monitor.decode.reasons import BAD_ID, MAX_ID_BYTES, MISSING_ID
from monitor.decode.rows import column_of
from monitor.events import CLUSTER_GROUPS
from monitor.jit import inline, kernel

# What a missing value becomes when a careless export turns it into text.
_NO_ID = tuple(int.from_bytes(word) for word in b"nan NaN None null NULL <NA> #N/A".split())
_EXACT_FLOATS = 2.0**53
_SPELLINGS = msgspec.msgpack.Decoder(list[bytes])
_ZERO, _NINE, _POINT, _MINUS, _PLUS, _E, _SPACE = b"09.-+E "


def hash_ids(ids: list[str]) -> Words:
    """The hashes that events with these ids carry."""
    return hash_spellings(spell([column_of(ids)])[0])


def hash_spellings(spellings: list[bytes]) -> Words:
    digests = np.frombuffer(b"".join(map(xxh3_128_digest, spellings)), ">u8")
    return digests.astype(np.uint64).reshape(-1, 2)


def cluster_groups(spellings: list[bytes]) -> Bytes:
    sums = np.fromiter(map(zlib.crc32, spellings), np.uint32, len(spellings))
    return (sums % CLUSTER_GROUPS).astype(np.uint8)


def spell(parts: Sequence[Column]) -> tuple[list[bytes], Bytes]:
    """Each row's id as UTF-8, and its fault if any. Several parts are joined with `:`."""
    faults = np.zeros(len(parts[0].kinds), np.uint8)
    spelled = [_SPELLINGS.decode(_spell(*part, faults).data) for part in parts]
    if len(parts) == 1:
        return spelled[0], faults
    escaped = (
        [text.replace(b"\\", b"\\\\").replace(b":", b"\\:") for text in texts] for texts in spelled
    )
    return list(map(b":".join, zip(*escaped, strict=True))), faults


@inline
def _trim_id(text: Bytes, start: int, end: int) -> tuple[int, int, int]:
    """Drop outer spaces and an integer's `.0`, and give the fault if what remains is no id."""
    while start < end and text[start] <= _SPACE:
        start += 1
    while start < end and text[end - 1] <= _SPACE:
        end -= 1
    fault = BAD_ID if end - start > MAX_ID_BYTES else 0
    if end - start <= 4:
        word = 0
        for at in range(start, end):
            word = word << 8 | text[at]
        if start == end or word in _NO_ID:
            fault = MISSING_ID
    first = point = start + 1 if start < end and text[start] == _MINUS else start
    whole = 0.0
    while point < end and _ZERO <= text[point] <= _NINE:
        whole = whole * 10 + (text[point] - _ZERO)
        point += 1
    if first < point < end - 1 and text[point] == _POINT:
        at, zeros = point + 1, True
        while at < end and _ZERO <= text[at] <= _NINE:
            zeros &= text[at] == _ZERO
            at += 1
        if at == end and zeros:
            end = point
            fault = BAD_ID if whole >= _EXACT_FLOATS else fault
        elif at < end - 2 and text[at] | 32 == _E | 32 and text[at + 1] == _PLUS:
            # A spreadsheet has rounded a long number to 1.23457E+15, which many ids now share.
            fault = BAD_ID
    return start, end, fault


@kernel
def _spell(kinds: Bytes, numbers: Ints, lengths: Ints, text: Bytes, faults: Bytes) -> Bytes:
    """The spellings as a MessagePack list, which is the quickest way to many `bytes` objects."""
    count, floats = len(kinds), numbers.view(np.float64)
    size = 5
    for row in range(count):
        size += 3 + (min(lengths[row], MAX_ID_BYTES) if kinds[row] == TEXT else 21)
    out = np.empty(size, np.uint8)
    out[0] = 0xDD
    for place in range(4):
        out[1 + place] = count >> (24 - 8 * place) & 255
    at = 5
    for row in range(count):
        kind, number, fault, length = kinds[row], numbers[row], 0, 0
        if kind == FLOAT and abs(floats[row]) < _EXACT_FLOATS and floats[row] % 1 == 0:
            kind, number = INTEGER, np.int64(floats[row])
        if kind == TEXT:
            start, end, fault = _trim_id(text, number, number + lengths[row])
            length = 0 if fault else end - start
            source, target = np.uint64(start), np.uint64(at + 3)
            for step in range(np.uint64(length)):
                out[target + step] = text[source + step]
        elif kind in (INTEGER, UNSIGNED):
            negative = kind == INTEGER and number < 0
            rest, ten = np.uint64(-number if negative else number), np.uint64(10)
            length, left = 1 + negative, rest
            while left >= ten:
                length, left = length + 1, left // ten
            out[at + 3] = _MINUS
            for place in range(length - negative):
                out[at + 2 + length - place] = np.uint64(_ZERO) + rest % ten
                rest //= ten
        elif kind == NULL or (kind == FLOAT and np.isnan(floats[row])):
            fault = MISSING_ID
        else:
            fault = BAD_ID
        if not faults[row]:
            faults[row] = fault
        out[at], out[at + 1], out[at + 2] = 0xC5, length >> 8, length & 255
        at += 3 + length
    return out[:at]
