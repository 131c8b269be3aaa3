"""An event as the join keeps it: five 64-bit words.

| word     | prediction                | label                          |
|----------|---------------------------|--------------------------------|
| HIGH LOW | the id's hash             | the id's hash                  |
| TIME     | its time                  | its time                       |
| VALUE    | the probability's bits    | record timestamp × 2 + label   |
| META     | note, cell, cluster group | note, cell 0                   |

The note is a checksum in a file, and the event's place in its batch before that.
"""

import numpy as np

from monitor.arrays import Bytes, Ints
from monitor.events import Events
from monitor.jit import inline, kernel
from monitor.stats.sums import NO_GROUP

HIGH, LOW, TIME, VALUE, META = range(5)
WORDS = 5
LABEL_CELL = 0
GROUP_BITS = 7
GROUP_MASK = (1 << GROUP_BITS) - 1
HALF = (1 << 32) - 1
PREFIX_BITS = 31
ROWS_PER_BUCKET = 4


def pack(events: Events, cells: Ints | None, rows: Ints, first: int) -> None:
    """Write events to `rows[first:]`. Labels have no cells."""
    places = np.arange(first, first + len(events))
    if cells is None:
        values = events.stamps * 2 + events.values.astype(np.int64)
        meta = places << 32
    else:
        # Adding 0 turns -0.0 into 0.0. The bits of what is left sort as the numbers do.
        values = (events.values + 0.0).view(np.int64)
        groups = NO_GROUP if events.groups is None else events.groups
        meta = places << 32 | cells << GROUP_BITS | groups
    ids = np.ascontiguousarray(events.ids).view(np.int64)
    _interleave(
        np.require(ids, requirements="W"), np.array(events.times), values, meta, rows[first:]
    )


@kernel
def _interleave(ids: Ints, times: Ints, values: Ints, meta: Ints, rows: Ints) -> None:
    for row in range(len(times)):
        rows[row, HIGH], rows[row, LOW] = ids[row, 0], ids[row, 1]
        rows[row, TIME], rows[row, VALUE], rows[row, META] = times[row], values[row], meta[row]


@inline
def cell_of(meta: int) -> int:
    return (meta & HALF) >> GROUP_BITS


@inline
def bucket_of(high: int, buckets: int) -> int:
    """Buckets cut the range of hashes evenly, so files of any size list ids in one order."""
    return ((high >> (64 - PREFIX_BITS)) & ((1 << PREFIX_BITS) - 1)) * buckets >> PREFIX_BITS


@inline
def copy_row(source: Ints, row: int, target: Ints, place: int) -> None:
    for word in range(WORDS):
        target[place, word] = source[row, word]


def buckets_for(rows: int) -> int:
    return rows // ROWS_PER_BUCKET + 1


@kernel
def into_buckets(rows: Ints, keep: Bytes, buckets: int, first: int, end: int) -> tuple[Ints, Ints]:
    """The kept rows of buckets `first` to `end`, in bucket order, and where each bucket starts."""
    starts = np.zeros(end - first + 2, np.int64)
    for row in range(len(rows)):
        bucket = bucket_of(rows[row, HIGH], buckets)
        if keep[row] and first <= bucket < end:
            starts[bucket - first + 2] += 1
    for bucket in range(2, len(starts)):
        starts[bucket] += starts[bucket - 1]
    ordered = np.empty((starts[-1], WORDS), np.int64)
    for row in range(len(rows)):
        bucket = bucket_of(rows[row, HIGH], buckets)
        if keep[row] and first <= bucket < end:
            copy_row(rows, row, ordered, starts[bucket - first + 1])
            starts[bucket - first + 1] += 1
    return ordered, starts[:-1]


def by_id(rows: Ints) -> tuple[Ints, Ints]:
    """The rows in hash order with each id's together, and where each id starts."""
    buckets = buckets_for(len(rows))
    ordered, starts = into_buckets(rows, np.ones(len(rows), np.uint8), buckets, 0, buckets)
    return ordered, _gather_ids(ordered, starts)


@kernel
def _gather_ids(rows: Ints, bucket_starts: Ints) -> Ints:
    starts = np.empty(len(rows) + 1, np.int64)
    ids = 0
    for bucket in range(len(bucket_starts) - 1):
        place, end = bucket_starts[bucket], bucket_starts[bucket + 1]
        while place < end:
            starts[ids] = place
            ids += 1
            high, low = rows[place, HIGH], rows[place, LOW]
            place += 1
            for row in range(place, end):
                if rows[row, HIGH] == high and rows[row, LOW] == low:
                    for word in range(WORDS):
                        rows[place, word], rows[row, word] = rows[row, word], rows[place, word]
                    place += 1
    starts[ids] = len(rows)
    return starts[: ids + 1]
