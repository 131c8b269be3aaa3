"""The newest events in memory, for a state that need not survive a crash.

They lie in a ring, numbered as they came. Each bucket of ids names its newest row, and a row's note
says how far back the bucket's next one is. A number below the ring's oldest ends the chain, so rows
leave without being unlinked.
"""

from collections import deque

import numpy as np

from monitor.arrays import Bytes, Ints
from monitor.jit import bare_kernel, inline, prefetch
from monitor.join.resolve import Found
from monitor.join.rows import HALF, HIGH, LOW, META, TIME, WORDS, bucket_of, copy_row
from monitor.join.run import Lookup
from monitor.times import NEVER

_NUMBER_BITS = 47
"""Above a bucket's row number is a Bloom filter of its ids."""
_NUMBER = (1 << _NUMBER_BITS) - 1
_AHEAD = 24
_PARTS = 8


class Recent:
    def __init__(self, capacity: int) -> None:
        size = max(capacity, _PARTS)
        self._rows = np.empty((size, WORDS), np.int64)
        self._buckets = np.zeros(size, np.int64)
        # Numbers start a whole ring in, so that an unused bucket's 0 is too old.
        self._oldest = self._end = size
        self._batches: deque[tuple[int, int]] = deque()
        """Where each ends, and its newest time."""

    def __len__(self) -> int:
        return self._end - self._oldest

    @property
    def room(self) -> int:
        return len(self._rows) - len(self)

    def find(self, lookup: Lookup) -> None:
        """Chains are walked in step, a link of each in turn, so that their loads overlap."""
        ids, numbers = lookup.passed, np.empty_like(lookup.passed)
        keys = lookup.highs, lookup.lows
        open_chains = _chains(self._buckets, self._oldest, *keys, ids, numbers)
        while open_chains:
            while lookup.count + open_chains > len(lookup.found.links):
                lookup.make_room()
            chains = ids[:open_chains], numbers
            open_chains, lookup.count = _follow(
                self._rows, self._oldest, *keys, *chains, lookup.found, lookup.count
            )

    def add(self, rows: Ints, keep: Bytes) -> None:
        """There must be room for the kept rows."""
        self._end = _append(self._rows, self._buckets, self._oldest, self._end, rows, keep)
        self._batches.append((self._end, int(rows[:, TIME].max(initial=NEVER))))

    def forget(self, cutoff: int) -> None:
        while self._batches and self._batches[0][1] < cutoff:
            self._oldest = max(self._oldest, self._batches.popleft()[0])

    def pop_oldest(self) -> Ints:
        """Up to an eighth of the ring. The rows hold until the next are added."""
        size, first = len(self._rows), self._oldest % len(self._rows)
        count = min(size // _PARTS, len(self), size - first)
        self._oldest += count
        return self._rows[first : first + count]


@inline
def _place(ring: Ints, number: int) -> int:
    return int(np.int64(np.uint64(number) % np.uint64(len(ring))))


@inline
def _bloom_bits(low: int) -> int:
    return (1 << (low & 15) | 1 << (low >> 4 & 15)) << _NUMBER_BITS


@bare_kernel
def _chains(buckets: Ints, oldest: int, highs: Ints, lows: Ints, ids: Ints, numbers: Ints) -> int:
    """List the ids that may have rows, each with its bucket's newest."""
    count = 0
    for id_ in range(len(highs)):
        prefetch(buckets, bucket_of(highs[min(id_ + _AHEAD, len(highs) - 1)], len(buckets)))
        word, bits = buckets[bucket_of(highs[id_], len(buckets))], _bloom_bits(lows[id_])
        ids[count], numbers[count] = id_, word & _NUMBER
        count += (word & bits == bits) & (word & _NUMBER >= oldest)
    return count


@bare_kernel
def _follow(
    rows: Ints,
    oldest: int,
    highs: Ints,
    lows: Ints,
    ids: Ints,
    numbers: Ints,
    found: Found,
    count: int,
) -> tuple[int, int]:
    """Take one link of each chain. Returns how many go on, and the new count of `found`."""
    going_on = 0
    for chain in range(len(ids)):
        ahead = _place(rows, numbers[min(chain + _AHEAD, len(ids) - 1)]) * WORDS
        prefetch(rows, ahead)
        prefetch(rows, ahead + META)
        id_, number = ids[chain], numbers[chain]
        row = _place(rows, number)
        if rows[row, LOW] == lows[id_] and rows[row, HIGH] == highs[id_]:
            copy_row(rows, row, found.rows, count)
            found.links[count], found.heads[id_] = found.heads[id_], count
            count += 1
        number -= rows[row, META] >> 32
        ids[going_on], numbers[going_on] = id_, number
        going_on += number >= oldest
    return going_on, count


@bare_kernel
def _append(ring: Ints, buckets: Ints, oldest: int, end: int, rows: Ints, keep: Bytes) -> int:
    for row in range(len(rows)):
        prefetch(buckets, bucket_of(rows[min(row + _AHEAD, len(rows) - 1), HIGH], len(buckets)))
        if keep[row]:
            bucket, place = bucket_of(rows[row, HIGH], len(buckets)), _place(ring, end)
            word = buckets[bucket]
            bloom = (word & ~_NUMBER) * (word & _NUMBER >= oldest)
            back = min(end - (word & _NUMBER), len(ring))
            copy_row(rows, row, ring, place)
            ring[place, META] = back << 32 | rows[row, META] & HALF
            buckets[bucket] = bloom | _bloom_bits(rows[row, LOW]) | end
            end += 1
    return end
