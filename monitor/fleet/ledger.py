"""What the ledger holds: events as the join keeps them, and word of how far the inputs are read.

A record is MessagePack. Numbers for series and cells are their writer's own, so each record names
those that it uses.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np

from monitor.arrays import Ints
from monitor.engine.progress import Progress
from monitor.engine.settings import Settings
from monitor.errors import CalmonError
from monitor.events import Series, SourceKey
from monitor.fleet.dealing import Packed, deal
from monitor.fleet.renumbering import Cells, cell_numbers, cells_named
from monitor.fleet.tail import Buffer
from monitor.fleet.topics import RECORD_BYTES
from monitor.join.catalog import Catalog
from monitor.join.rows import GROUP_BITS, GROUP_MASK, HALF, META, WORDS
from monitor.sources.reader import SourceHealth

_MOST_ROWS = RECORD_BYTES // (8 * WORDS) * 9 // 10


class Origin(NamedTuple):
    """An input partition. Its epoch rises when its offsets start again."""

    partition: str
    epoch: int


class Part(NamedTuple):
    """Some consecutive rows of a record."""

    origin: Origin
    rows: int
    until: int
    """With these, this ledger partition has all its events from before this offset."""

    def offsets(self, meta: Ints) -> Ints:
        """From the rows' notes. One that lies over 2³² back seems later, and so is no repeat."""
        return self.until - (self.until - (meta >> 32) & HALF)


class Rows(msgspec.Struct, tag="rows"):
    source: SourceKey
    settings: Settings
    parts: list[Part]
    series: dict[int, Series]
    cells: Cells
    words: memoryview
    """A row's note is the low half of its input offset."""

    def unpack(self, catalog: Catalog) -> tuple[Ints, Ints]:
        """The rows as they came, and each one's META word with this catalog's cell and no note."""
        rows = np.frombuffer(self.words, np.int64).reshape(-1, WORDS)
        meta = rows[:, META] & HALF
        if self.cells:
            numbers = {theirs: catalog.series_number(one) for theirs, one in self.series.items()}
            cells = cell_numbers(self.cells, numbers.__getitem__, catalog)
            meta = cells[meta >> GROUP_BITS] << GROUP_BITS | meta & GROUP_MASK
        return rows, meta


class Checkpoint(msgspec.Struct, tag="checkpoint"):
    """Where to resume an input partition, and what became of the records that gave no row."""

    source: SourceKey
    partition: str
    position: dict[str, Any] | None = None
    epoch: int = 0
    until: int = 0
    """The offset after the last event's."""
    progress: Progress = msgspec.field(default_factory=Progress)

    @property
    def rank(self) -> tuple[int, int]:
        return self.epoch, self.position["offset"] if self.position else -1


class Report(msgspec.Struct, tag="report"):
    """Each replica sends one to every ledger partition for each evaluation."""

    tickets: list[int]
    """It speaks for the input partitions that these stand for."""
    round: int
    """The wall time at which this evaluation's period began."""
    barriers: dict[str, int]
    """Per task, a time that the clock may take as far as those partitions go."""
    frontiers: dict[str, int]
    faults: list[SourceHealth]


Message = Rows | Checkpoint | Report
encode = msgspec.msgpack.encode
_decoder = msgspec.msgpack.Decoder(Message)


def decode(value: Buffer | None, offset: int, partition: int) -> Message:
    try:
        message: Message = _decoder.decode(value or b"")
    except msgspec.DecodeError:
        raise CalmonError(
            f"offset {offset} of ledger partition {partition} was not written by this release of "
            "calmon. Upgrade this replica, and let nothing else write to the fleet's topics"
        ) from None
    return message


class Batch(NamedTuple):
    """One source's rows. Those of one origin are in order of their offsets."""

    source: SourceKey
    settings: Settings
    catalog: Catalog
    pieces: dict[Origin | None, list[Packed]]
    """Rows that come from a state have no origin."""


def shared_out(batch: Batch, partitions: int) -> Iterator[tuple[int, list[bytes]]]:
    """The records for each ledger partition."""
    dealt, ends = deal([piece for own in batch.pieces.values() for piece in own], partitions)
    lasts, first = np.cumsum([len(own) for own in batch.pieces.values()]) - 1, 0
    for number, origin_ends in enumerate(ends[:, lasts].tolist()):
        if first < origin_ends[-1]:
            yield number, list(_records(batch, dealt, origin_ends, first, origin_ends[-1]))
        first = origin_ends[-1]


def _records(
    batch: Batch, dealt: Packed, origin_ends: list[int], first: int, end: int
) -> Iterator[bytes]:
    if end - first <= _MOST_ROWS:
        parts = list(_parts(batch, dealt.offsets, origin_ends, first, end))
        record = encode(_rows(batch, parts, dealt.rows[first:end]))
        if len(record) <= RECORD_BYTES or end - first == 1:
            yield record
            return
    half = (first + end) // 2
    yield from _records(batch, dealt, origin_ends, first, half)
    yield from _records(batch, dealt, origin_ends, half, end)


def _parts(
    batch: Batch, offsets: Ints, origin_ends: list[int], first: int, end: int
) -> Iterator[Part]:
    for origin, origin_end in zip(batch.pieces, origin_ends, strict=True):
        bound = min(origin_end, end)
        if origin and first < bound:
            until = int(offsets[bound - 1]) + 1
            if bound < origin_end:
                # One input record can give many events.
                until = min(until, int(offsets[bound]))
            yield Part(origin, bound - first, until)
            first = bound


def _rows(batch: Batch, parts: list[Part], rows: Ints) -> Rows:
    series, cells = {}, {}
    if batch.source.stream == "predictions":
        cells = cells_named((rows[:, META] & HALF) >> GROUP_BITS, batch.catalog)
        series = {number: batch.catalog.series[number] for own in cells.values() for number in own}
    return Rows(batch.source, batch.settings, parts, series, cells, rows.data)
