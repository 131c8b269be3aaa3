"""A run: an immutable, memory-mapped file of events in hash order.

The file is little-endian 64-bit words: two for each bucket and for one closing bucket, then five
for each row. A bucket holds a Bloom filter of its ids, then a checksum and its first row's number.
Each bucket and row carries its own checksum, so a lookup verifies exactly what it reads, and
opening a run reads nothing.
"""

import mmap
import os
from pathlib import Path
from typing import BinaryIO

import numpy as np

from monitor.arrays import Ints
from monitor.jit import bare_kernel, inline, kernel, prefetch
from monitor.join.resolve import Found
from monitor.join.rows import (
    HALF,
    HIGH,
    LOW,
    META,
    ROWS_PER_BUCKET,
    TIME,
    VALUE,
    WORDS,
    bucket_of,
    copy_row,
)
from monitor.state.database import DamageError
from monitor.state.directory import RunFile

_BUCKET_BYTES, _ROW_BYTES = 16, 8 * WORDS
EVENT_BYTES = _ROW_BYTES + _BUCKET_BYTES // ROWS_PER_BUCKET
_ODD = (
    0x2545F4914F6CDD1D,
    0x5851F42D4C957F2D,
    0x14057B7EF767814F,
    0x27BB2EE687B0B0FD,
    0x369DEA0F31A53F85,
)
_DAMAGED = -1
_AHEAD = 8
"""How many lookups ahead memory is asked for."""


class Lookup:
    """A batch's ids, packed tight because every run reads them all, and the rows found so far."""

    def __init__(self, rows: Ints, starts: Ints) -> None:
        self.highs, self.lows, self.bits = _keys(rows, starts)
        self.passed = np.empty(len(starts), np.int64)
        self.found, self.count = Found.nothing(len(self.highs), len(self.highs)), 0

    def make_room(self) -> None:
        found, count = self.found, self.count
        self.found = Found.nothing(0, 2 * len(found.links) + 1024)._replace(heads=found.heads)
        self.found.rows[:count], self.found.links[:count] = found.rows[:count], found.links[:count]


