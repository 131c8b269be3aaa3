"""One partition's share of a fetch response, and how it becomes `Records`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise, starmap
from typing import NamedTuple

import numpy as np
from crc32c import crc32c

from monitor import times
from monitor.arrays import Bytes, Ints, Mask
from monitor.decode.records import Records
from monitor.decode.spans import Spans
from monitor.sources.kafka import walker
from monitor.sources.kafka.compression import DecompressionError, Decompressor

CHUNK_BYTES = 4 << 20
"""About this much is unpacked at a time: enough to hide a decoder's fixed cost of 0.3 ms."""
SMALL_CHUNK_BYTES = 768 << 10
"""For records that grow many times over as they are decoded."""
_SMALL_BATCH_BYTES = 2048
"""Below this, copying a batch costs less than a call to check it."""
_CODEC, _LOG_APPEND_TIME, _TRANSACTIONAL, _CONTROL = 7, 8, 16, 32
_LATEST_MILLISECOND = 2**63 // times.MILLISECOND - 1


class BadBatchError(Exception):
    def __init__(self, offset: int, problem: str) -> None:
        super().__init__(f"the batch at offset {offset} {problem}")


@dataclass(frozen=True, slots=True)
class Chunk:
    """The committed records from offset `start` up to `end`, still inside their batches."""

    start: int
    end: int
    data: Bytes
    table: Ints

    @classmethod
    def empty(cls, start: int, end: int) -> "Chunk":
        return cls(start, end, np.frombuffer(b"", np.uint8), np.empty((8, 0), np.int64))

    def records(self, start: int = 0, end: int = 2**63 - 1) -> Records:
        """The records from offset `start` up to `end`."""
        first, last = np.searchsorted(self.table[walker.OFFSET], (max(start, self.start), end))
        table, data = self.table[:, first:last], self.data
        return Records(
            values=Spans(data, table[walker.VALUE], table[walker.VALUE_SIZE]),
            offsets=table[walker.OFFSET].copy(),
            stamps=table[walker.TIMESTAMP].clip(-1, _LATEST_MILLISECOND) * times.MILLISECOND,
            keys=lambda: Spans(data, table[walker.KEY], table[walker.KEY_SIZE]).to_list(),
            headers=lambda: _headers(data, table[walker.HEADERS], table[walker.HEADER_COUNT]),
            longest=int(table[walker.VALUE_SIZE].max(initial=0)),
        )


def _headers(data: Bytes, starts: Ints, counts: Ints) -> list[dict[str, bytes | None]]:
    if not counts.any():
        return [{}] * len(counts)
    parts = Spans(data, *walker.header_spans(data, starts, counts)).to_list()
    names = {name: name.decode(errors="replace") for name in set(parts[::2])}
    pairs = zip(map(names.__getitem__, parts[::2]), parts[1::2], strict=True)
    return [dict(islice(pairs, count)) for count in counts.tolist()]


class _Bodies(NamedTuple):
    """Some batches' records, uncompressed."""

    batches: Ints
    data: Bytes
    starts: Ints
    ends: Ints


