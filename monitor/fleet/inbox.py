"""The changes that the partitions have published, and the leader has yet to merge."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import structlog

from monitor.fleet import entries
from monitor.fleet.change import Change
from monitor.fleet.entries import Extent, Piece
from monitor.fleet.tail import Record, Subscription

log = structlog.get_logger()

_MOST_BYTES = 64 << 20
"""The rest stays in Kafka until there is room."""
_changes = msgspec.msgpack.Decoder(list[Change])


class _Held(NamedTuple):
    offset: int
    size: int
    piece: Piece


class Inbox:
    def __init__(self, subscription: Subscription, extent: Extent) -> None:
        """The subscription must begin at the extent's `resume`."""
        self._subscription, self._position = subscription, extent.resume
        self._expected = defaultdict(int, extent.merged)
        self._held: dict[tuple[int, int], _Held] = {}
        self._size = 0
        self._torn = False

    @property
    def resume(self) -> int:
        return min((held.offset for held in self._held.values()), default=self._position)

    def fill(self) -> None:
        while self._size < _MOST_BYTES and self._read():
            pass

    def serves(self, extent: Extent) -> bool:
        """Whether it has all that is owed, or some of that and no room for more."""
        self.fill()
        while extent.owed and not self._reach(extent) and self._read():
            pass
        reach = self._reach(extent)
        return reach == extent.owed or (bool(reach) and self._size >= _MOST_BYTES)

    def take_out(self, extent: Extent) -> tuple[list[tuple[int, Change]], dict[int, int]]:
        """The changes that are owed and here, by writer, and each one's new count of pieces."""
        changes, reach = [], self._reach(extent)
        for writer in sorted(reach):
            for numbers in list(self._publications(writer, extent)):
                pieces = [self._held.pop((writer, number)) for number in numbers]
                self._size -= sum(held.size for held in pieces)
                with entries.from_calmon(pieces[0].offset):
                    data = b"".join(held.piece.data or b"" for held in pieces)
                    changes += [(writer, change) for change in _changes.decode(data)]
        self.fill()
        return changes, reach

    def _reach(self, extent: Extent) -> dict[int, int]:
        return {
            writer: numbers.stop
            for writer in extent.owed
            for numbers in self._publications(writer, extent)
        }

    def _publications(self, writer: int, extent: Extent) -> Iterator[range]:
        first = extent.merged.get(writer, 0)
        while first < extent.owed[writer] and (head := self._held.get((writer, first))):
            if (end := first + head.piece.count) > self._expected[writer]:
                return
            yield range(first, end)
            first = end

    def _read(self) -> bool:
        if not self._subscription.waiting or self._torn:
            if self._subscription.broken:
                self._tear(self._position)
            return False
        stretch = self._subscription.waiting.popleft()
        for record in stretch.records:
            if record.value is not None and not self._torn:
                with entries.from_calmon(record.offset):
                    self._take(record)
        if not self._torn:
            self._position = stretch.end
        return True

    def _take(self, record: Record) -> None:
        writer, key, _ = entries.read_address(record.key or b"")
        value = record.value or b""
        if key.major > self._expected[writer]:
            self._tear(record.offset)
        elif key.major == self._expected[writer]:
            piece = entries.read_piece(value)
            self._held[writer, key.major] = _Held(record.offset, len(value), piece)
            self._expected[writer] += 1
            self._size += len(value)

    def _tear(self, offset: int) -> None:
        """Either Kafka has lost records, or another leader has merged them and fenced this one."""
        if not self._torn:
            log.error("changes are missing from the sums topic", near_offset=offset)
        self._torn = True
