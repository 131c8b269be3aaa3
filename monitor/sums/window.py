"""The running sums of a set of panes. Panes enter and leave, and late changes revise them."""

from collections.abc import Iterable, Mapping

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.sums.sparse import (
    FIRST_SERIES_KEY,
    NO_SUMS,
    SparseSums,
    Table,
    add_slots,
    renumbered_ranges,
    widen_all,
    widest,
)


class Window:
    """`narrows` keeps each pane's extremes, to recompute the window's as panes leave. Without
    `series` only the task's own rows are summed. Series are known by their rows in the roster."""

    def __init__(self, *, narrows: bool = False, series: bool = True) -> None:
        self.table = Table()
        self.panes: Ints = np.empty(0, np.int64)
        self.version = 0
        """Rises whenever the sums change."""
        self._narrows, self._series = narrows, series
        self._ranges: dict[int, Floats] = {}
        self._narrowed = False

    def grow(self, count: int) -> None:
        if self._series and count > self.table.count:
            self.table.grow(count)
            self.version += 1

    def rearrange(self, places: Ints, count: int) -> None:
        """Move each row to its place among `count` rows, or drop it if that is -1."""
        if self._series:
            self.table.rearrange(places, count)
            self.version += 1
        if self._narrows:
            for start, ranges in self._ranges.items():
                self._ranges[start] = renumbered_ranges(ranges, places)

    def holds(self, start: int) -> bool:
        return start in self._ranges

    def add(self, sums: SparseSums, ranges: Mapping[int, Floats]) -> None:
        """The total of panes that enter, or of changes to some that it holds, and the ranges of
        each by its start."""
        self._add(sums, 1.0)
        for start, own in ranges.items():
            if not self._narrows:
                self._ranges[start] = NO_SUMS.ranges
            else:
                self._ranges[start] = (
                    _merged(self._ranges[start], own) if self.holds(start) else own
                )

    def leave(self, sums: SparseSums, starts: Iterable[int]) -> None:
        self._add(sums, -1.0)
        for ranges in map(self._ranges.pop, starts):
            self._narrowed |= bool(
                (self.table.extremes[ranges[:, 0].astype(int)] == ranges[:, 1:]).any()
            )

    def settle_on(self, panes: Ints) -> None:
        """Record the panes that it now holds, once they have entered and left."""
        self.panes = panes
        if self._narrowed:
            self.table.forget_extremes()
            for ranges in self._ranges.values():
                widen_all(self.table.extremes, ranges)
            self._narrowed = False

    def merge_panes(self, first: int, last: int) -> None:
        """Panes that were all in or all out are now one span, known by the first's start."""
        gone = (self.panes > first) & (self.panes <= last)
        for start in self.panes[gone].tolist():
            self._ranges[first] = _merged(self._ranges[first], self._ranges.pop(start))
        self.panes = self.panes[~gone]

    def _add(self, sums: SparseSums, weight: float) -> None:
        self.version += 1
        if self._series:
            add_slots(self.table.slots, sums.keys, sums.values, weight)
            if weight > 0:
                widen_all(self.table.extremes, sums.ranges)
        else:
            own = sums.keys < FIRST_SERIES_KEY
            add_slots(self.table.slots, sums.keys[own], sums.values[own], weight)


def _merged(ranges: Floats, more: Floats) -> Floats:
    """Both lists of ranges. Repeats are squeezed out once they could make up half."""
    both = np.concatenate([ranges, more])
    return widest([both]) if len(both) > 2 * (both[:, 0].max(initial=0) + 1) else both