class Fetched:
    """Record batches as the broker sent them for `offset`. The first may begin before it.

    `aborted` holds the first offset and the producer id of each aborted transaction among them.
    """

    def __init__(
        self, data: bytes | memoryview, offset: int, aborted: Iterable[tuple[int, int]] = ()
    ) -> None:
        self.offset = offset
        self._aborted = sorted(aborted, reverse=True)
        self._view = memoryview(data).toreadonly()
        self._data = np.frombuffer(self._view, np.uint8)
        self._starts, headers = walker.find_batches(self._data)
        self._headers = headers.view(walker.HEADER)
        self._ends = self._starts + walker.LENGTH_END + self._headers["length"]
        self._attributes = self._headers["attributes"].astype(np.int64)
        self._base_offsets = self._headers["base_offset"].astype(np.int64)
        self._next_offsets = self._base_offsets + self._headers["last_offset_delta"] + 1
        self.next_offset = int(self._next_offsets.max(initial=offset))
        self.leader_epoch = int(self._headers["leader_epoch"][-1]) if len(headers) else -1

    def chunks(self, *, small: bool = False) -> Iterator[Chunk]:
        """Consecutive chunks up to `next_offset`, or up to a faulty batch: `BadBatchError`."""
        sound, problem = self._count_sound()
        done, limit = self.offset, SMALL_CHUNK_BYTES if small else CHUNK_BYTES
        for bodies in self._bodies(np.flatnonzero(self._committed()[:sound]), limit):
            table, walked = self._walk(bodies)
            if walked:
                end = max(done, int(self._next_offsets[bodies.batches[walked - 1]]))
                yield Chunk(done, end, bodies.data, table)
                done = end
            if walked < len(bodies.batches):
                raise self._bad(bodies.batches[walked], "holds malformed records")
        if sound and done < self._next_offsets[sound - 1]:
            yield Chunk.empty(done, int(self._next_offsets[sound - 1]))
        if problem:
            raise problem

    def epoch_before(self, offset: int) -> int:
        """The leader epoch of the last batch that starts before this offset, or -1."""
        epochs = self._headers["leader_epoch"][self._base_offsets < offset]
        return int(epochs[-1]) if len(epochs) else -1

    def _bad(self, batch: int, problem: str) -> BadBatchError:
        return BadBatchError(int(self._base_offsets[batch]), problem)

    def _count_sound(self) -> tuple[int, BadBatchError | None]:
        """How many batches precede the first with a faulty header or checksum, and its fault."""
        if self.next_offset == self.offset:
            return 0, BadBatchError(self.offset, "is damaged, or in a format before Kafka 0.11")
        # The checksum leaves out the base offset.
        ordered = self._base_offsets >= np.append(0, self._next_offsets[:-1])
        faults = {
            "is in a format before Kafka 0.11": self._headers["magic"] != 2,
            "fails its checksum": self._corrupt(),
            "has offsets out of order": ~ordered | (self._next_offsets <= self._base_offsets),
        }
        found = [(int(bad.argmax()), problem) for problem, bad in faults.items() if bad.any()]
        if not found:
            return len(self._starts), None
        batch, problem = min(found, key=lambda fault: fault[0])
        return batch, self._bad(batch, problem)

    def _corrupt(self) -> Mask:
        starts, ends, view = self._starts, self._ends, self._view
        small = len(view) < _SMALL_BATCH_BYTES * len(starts)
        if small and not crc32c(walker.chain_checksums(self._data, starts, ends).data):
            return np.zeros(len(starts), bool)
        covered = zip((starts + walker.CRC_END).tolist(), ends.tolist(), strict=True)
        sums = np.array([crc32c(view[start:end]) for start, end in covered])
        corrupt: Mask = sums != self._headers["crc"]
        return corrupt

    def _committed(self) -> Mask:
        """Which batches hold a producer's records that no abort has taken back."""
        control = self._attributes & _CONTROL != 0
        committed: Mask = ~control & (self._headers["count"] != 0)
        waiting, aborting = list(self._aborted), set()
        producers = self._headers["producer_id"]
        for batch in np.flatnonzero(self._attributes & _TRANSACTIONAL) if waiting else ():
            while waiting and waiting[-1][0] < self._next_offsets[batch]:
                aborting.add(waiting.pop()[1])
            if control[batch]:
                # A producer has one transaction at a time, so its next marker is the abort.
                aborting.discard(producers[batch])
            elif producers[batch] in aborting:
                committed[batch] = False
        return committed

    def _bodies(self, batches: Ints, limit: int) -> Iterator[_Bodies]:
        starts, ends = self._starts[batches] + walker.HEADER_SIZE, self._ends[batches]
        codecs = self._attributes[batches] & _CODEC
        if not codecs.any():
            cuts = np.flatnonzero(np.diff(starts // limit)) + 1
            for part in starmap(slice, pairwise([0, *cuts, len(batches)])):
                yield _Bodies(batches[part], self._data, starts[part], ends[part])
            return
        decompress, view = Decompressor().decompress, self._view
        remaining = zip(codecs.tolist(), starts.tolist(), ends.tolist(), strict=True)
        while len(batches):
            contents, size, problem = [], 0, None
            try:
                for codec, start, end in remaining:
                    contents.append(content := decompress(codec, view[start:end]))
                    if (size := size + len(content)) >= limit:
                        break
            except DecompressionError as error:
                problem = self._bad(batches[len(contents)], str(error))
            bounds = np.cumsum([0, *map(len, contents)])
            data = np.frombuffer(b"".join(contents), np.uint8)
            yield _Bodies(batches[: len(contents)], data, bounds[:-1], bounds[1:])
            if problem:
                raise problem
            batches = batches[len(contents) :]

    def _walk(self, bodies: _Bodies) -> tuple[Ints, int]:
        """The table of records of the leading sound batches, and how many those are."""
        batches, data, starts, ends = bodies
        counts = self._headers["count"][batches].astype(np.int64)
        sound = _leading((counts > 0) & (counts * walker.SMALLEST_RECORD <= ends - starts))
        batches, counts = batches[:sound], counts[:sound]
        own_times = self._attributes[batches] & _LOG_APPEND_TIME == 0
        first, last = self._headers["base_timestamp"], self._headers["max_timestamp"]
        stamps = np.where(own_times, first[batches], last[batches])
        offsets = self._base_offsets[batches], self._next_offsets[batches]
        facts = np.array([counts, *offsets, stamps, own_times], np.int64)
        table = np.empty((8, counts.sum()), np.int64)
        sound = walker.walk(data, starts[:sound], ends[:sound], facts, table)
        return table[:, : counts[:sound].sum()], sound


def _leading(mask: Mask) -> int:
    """How many elements are true before the first false one."""
    return len(mask) if mask.all() else int(mask.argmin())