class Run:
    def __init__(self, path: Path, file: RunFile, opened: BinaryIO | None = None) -> None:
        """`opened` serves a reader without the lock, under whom the path may have been deleted."""
        self.path = path
        self.file = file
        index_bytes = (file.buckets + 1) * _BUCKET_BYTES
        if not (opened or path.exists()):
            raise DamageError(f"{path} is missing")
        with opened or path.open("rb") as source:
            if os.fstat(source.fileno()).st_size != index_bytes + file.rows * _ROW_BYTES:
                raise DamageError(f"{path} has the wrong size")
            words = np.frombuffer(mmap.mmap(source.fileno(), 0, prot=mmap.PROT_READ), np.int64)
        self._buckets = words[: index_bytes // 8].reshape(-1, 2)
        self._rows = words[index_bytes // 8 :].reshape(-1, WORDS)

    def find(self, lookup: Lookup) -> None:
        """Add this run's rows to what the lookup has found."""
        passed = _filter(self._buckets.ravel(), lookup.highs, lookup.bits, lookup.passed)
        if passed == _DAMAGED:
            raise self._damage()
        ids, keys = lookup.passed[:passed], (lookup.highs, lookup.lows)
        while len(ids):
            done, lookup.count = _fetch(
                self._buckets, self._rows, *keys, ids, lookup.found, lookup.count
            )
            if done == _DAMAGED:
                raise self._damage()
            if len(ids := ids[done:]):
                lookup.make_room()

    def rows_in(self, first: int, end: int, buckets: int) -> Ints:
        """Verified rows, among them all that a run with `buckets` would hold from first to end."""
        first = first * self.file.buckets // buckets
        end = -(-end * self.file.buckets // buckets)
        if not _sound(self._buckets, self._rows, first, end):
            raise self._damage()
        return self._rows[self._buckets[first, 1] & HALF : self._buckets[end, 1] & HALF]

    def verify(self) -> None:
        self.rows_in(0, 1, 1)

    def _damage(self) -> DamageError:
        return DamageError(f"{self.path} fails its checksums")


class RunWriter:
    """Writes a run, a stretch of buckets at a time."""

    def __init__(self, path: Path, buckets: int) -> None:
        self._path = path
        self._buckets = buckets
        self._file = path.open("xb")
        self._written_buckets = self._written_rows = 0
        self._oldest, self._newest = 1 << 62, -(1 << 62)
        self._sample: list[Ints] = []

    def write(self, rows: Ints, starts: Ints) -> None:
        """Take the next buckets, as `into_buckets` gives them."""
        index = np.empty((len(starts), 2), np.int64)
        oldest, newest = _seal(rows, starts, self._written_buckets, self._written_rows, index)
        self._oldest, self._newest = min(self._oldest, oldest), max(self._newest, newest)
        self._sample.append(rows[:256, TIME].copy())
        self._file.seek(self._written_buckets * _BUCKET_BYTES)
        self._file.write(index.data)
        self._file.seek((self._buckets + 1) * _BUCKET_BYTES + self._written_rows * _ROW_BYTES)
        self._file.write(rows.data)
        self._written_buckets += len(starts) - 1
        self._written_rows += len(rows)

    def sync(self) -> None:
        """Sync as a long merge goes, so that the commit after it does not stall."""
        self._file.flush()
        os.fsync(self._file.fileno())

    def finish(self) -> Run | None:
        self._file.close()
        if not self._written_rows:
            self._path.unlink()
            return None
        # Hash order is random order, so the first rows of each stretch are a fair sample.
        sample = np.sort(np.concatenate(self._sample))
        times = self._oldest, int(sample[len(sample) // 4]), self._newest
        return Run(self._path, RunFile(self._path.name, self._written_rows, self._buckets, *times))


@inline
def _checked(total: int, low_half: int) -> int:
    """The checksum is the high half of the XOR of the words, each times its own odd number."""
    return (total ^ ~low_half * _ODD[0]) & ~HALF | low_half


@inline
def _row_word(rows: Ints, row: int) -> int:
    """The META word that the row should have."""
    total = rows[row, HIGH] * _ODD[1] ^ rows[row, LOW] * _ODD[2]
    total ^= rows[row, TIME] * _ODD[3] ^ rows[row, VALUE] * _ODD[4]
    return _checked(total, rows[row, META] & HALF)


@inline
def _bucket_word(bucket: int, bloom: int, start: int) -> int:
    return _checked(bucket * _ODD[1] ^ bloom * _ODD[2], start)


@inline
def _bucket_sound(buckets: Ints, bucket: int) -> bool:
    bloom, word = buckets[np.uint64(bucket), 0], buckets[np.uint64(bucket), 1]
    return bool(word == _bucket_word(bucket, bloom, word & HALF))


@inline
def _bloom_bits(low: int) -> int:
    return 1 << (low & 63) | 1 << (low >> 6 & 63) | 1 << (low >> 12 & 63) | 1 << (low >> 18 & 63)


@kernel
def _seal(
    rows: Ints, starts: Ints, first_bucket: int, first_row: int, index: Ints
) -> tuple[int, int]:
    """Set the rows' checksums and fill in their buckets. Returns the oldest and newest time."""
    oldest, newest = 1 << 62, -(1 << 62)
    for bucket in range(len(starts)):
        bloom = 0
        for row in range(starts[bucket], starts[min(bucket + 1, len(starts) - 1)]):
            bloom |= _bloom_bits(rows[row, LOW])
            rows[row, META] = _row_word(rows, row)
            oldest, newest = min(oldest, rows[row, TIME]), max(newest, rows[row, TIME])
        index[bucket, 0] = bloom
        index[bucket, 1] = _bucket_word(first_bucket + bucket, bloom, first_row + starts[bucket])
    return oldest, newest


@kernel
def _sound(buckets: Ints, rows: Ints, first: int, end: int) -> bool:
    sound = True
    for bucket in range(first, end + 1):
        sound &= _bucket_sound(buckets, bucket)
    if sound:
        for row in range(buckets[first, 1] & HALF, min(buckets[end, 1] & HALF, len(rows))):
            sound &= rows[row, META] == _row_word(rows, row)
    return sound


@kernel
def _keys(rows: Ints, starts: Ints) -> tuple[Ints, Ints, Ints]:
    highs = np.empty(len(starts) - 1, np.int64)
    lows, bits = np.empty_like(highs), np.empty_like(highs)
    for id_ in range(len(highs)):
        highs[id_], lows[id_] = rows[starts[id_], HIGH], rows[starts[id_], LOW]
        bits[id_] = _bloom_bits(lows[id_])
    return highs, lows, bits


@bare_kernel
def _filter(index: Ints, highs: Ints, bits: Ints, passed: Ints) -> int:
    """List the ids that the filters let through. No branch waits on memory, so loads overlap."""
    buckets, count, sound = index.reshape((-1, 2)), 0, True
    for id_ in range(len(highs)):
        ahead = highs[np.uint64(min(id_ + 4 * _AHEAD, len(highs) - 1))]
        prefetch(buckets, 2 * bucket_of(ahead, len(buckets) - 1))
        bucket = bucket_of(highs[id_], len(buckets) - 1)
        sound &= _bucket_sound(buckets, bucket)
        passed[np.uint64(count)] = id_
        count += buckets[np.uint64(bucket), 0] & bits[id_] == bits[id_]
    return count if sound else _DAMAGED


@bare_kernel
def _fetch(
    buckets: Ints, rows: Ints, highs: Ints, lows: Ints, ids: Ints, found: Found, count: int
) -> tuple[int, int]:
    """Returns how many of the ids were done before `found` was full, and its new count."""
    sound = True
    for done in range(len(ids)):
        far = bucket_of(highs[ids[min(done + 2 * _AHEAD, len(ids) - 1)]], len(buckets) - 1)
        near = bucket_of(highs[ids[min(done + _AHEAD, len(ids) - 1)]], len(buckets) - 1)
        prefetch(buckets, 2 * far + 1)
        for line in range(4):
            prefetch(rows, (buckets[near, 1] & HALF) * WORDS + 8 * line)
        id_ = ids[done]
        bucket = bucket_of(highs[id_], len(buckets) - 1)
        if not sound & _bucket_sound(buckets, bucket + 1):
            return _DAMAGED, count
        start, end = buckets[bucket, 1] & HALF, min(buckets[bucket + 1, 1] & HALF, len(rows))
        if count + end - start > len(found.links):
            return done, count
        for row in range(start, end):
            sound &= rows[row, META] == _row_word(rows, row)
            if rows[row, LOW] == lows[id_] and rows[row, HIGH] == highs[id_]:
                copy_row(rows, row, found.rows, count)
                found.links[count], found.heads[id_] = found.heads[id_], count
                count += 1
    return len(ids) if sound else _DAMAGED, count
