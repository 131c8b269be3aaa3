"""All of one task's sums: the stored panes, and the views of them that are kept in memory."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.jit import kernel
from monitor.join.catalog import Catalog
from monitor.state.entries import Shelf
from monitor.stats.sums import Sums
from monitor.sums.activity import Activity
from monitor.sums.fold import NO_RECORDS, Folder
from monitor.sums.panes import PaneStore
from monitor.sums.routing import Routed
from monitor.sums.sparse import NO_SUMS, SparseSums
from monitor.sums.timeline import COLUMNS, PaneCounts, Timeline
from monitor.sums.window import Window
from monitor.times import NEVER

Pause = Callable[[], None]
"""Called between the steps of long work, to show that it has not hung."""


class Book:
    def __init__(self, shelf: Shelf, catalog: Catalog, pane: int, negative: bool) -> None:
        self.catalog = catalog
        self.pane = pane
        self._folder = Folder(catalog, negative)
        self.panes = PaneStore(shelf, pane, self._folder)
        self.activity = Activity(shelf)
        self.counts = PaneCounts(shelf, "timeline", pane, COLUMNS)
        self.windows: dict[Hashable, Window] = {}
        self._shelf = shelf
        self._label_counts: dict[str, PaneCounts] = {}
        self._unsettled: dict[int, Floats] = {}
        self._unsettled_since = -NEVER

    def record(self, routed: Routed) -> None:
        """Take in a batch of the join's changes."""
        self.counts.add(routed.starts, routed.counts)
        starts, bounds = routed.starts.tolist(), routed.bounds.tolist()
        for index in np.argsort(routed.starts).tolist():
            if bounds[index] < bounds[index + 1]:
                self.add(starts[index], routed.records[bounds[index] : bounds[index + 1]])
        self.activity.saw_times(*routed.series_times(self.catalog))
        self.activity.save()

    def add(self, start: int, records: Ints, sums: SparseSums = NO_SUMS) -> None:
        """Change one pane, and every view that holds it."""
        self.grow()
        holders = [window for window in self.windows.values() if window.holds(start)]
        shrinks = self._folder.shrinks(records)
        change = self._folder.fold(records, sums, traffic_only=not (holders or shrinks))
        self.panes.add(start, *((NO_RECORDS, change) if shrinks else (records, sums)))
        for window in holders:
            window.add(start, change)
        series, traffic = change.traffic()
        if traffic[:, 0].any():
            self.activity.saw_pane(series[traffic[:, 0] > 0], start, start + self.pane)
        if start >= self._unsettled_since:
            self._add_unsettled(start, series, traffic)

    def grow(self) -> None:
        count = len(self.catalog.series)
        self.activity.grow(count)
        for window in self.windows.values():
            window.grow(count)

    def label_counts(self, source: str) -> PaneCounts:
        """One source's accepted labels, by their own time."""
        if source not in self._label_counts:
            self._label_counts[source] = PaneCounts(self._shelf, f"labels {source}", self.pane, 1)
        return self._label_counts[source]

    def timeline(self) -> Timeline:
        return Timeline(*self.counts.columns())

    def slide(self, wanted: Mapping[Window, Ints], pause: Pause) -> None:
        """Make each window hold the given panes, reading each pane at most once."""
        self.grow()
        steps: dict[int, list[Callable[[int, SparseSums], None]]] = defaultdict(list)
        moving = {
            window: panes
            for window, panes in wanted.items()
            if not np.array_equal(panes, window.panes)
        }
        for window, panes in moving.items():
            for start in _without(window.panes, panes):
                steps[start].append(window.leave)
            for start in _without(panes, window.panes):
                steps[start].append(window.add)
        for start in sorted(steps):
            sums = self.panes.load(start)
            for step in steps[start]:
                step(start, sums)
            pause()
        for window, panes in moving.items():
            window.settle_on(panes)

    def sums_of(self, start: int | None, series: Ints) -> Sums:
        """One pane's sums, or empty ones."""
        return (NO_SUMS if start is None else self.panes.load(start)).of(series)

    def roll_up(self, first: int, last: int) -> None:
        self.panes.roll_up(first, last)
        for window in self.windows.values():
            window.merge_panes(first, last)

    def unsettled(self, since: int, pause: Pause) -> tuple[Ints, Floats]:
        """The panes from `since` on, and for each the predictions, Σp and positives by series."""
        starts, _ = self.panes.bounds()
        starts = starts[starts >= since]
        for start in starts[starts < self._unsettled_since].tolist():
            self._add_unsettled(start, *self.panes.traffic(start))
            pause()
        self.forget_settled(since)
        self._unsettled_since = since
        totals = np.zeros((len(starts), len(self.catalog.series), 3))
        for row, start in enumerate(starts.tolist()):
            totals[row, : len(self._unsettled[start])] = self._unsettled[start]
        return starts, totals

    def forget_settled(self, before: int) -> None:
        if before > self._unsettled_since:
            kept = self._unsettled.items()
            self._unsettled = {start: totals for start, totals in kept if start >= before}
            self._unsettled_since = before

    def _add_unsettled(self, start: int, series: Ints, traffic: Floats) -> None:
        totals = self._unsettled.get(start, np.zeros((0, 3)))
        if missing := len(self.catalog.series) - len(totals):
            totals = np.concatenate([totals, np.zeros((missing, 3))])
        _add_traffic(totals, series, traffic)
        self._unsettled[start] = totals


@kernel
def _add_traffic(totals: Floats, series: Ints, traffic: Floats) -> None:
    for index in range(len(series)):
        totals[series[index], 0] += traffic[index, 0]
        totals[series[index], 1] += traffic[index, 1]
        totals[series[index], 2] += traffic[index, 3]


def _without(panes: Ints, others: Ints) -> list[int]:
    """Both must be sorted."""
    places = np.searchsorted(others, panes)
    shared = places < len(others)
    shared[shared] = others[places[shared]] == panes[shared]
    starts: list[int] = panes[~shared].tolist()
    return starts
