"""Each pane's sums on disk, as a list of chunks that a commit only appends to.

A chunk holds records, folded sums or both: a few rows spread over many series are smaller as
they came, and many rows as sums. Its bytes are little-endian: three 64-bit
lengths, then the records, the values, the ranges and the 32-bit keys.
"""

import struct
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from monitor.arrays import Floats, Ints, Mask
from monitor.state.entries import Entry, Shelf
from monitor.stats.sums import WIDTH
from monitor.sums.fold import NO_RECORDS, Chunk, Folder
from monitor.sums.sparse import NO_SUMS, SparseSums

CHUNK, SPAN = "sums", "span"
_MOST_CHUNKS = 16
_HELD_OVERHEAD = 256
_LENGTHS = struct.Struct("<3q")

Pause = Callable[[], None]
"""Called between the steps of long work, to show that it has not hung."""


class PaneStore:
    """Old panes are rolled up into longer spans, which otherwise behave as panes do."""

    def __init__(self, shelf: Shelf, pane: int, folder: Folder) -> None:
        self._shelf, self._pane, self._folder = shelf, pane, folder
        self.hold_bytes = 0
        """So much may wait in memory, and in no commit, to be written in fewer chunks."""
        self.may_compact: Callable[[], bool] = lambda: True
        self._held: dict[int, list[Chunk]] = {}
        self._held_sizes: Counter[int] = Counter()
        self._held_total = 0
        self.reread()

    def reread(self) -> None:
        """List the panes that are on the shelf."""
        self._chunk_sizes: dict[int, list[int]] = {}
        for start, _, size in self._shelf.sizes(CHUNK):
            self._chunk_sizes.setdefault(start, []).append(size)
        self._span_ends = {entry.major: entry.minor for entry in self._shelf.scan(SPAN)}
        self._starts = np.array(list(self._chunk_sizes), np.int64)
        self._ends = self._starts + self._pane
        self._ends[np.searchsorted(self._starts, list(self._span_ends))] = list(
            self._span_ends.values()
        )
        self._unlisted: list[int] = []
        self._last_loaded: tuple[int, SparseSums] | None = None

    def bounds(self) -> tuple[Ints, Ints]:
        """The start and end of every pane that has sums, oldest first."""
        if self._unlisted:
            new = np.sort(self._unlisted)
            places = np.searchsorted(self._starts, new)
            self._starts = np.insert(self._starts, places, new)
            self._ends = np.insert(self._ends, places, new + self._pane)
            self._unlisted = []
        return self._starts, self._ends

    def add(self, start: int, records: Ints, sums: SparseSums = NO_SUMS) -> None:
        if start not in self._chunk_sizes:
            self._chunk_sizes[start] = []
            self._unlisted.append(start)
        if self._last_loaded and self._last_loaded[0] == start:
            self._last_loaded = None
        if not self.hold_bytes:
            self._write(start, records, sums)
            return
        size = records.nbytes + sums.values.nbytes + _HELD_OVERHEAD
        self._held.setdefault(start, []).append((records.copy(), sums))
        self._held_sizes[start] += size
        self._held_total += size
        while self._held_total > self.hold_bytes:
            self._release(self._held_sizes.most_common(1)[0][0])

    def save_held(self) -> None:
        for start in list(self._held):
            self._release(start)

    def load(self, start: int) -> SparseSums:
        if not self._last_loaded or self._last_loaded[0] != start:
            (chunk,) = self._read([start])
            self._last_loaded = start, self._folder.fold(*chunk).without_empty_slots()
        return self._last_loaded[1]

    def total(
        self, starts: list[int], wanted: Mask, pause: Pause
    ) -> tuple[SparseSums, list[Floats]]:
        """The sum of the panes, and the ranges of each. Only the `wanted` series are added up."""
        sums, ranges = self._folder.total(self._read(starts, pause), wanted)
        return sums.without_empty_slots(), ranges

    def traffic(self, start: int) -> tuple[Ints, Floats]:
        """As `load(start).traffic()`, at a fraction of the cost."""
        (chunk,) = self._read([start])
        return self._folder.fold(*chunk, traffic_only=True).traffic()

    def size(self, starts: Iterable[int]) -> int:
        """In bytes."""
        return sum(sum(self._chunk_sizes[start]) for start in starts)

    def roll_up(self, first: int, last: int) -> None:
        """Make one span of the panes that start from `first` to `last`."""
        starts, ends = self.bounds()
        low, high = np.searchsorted(starts, (first, last))
        merged = starts[low : high + 1].tolist()
        total = self._folder.total(self._read(merged))[0].without_empty_slots()
        for start in merged:
            del self._chunk_sizes[start]
            self._span_ends.pop(start, None)
        for kind in (CHUNK, SPAN):
            self._shelf.delete(kind, first, last)
        self._chunk_sizes[first], self._span_ends[first] = [], int(ends[high])
        # In order, it is quicker to add up at every start.
        self._append(first, _encode(NO_RECORDS, total.ascending()))
        self._shelf.put(SPAN, first, int(ends[high]), b"")
        self._starts = np.delete(starts, slice(low + 1, high + 1))
        self._ends = np.delete(ends, slice(low, high))
        self._last_loaded = None

    def _read(self, starts: list[int], pause: Pause = lambda: None) -> Iterator[Chunk]:
        # At once, because releasing folds, and the caller folds between one pane and the next.
        for start in starts:
            self._release(start)

        def chunks() -> Iterator[Chunk]:
            for start in starts:
                yield decode(self._shelf.scan(CHUNK, start, start))
                pause()

        return chunks()

    def _release(self, start: int) -> None:
        if held := self._held.pop(start, None):
            self._held_total -= self._held_sizes.pop(start)
            records, sums = zip(*held, strict=True)
            chunk = np.concatenate(records), SparseSums.joined(sums)
            self._write(start, *self._folder.compacted(*chunk))

    def _write(self, start: int, records: Ints, sums: SparseSums) -> None:
        self._append(start, _encode(records, sums))
        if len(self._chunk_sizes[start]) > _MOST_CHUNKS and self.may_compact():
            self._compact(start)

    def _append(self, start: int, data: bytes) -> None:
        sizes = self._chunk_sizes[start]
        self._shelf.put(CHUNK, start, len(sizes), data)
        sizes.append(len(data))

    def _compact(self, start: int) -> None:
        """Merge the newest chunks, sparing any that outweighs all those after it."""
        sizes = self._chunk_sizes[start]
        first = next(
            (index for index in range(_MOST_CHUNKS - 1) if sizes[index] <= sum(sizes[index + 1 :])),
            _MOST_CHUNKS - 1,
        )
        records, sums = decode(self._shelf.scan(CHUNK, start, start, (first, len(sizes))))
        self._shelf.delete(CHUNK, start, start, least_minor=first)
        del sizes[first:]
        self._append(start, _encode(*self._folder.compacted(records, sums)))


def _encode(records: Ints, sums: SparseSums) -> bytes:
    lengths = _LENGTHS.pack(len(records), len(sums.keys), len(sums.ranges))
    arrays = (records, sums.values, sums.ranges, sums.keys.astype(np.int32))
    return b"".join([lengths, *(array.data for array in arrays if len(array))])


def decode(entries: Iterable[Entry]) -> Chunk:
    records, sums = [NO_RECORDS], []
    for entry in entries:
        rows, keys, series = _LENGTHS.unpack_from(entry.data)
        offset = _LENGTHS.size
        if rows:
            records.append(np.ndarray((rows, 2), np.int64, entry.data, offset))
            offset += records[-1].nbytes
        if keys:
            values: np.ndarray = np.ndarray((keys, WIDTH), float, entry.data, offset)
            ranges: np.ndarray = np.ndarray((series, 3), float, entry.data, offset + values.nbytes)
            offset += values.nbytes + ranges.nbytes
            sums.append(SparseSums(np.ndarray(keys, np.int32, entry.data, offset), values, ranges))
    return np.concatenate(records), SparseSums.joined(sums) if sums else NO_SUMS
