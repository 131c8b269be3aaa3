"""Gather a task's deliveries into a batch, join it, and give each event its one outcome."""

from dataclasses import replace

import numpy as np

from monitor.arrays import Bytes, Ints
from monitor.config.task import Task
from monitor.engine.progress import KIND, Progress
from monitor.engine.settings import Settings
from monitor.events import Delivery, Events, Stream
from monitor.factorize import factorize
from monitor.join import rows
from monitor.join.catalog import REFUSED, Catalog
from monitor.join.resolve import ACCEPTED, CROWDED, DUPLICATE, EXPIRED, NO_FRONTIER, Rule
from monitor.join.store import JoinStore
from monitor.sources.future import refuse_future
from monitor.state.directory import State
from monitor.state.entries import Shelf
from monitor.sums.book import Book
from monitor.sums.routing import route

TOO_MANY_SERIES, CROWDED_ID = "too_many_series", "crowded_id"
_OUTCOMES = {ACCEPTED: "accepted", DUPLICATE: "duplicate", EXPIRED: "expired"}


def admit(
    delivery: Delivery, progress: Progress, catalog: Catalog, series_limit: int, now: int
) -> tuple[Events, Ints | None]:
    """The events that go on to the join, and each prediction's cell. The rest are counted."""
    decoded, stream = refuse_future(delivery.decoded, now), delivery.source.stream
    count_unusable(replace(delivery, decoded=decoded), progress)
    events, cells = decoded.events, None
    if stream == "predictions" and len(events):
        cells, overflow = catalog.cells_of(events, series_limit)
        if overflow:
            progress.series_overflow += overflow
            refused = cells == REFUSED
            progress.reject(delivery, TOO_MANY_SERIES, events.offsets[refused])
            events, cells = events.select(~refused), cells[~refused]
    return events, cells


def count_unusable(delivery: Delivery, progress: Progress) -> None:
    progress.count(delivery.source.stream, "skipped", delivery.decoded.skipped.total())
    for reason, offsets in delivery.decoded.rejected.items():
        progress.reject(delivery, reason, offsets)


def rule_of(settings: Settings, catalog: Catalog, frontier: int | None) -> Rule:
    return Rule(
        settings.horizon,
        NO_FRONTIER if frontier is None else frontier,
        settings.negative,
        catalog.members[:, 0].copy(),
        catalog.ranks,
    )


def count_outcomes(progress: Progress, stream: Stream, outcomes: Bytes) -> None:
    """All but `CROWDED`, which is a reject."""
    for code, outcome in _OUTCOMES.items():
        progress.count(stream, outcome, int(np.count_nonzero(outcomes == code)))


class Intake:
    def __init__(self, state: State, shelf: Shelf, settings: Settings, book: Book) -> None:
        self.store = JoinStore(state, shelf)
        self.progress = shelf.load(KIND, Progress) or Progress()
        self.buffered = 0
        self._shelf, self._settings, self._book = shelf, settings, book
        self._batch: list[tuple[Delivery, Events, Ints | None, int]] = []

    def hold(self, events: int, sums_bytes: int) -> None:
        """Keep so much in memory and out of commits, for a state that need not survive a crash."""
        self.store.hold_recent(events)
        self._book.panes.hold_bytes = sums_bytes

    def save_held(self, *, events: bool) -> None:
        """Write the sums that are held, and the events if they are still wanted."""
        self._book.panes.save_held()
        if events:
            self.store.save_recent()

    def take(self, delivery: Delivery, series_limit: int, now: int) -> None:
        events, cells = admit(delivery, self.progress, self._book.catalog, series_limit, now)
        self._batch.append((delivery, events, cells, now))
        self.buffered += len(events)

    def flush(self, task: Task, frontier: int | None) -> None:
        """Join the batch and write what follows from it, for the next commit."""
        if not self._batch:
            return
        outcomes = self._join(frontier) if self.buffered else np.empty(0, np.uint8)
        topics = {(stream, source.name) for stream, source in task.sources if source.topic}
        first = 0
        for delivery, events, _, now in self._batch:
            key, own = delivery.source, outcomes[first : first + len(events)]
            first += len(events)
            count_outcomes(self.progress, key.stream, own)
            times = events.times
            if own.any():
                self.progress.reject(delivery, CROWDED_ID, events.offsets[own == CROWDED])
                times = times[own <= DUPLICATE]
            self.progress.advance(delivery, times, (key.stream, key.name) in topics, now)
            if key.stream == "labels" and len(task.labels) > 1:
                self._count_labels(key.name, events.times[own == ACCEPTED])
        self._batch, self.buffered = [], 0
        self._book.catalog.save()
        self._shelf.save(KIND, self.progress)

    def _join(self, frontier: int | None) -> np.ndarray:
        batch, first = np.empty((self.buffered, rows.WORDS), np.int64), 0
        for _, events, cells, _ in self._batch:
            rows.pack(events, cells, batch, first)
            first += len(events)
        settings, catalog = self._settings, self._book.catalog
        resolved = self.store.join(batch, rule_of(settings, catalog, frontier))
        routed = route(resolved.changes, settings.pane, catalog)
        self._book.record(routed)
        self.progress.note_join(routed.conflicts, routed.shortest_delay)
        return resolved.outcomes

    def _count_labels(self, source: str, times: Ints) -> None:
        pane = self._settings.pane
        codes, panes = factorize(times // pane)
        self._book.label_counts(source).add(panes * pane, np.bincount(codes)[:, None])
