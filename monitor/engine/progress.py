"""What has become of every event that a task has read, and how far its sources have got."""

from collections import Counter

import msgspec
import numpy as np

from monitor.arrays import Ints
from monitor.engine.snapshot import Counts, Reject
from monitor.events import OUTCOMES, STREAMS, Delivery, SourceKey, Stream

KIND = "progress"
RECENT_REJECTS = 100
_RECENT_REJECTS_AT_ONCE = 10
_MOST_LOSSES = 1_000


class SourceProgress(msgspec.Struct):
    newest: int | None = None
    oldest: int | None = None
    rejects: dict[str, int] = {}
    losses: int = 0
    lost_records: int = 0
    newest_by_partition: dict[str, int] = {}
    oldest_by_truncated_partition: dict[str, int] = {}


class Progress(msgspec.Struct):
    outcomes: dict[Stream, dict[str, int]] = {}
    sources: dict[Stream, dict[str, SourceProgress]] = {}
    conflicts: int = 0
    series_overflow: int = 0
    shortest_delay: int | None = None
    losses: list[tuple[int, int]] = []
    """Stretches of label time whose records were deleted unread."""
    recent_rejects: list[Reject] = []

    def source(self, key: SourceKey) -> SourceProgress:
        return self.sources.setdefault(key.stream, {}).setdefault(key.name, SourceProgress())

    def count(self, stream: Stream, outcome: str, events: int) -> None:
        counts = self.outcomes.setdefault(stream, {})
        counts[outcome] = counts.get(outcome, 0) + events

    def reject(self, delivery: Delivery, reason: str, offsets: Ints) -> None:
        self.reject_from(delivery.source, delivery.partition, reason, offsets)

    def reject_from(self, key: SourceKey, partition: str, reason: str, offsets: Ints) -> None:
        if not len(offsets):
            return
        self.count(key.stream, "rejected", len(offsets))
        rejects = self.source(key).rejects
        rejects[reason] = rejects.get(reason, 0) + len(offsets)
        shown = offsets[-_RECENT_REJECTS_AT_ONCE:].tolist()
        new = [Reject(key, partition, offset, reason) for offset in shown]
        self.recent_rejects = (self.recent_rejects + new)[-RECENT_REJECTS:]

    def advance(self, delivery: Delivery, times: Ints, partitioned: bool, now: int) -> None:
        """Note the times of a delivery's sound events. Only topics are `partitioned`."""
        source, partition = self.source(delivery.source), delivery.partition
        if delivery.lost is not None:
            source.losses += 1
            source.lost_records += delivery.lost
            since = source.newest_by_partition.get(partition, source.oldest)
            if delivery.source.stream == "labels" and since is not None:
                until = int(times[0]) if len(times) else now
                self.losses = [*self.losses[-_MOST_LOSSES:], (min(since, until), max(since, until))]
        if not len(times):
            return
        oldest, newest = int(times.min()), int(times.max())
        source.oldest = oldest if source.oldest is None else min(source.oldest, oldest)
        source.newest = newest if source.newest is None else max(source.newest, newest)
        if partitioned:
            known = source.newest_by_partition
            known[partition] = max(known.get(partition, newest), newest)
        truncated = source.oldest_by_truncated_partition
        if delivery.truncated or partition in truncated:
            truncated[partition] = min(truncated.get(partition, oldest), oldest)

    def note_join(self, conflicts: int, shortest_delay: int | None) -> None:
        self.conflicts += conflicts
        delays = [delay for delay in (self.shortest_delay, shortest_delay) if delay is not None]
        self.shortest_delay = min(delays, default=None)

    def loss_stretches(self) -> Ints:
        return np.array(self.losses, np.int64).reshape(-1, 2)

    def counts(self, keys: list[SourceKey], never_joined_labels: int) -> Counts:
        return Counts(
            outcomes={
                (stream, outcome): Counter(self.outcomes.get(stream, {}))[outcome]
                for stream in STREAMS
                for outcome in OUTCOMES
            },
            rejects={
                (key, reason): count
                for key in keys
                for reason, count in self.source(key).rejects.items()
            },
            lost_records={key: self.source(key).lost_records for key in keys},
            conflicting_predictions=self.conflicts,
            never_joined_labels=never_joined_labels,
            series_overflow=self.series_overflow,
        )
