"""All of one task's sums: the stored panes, and the views of them that are kept in memory."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from monitor.arrays import Floats, Ints, Mask
from monitor.join.catalog import Catalog
from monitor.state.entries import Shelf
from monitor.stats.sums import Sums
from monitor.sums.activity import Activity
from monitor.sums.fold import NO_RECORDS, Folder
from monitor.sums.panes import PaneStore
from monitor.sums.panes import Pause as Pause
from monitor.sums.roster import Roster
from monitor.sums.routing import Routed
from monitor.sums.sparse import NO_SUMS, SparseSums, renumbered_ranges
from monitor.sums.timeline import COLUMNS, PaneCounts, Timeline
from monitor.sums.unsettled import UnsettledTraffic
from monitor.sums.window import Window

_Step = TypeVar("_Step")


class Book:
    def __init__(self, shelf: Shelf, catalog: Catalog, pane: int, negative: bool) -> None:
        self.catalog = catalog
        self.pane = pane
        self._folder = Folder(catalog, negative)
        self.panes = PaneStore(shelf, pane, self._folder)
        self.windows: dict[Hashable, Window] = {}
        self.roster = Roster(np.zeros(len(catalog.series), bool))
        """The series that the views have rows for. Of those already stored, none until `hold`."""
        self.before_moving: Callable[[], None] = lambda: None
        """Called before the windows' tables may be replaced."""
        self._shelf = shelf
        self._unsettled = UnsettledTraffic()
        self.read_counts()

    def read_counts(self) -> None:
        self.activity = Activity(self._shelf)
        self.counts = PaneCounts(self._shelf, "timeline", self.pane, COLUMNS)
        self._label_counts: dict[str, PaneCounts] = {}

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
        shrinks = self._folder.shrinks(records)
        change = self._folder.fold(records, sums, traffic_only=not (shrinks or self.holders(start)))
        chunk = (NO_RECORDS, change) if shrinks else (records, sums)
        predicting = self.revise(start, change, lambda: self.panes.add(start, *chunk))
        self.activity.saw_pane(predicting, start, start + self.pane)

    def holders(self, start: int) -> list[Window]:
        """The other views need only a pane's traffic."""
        return [window for window in self.windows.values() if window.holds(start)]

    def revise(self, start: int, change: SparseSums, store: Callable[[], None]) -> Ints:
        """Show a change that `store` makes on disk. Returns the series that gain predictions."""
        series, traffic = change.traffic()
        unsettled, roster = start >= self._unsettled.since, self.roster
        if unsettled and not (roster.complete or roster.held[series].all()):
            self.hold(roster.held | np.isin(np.arange(len(roster.held)), series), lambda: None)
        store()
        if holders := self.holders(start):
            change = self.roster.by_row(change)
        for window in holders:
            window.add(change, {start: change.ranges})
        if unsettled:
            self._add_unsettled(start, series, traffic)
        return series[traffic[:, 0] > 0]

    def grow(self) -> None:
        """Give a row to each series that is new."""
        count = len(self.catalog.series)
        self.activity.grow(count)
        if new := count - len(self.roster.held):
            self.before_moving()
            self.roster = Roster(np.append(self.roster.held, np.ones(new, bool)))
        for window in self.windows.values():
            window.grow(len(self.roster))

    def hold(self, wanted: Mask, pause: Pause) -> None:
        """Keep rows for these series and no others, which must have nothing in unsettled panes.

        The panes on disk are always complete, so a series that wakes is added up from them again.
        """
        self.grow()
        old = self.roster
        if np.array_equal(wanted, old.held):
            return
        self.before_moving()
        self.roster = new = Roster(wanted)
        self._folder.dormant = len(wanted) - len(new)
        places = new.rows[old.series]
        self._unsettled.rearrange(places, len(new))
        for window in self.windows.values():
            window.rearrange(places, len(new))
        if (waking := wanted & ~old.held).any():
            held = [(window, window.panes.tolist()) for window in self.windows.values()]
            for holders, starts in _by_windows(held):
                sums, ranges = self._total(starts, waking, pause)
                for window in holders:
                    window.add(sums.of_series_only(), ranges)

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
        moving = {
            window: panes
            for window, panes in wanted.items()
            if not np.array_equal(panes, window.panes)
        }
        moves = [
            ((window, enters), _without(*pair))
            for window, panes in moving.items()
            for enters, pair in ((False, (window.panes, panes)), (True, (panes, window.panes)))
        ]
        for steps, starts in _by_windows(moves):
            if len(starts) > 1:
                sums, ranges = self._total(starts, self.roster.held, pause)
            else:
                sums = self.roster.by_row(self.panes.load(starts[0]))
                ranges = {starts[0]: sums.ranges}
                pause()
            for window, enters in steps:
                if enters:
                    window.add(sums, ranges)
                else:
                    window.leave(sums, starts)
        for window, panes in moving.items():
            window.settle_on(panes)

    def sums_of(self, start: int | None) -> Sums:
        """One pane's sums, or empty ones, for the roster's series."""
        return (NO_SUMS if start is None else self.panes.load(start)).of(self.roster.series)

    def roll_up(self, first: int, last: int) -> None:
        self.panes.roll_up(first, last)
        for window in self.windows.values():
            window.merge_panes(first, last)

    def unsettled(self, since: int, pause: Pause) -> tuple[Ints, Floats]:
        """The panes from `since` on, and for each the predictions, Σp and positives by row."""
        starts, _ = self.panes.bounds()
        starts = starts[starts >= since]
        for start in starts[starts < self._unsettled.since].tolist():
            self._add_unsettled(start, *self.panes.traffic(start))
            pause()
        self._unsettled.forget(since)
        self._unsettled.since = since
        return starts, self._unsettled.table(starts, len(self.roster))

    def forget_settled(self, before: int) -> None:
        self._unsettled.forget(before)

    def _add_unsettled(self, start: int, series: Ints, traffic: Floats) -> None:
        self._unsettled.add(start, self.roster.rows[series], traffic, len(self.roster))

    def _total(
        self, starts: list[int], wanted: Mask, pause: Pause
    ) -> tuple[SparseSums, dict[int, Floats]]:
        """The panes' sum and the ranges of each, by row."""
        sums, ranges = self.panes.total(starts, wanted, pause)
        if not self.roster.complete:
            ranges = [renumbered_ranges(own, self.roster.rows) for own in ranges]
        return self.roster.by_row(sums), dict(zip(starts, ranges, strict=True))


def _by_windows(
    listed: Sequence[tuple[_Step, list[int]]],
) -> list[tuple[tuple[_Step, ...], list[int]]]:
    """Group the panes that are listed for the same windows, to be added up once for them all."""
    steps: dict[int, list[_Step]] = defaultdict(list)
    for step, starts in listed:
        for start in starts:
            steps[start].append(step)
    groups: dict[tuple[_Step, ...], list[int]] = defaultdict(list)
    for start in sorted(steps):
        groups[tuple(steps[start])].append(start)
    return list(groups.items())


def _without(panes: Ints, others: Ints) -> list[int]:
    """Both must be sorted."""
    places = np.searchsorted(others, panes)
    shared = places < len(others)
    shared[shared] = others[places[shared]] == panes[shared]
    starts: list[int] = panes[~shared].tolist()
    return starts
