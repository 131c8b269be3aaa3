"""Kernels over Kafka's record batch format, version 2.

Numba checks no bounds and these bytes come from the network, so every length is checked against
the end of its enclosing span before it is used.
"""

import numpy as np

from monitor.arrays import Bytes, Ints
from monitor.decode.memory import copy
from monitor.decode.wire import unzigzag, varint
from monitor.jit import bare_kernel, inline, kernel

HEADER = np.dtype(
    [
        ("base_offset", ">i8"),
        ("length", ">i4"),
        ("leader_epoch", ">i4"),
        ("magic", "i1"),
        ("crc", ">u4"),
        ("attributes", ">i2"),
        ("last_offset_delta", ">i4"),
        ("base_timestamp", ">i8"),
        ("max_timestamp", ">i8"),
        ("producer_id", ">i8"),
        ("producer_epoch", ">i2"),
        ("base_sequence", ">i4"),
        ("count", ">i4"),
    ]
)
HEADER_SIZE = HEADER.itemsize
LENGTH_END = 12
"""A batch's length counts from here."""
CRC_END = 21
"""Its checksum covers everything from here."""
SMALLEST_RECORD = 7
_RESET = 0x9BE09BAB
"""The four bytes, little-endian, whose CRC-32C is 0."""

# The columns of the table of records. A span is a start and a size; a size of -1 is null.
OFFSET, TIMESTAMP, KEY, KEY_SIZE, VALUE, VALUE_SIZE, HEADERS, HEADER_COUNT = range(8)


@kernel
def find_batches(data: Bytes) -> tuple[Ints, Bytes]:
    """Where each whole batch starts, and its header. A response may end in part of a batch."""
    starts = np.empty(len(data) // HEADER_SIZE, np.int64)
    count = at = 0
    while at + HEADER_SIZE <= len(data):
        length = 0
        for place in range(at + 8, at + LENGTH_END):
            length = length << 8 | np.int64(data[place])  # type: ignore[assignment]
        if not HEADER_SIZE <= LENGTH_END + length <= len(data) - at:
            break
        starts[count] = at
        count += 1
        at += LENGTH_END + length
    headers = np.empty(count * HEADER_SIZE, np.uint8)
    for batch in range(count):
        copy(data, starts[batch], headers, batch * HEADER_SIZE, HEADER_SIZE)
    return starts[:count], headers


@kernel
def chain_checksums(data: Bytes, starts: Ints, ends: Ints) -> Bytes:
    """The batches as one message whose CRC-32C is 0 if each has the checksum that it claims.

    A CRC is linear, so following a batch by its checksum XOR `_RESET` returns the register to its
    initial state. One library call then verifies thousands of small batches.
    """
    chain = np.empty(len(data), np.uint8)
    at = 0
    for batch in range(len(starts)):
        covered = starts[batch] + CRC_END
        copy(data, covered, chain, at, ends[batch] - covered)
        at += ends[batch] - covered
        for place in range(4):
            chain[at + place] = data[covered - 1 - place] ^ (_RESET >> 8 * place & 0xFF)
        at += 4
    return chain[:at]


@inline
def _varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """A zigzag number and the place after it, which is past `end` if the number is faulty."""
    bits, at = varint(data, at, end)
    return unzigzag(bits), at


@inline
def _span(data: Bytes, at: int, end: int) -> tuple[int, int, int]:
    """A sized field's start and size, and the place after it, as `_varint` gives it."""
    size, start = _varint(data, at, end)
    return start, size, start + max(size, 0) if -1 <= size <= end - start else end + 1


@bare_kernel
def walk(data: Bytes, starts: Ints, ends: Ints, facts: Ints, table: Ints) -> int:
    """Fill a column of `table` per record, for which it must have room.

    `facts` has a column per batch: its count of records, base offset, next offset, timestamp, and
    whether records add their own time to that. Returns how many batches precede the first faulty.
    """
    row = 0
    for batch in range(len(starts)):
        at, batch_end = starts[batch], ends[batch]
        count, base_offset, next_offset = facts[0, batch], facts[1, batch], facts[2, batch]
        timestamp, own_times, previous = facts[3, batch], facts[4, batch], -1
        for _ in range(count):
            start, size, end = _span(data, at, batch_end)
            if end > batch_end or size < 0:
                return batch
            delay, at = _varint(data, start + 1, end)
            step, at = _varint(data, at, end)
            if not previous < step < next_offset - base_offset:
                return batch
            table[TIMESTAMP, row] = timestamp + delay * own_times
            table[OFFSET, row], previous = base_offset + step, step
            table[KEY, row], table[KEY_SIZE, row], at = _span(data, at, end)
            table[VALUE, row], table[VALUE_SIZE, row], at = _span(data, at, end)
            headers, at = _varint(data, at, end)
            table[HEADERS, row], table[HEADER_COUNT, row] = at, headers
            if not 0 <= headers <= end - at:
                return batch
            for _ in range(headers):
                _, name_size, at = _span(data, at, end)
                _, _, at = _span(data, at, end)
                if name_size < 0:
                    return batch
            if at != end:
                return batch
            row += 1
        if at != batch_end:
            return batch
    return len(starts)


@kernel
def header_spans(data: Bytes, starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """The starts and sizes of names and values, alternating, of headers that `walk` has passed."""
    places = np.empty(2 * counts.sum(), np.int64)
    sizes = np.empty_like(places)
    row = 0
    for record in range(len(starts)):
        at = starts[record]
        for _ in range(2 * counts[record]):
            places[row], sizes[row], at = _span(data, at, len(data))
            row += 1
    return places, sizes
