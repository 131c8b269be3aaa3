"""How far one source has read each partition, and what it has missed."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import structlog

from monitor.decode.decoder import Decoder, Unavailable
from monitor.events import Delivery, SourceKey
from monitor.sources.kafka.batches import Chunk
from monitor.sources.kafka.survey import Extent, Topic

RETRY_SECONDS = 5.0
log = structlog.get_logger()

Share = Callable[[SourceKey, int], bool]
"""Whether to read a source's partition."""


class Step(NamedTuple):
    """A partition's new position, which holds once the delivery (if any) has been polled."""

    source: SourceKey
    partition: str
    position: dict[str, Any] | None
    delivery: Delivery | None = None


@dataclass(slots=True)
class Cursor:
    offset: int
    topic_id: str | None
    truncated: bool = False
    """No event has been read yet, and the partition's earlier records are gone."""
    epoch: int = -1
    """The leader epoch of the last batch read, by which a broker tells whether it still has it."""
    lost: int | None = None
    """A gap, to be reported with the next records."""
    starting: bool = False
    """The source's first read is under way, so what is deleted now is history, not a gap."""
    moved_at: float = 0.0
    diverged_at: int | None = None
    """The offset from which a new leader's log differs from what was read."""
    retry_at: float = 0.0
    problem: str = ""

    def position(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("offset", "topic_id", "truncated", "epoch")}

    def block(self, problem: str) -> None:
        self.problem, self.retry_at = problem, time.monotonic() + RETRY_SECONDS


class SourceCursors:
    def __init__(
        self, key: SourceKey, decoder: Decoder, saved: dict[str, Any], share: Share | None = None
    ) -> None:
        self.key = key
        self._share = share
        self.cursors = {int(number): Cursor(**position) for number, position in saved.items()}
        self._decoder = decoder
        self.reads_documents = decoder.reads_documents
        self._first_partitions: int | None = 0 if saved and not share else None

    def extents(self, topic: Topic) -> dict[int, Extent]:
        """Of the partitions that are this reader's."""
        share, extents = self._share, topic.extents.items()
        return {number: each for number, each in extents if not share or share(self.key, number)}

    def recreated(self, topic: Topic) -> bool:
        known = {cursor.topic_id for cursor in self.cursors.values()} - {None, topic.id}
        return bool(topic.id and known)

    def adopt(self, topic: Topic, surveyed_at: float) -> Iterator[Step]:
        """Follow new partitions, and move each cursor that has fallen off its log."""
        if topic.partitions and self._first_partitions is None:
            self._first_partitions = topic.partitions
        if self.recreated(topic):
            for number in [number for number in self.cursors if number >= topic.partitions]:
                del self.cursors[number]
                yield Step(self.key, str(number), None)
        for number, extent in self.extents(topic).items():
            if number not in self.cursors:
                first = number < (self._first_partitions or 0)
                self.cursors[number] = cursor = (
                    Cursor(
                        extent.start, topic.id, extent.start > 0, starting=extent.start < extent.end
                    )
                    if first
                    else Cursor(0, topic.id)
                )
                yield Step(self.key, str(number), cursor.position())
            cursor = self.cursors[number]
            self._keep_on_log(cursor, topic.id, extent, surveyed_at)
            if cursor.lost is not None and cursor.offset >= extent.end:
                yield from self.read(number, Chunk.empty(cursor.offset, cursor.offset))

    def _keep_on_log(
        self, cursor: Cursor, topic_id: str | None, extent: Extent, surveyed_at: float
    ) -> None:
        recreated = bool(topic_id and cursor.topic_id and topic_id != cursor.topic_id)
        # A cursor may pass an end that was measured before it moved.
        still = cursor.moved_at < surveyed_at
        if recreated or (still and (cursor.offset > extent.end or cursor.diverged_at is not None)):
            resume = 0 if recreated else cursor.diverged_at or 0
            cursor.offset, cursor.lost = max(resume, extent.start), cursor.lost or 0
            cursor.diverged_at, cursor.retry_at, cursor.problem = None, 0.0, ""
            cursor.epoch = -1
        elif cursor.offset < extent.start:
            if cursor.starting:
                cursor.truncated = True
            else:
                cursor.lost = (cursor.lost or 0) + extent.start - cursor.offset
            cursor.offset, cursor.retry_at, cursor.problem = extent.start, 0.0, ""
            cursor.epoch = -1
        elif cursor.offset >= extent.end and cursor.retry_at + RETRY_SECONDS < surveyed_at:
            # The retry met no refusal, and there is no record whose reading would show that.
            cursor.problem = ""
        cursor.topic_id = topic_id or cursor.topic_id

    def read(self, number: int, chunk: Chunk, epoch: int = -1) -> Iterator[Step]:
        """Decode what the chunk holds from this source's offset on, or block the cursor."""
        cursor = self.cursors.get(number)
        if not cursor or cursor.retry_at > time.monotonic() or cursor.offset < chunk.start:
            return
        if cursor.offset >= chunk.end and (cursor.lost is None or chunk.start < chunk.end):
            return
        records, delivery = chunk.records(cursor.offset), None
        if len(records) or cursor.lost is not None:
            try:
                decoded = self._decoder.decode(records)
            except Unavailable as error:
                cursor.block(str(error))
                return
            except Exception as error:
                # The error's own text may quote a payload.
                place = f"offset {cursor.offset} of partition {number}"
                cursor.block(f"decoding failed with {type(error).__name__} at or after {place}")
                return
            delivery = Delivery(self.key, str(number), decoded, cursor.truncated, cursor.lost)
            if cursor.lost is not None:
                count = cursor.lost or "unknown"
                log.warning(
                    "records were lost", **self.key._asdict(), partition=number, count=count
                )
            cursor.truncated = cursor.truncated and not len(decoded.events)
        cursor.offset, cursor.epoch, cursor.moved_at = chunk.end, epoch, time.monotonic()
        cursor.lost, cursor.starting, cursor.problem = None, False, ""
        yield Step(self.key, str(number), cursor.position(), delivery)
