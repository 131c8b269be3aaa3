"""The running sums of a set of panes. Panes enter and leave, and late changes revise them."""

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.sums.sparse import FIRST_SERIES_KEY, SparseSums, Table, add_slots, widen_all


class Window:
    """`sliding` keeps each pane's extremes, to recompute the window's as panes leave. Without
    `series` only the task's own rows are summed."""

    def __init__(self, *, sliding: bool = True, series: bool = True) -> None:
        self.table = Table()
        self.panes: Ints = np.empty(0, np.int64)
        self.version = 0
        """Rises whenever the sums change."""
        self._sliding, self._series = sliding, series
        self._ranges: dict[int, Floats] = {}
        self._narrowed = False

    def grow(self, count: int) -> None:
        if self._series and count > self.table.count:
            self.table.grow(count)
            self.version += 1

    def holds(self, start: int) -> bool:
        return start in self._ranges

    def add(self, start: int, sums: SparseSums) -> None:
        """A pane that enters, or a change to one that it holds."""
        self._add(sums, 1.0)
        ranges = sums.ranges if self._sliding and self._series else _NO_RANGES
        self._ranges[start] = _merged(self._ranges[start], ranges) if self.holds(start) else ranges

    def leave(self, start: int, sums: SparseSums) -> None:
        self._add(sums, -1.0)
        ranges = self._ranges.pop(start)
        self._narrowed |= bool(
            (self.table.extremes[ranges[:, 0].astype(int)] == ranges[:, 1:]).any()
        )

    def settle_on(self, panes: Ints) -> None:
        """Record the panes that it now holds, once they have entered and left."""
        self.panes = panes
        if self._narrowed:
            self.table.forget_extremes()
            widen_all(self.table.extremes, np.concatenate([_NO_RANGES, *self._ranges.values()]))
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
            widen_all(self.table.extremes, sums.ranges)
        else:
            own = sums.keys < FIRST_SERIES_KEY
            add_slots(self.table.slots, sums.keys[own], sums.values[own], weight)


_NO_RANGES = np.empty((0, 3))


def _merged(ranges: Floats, more: Floats) -> Floats:
    """Both lists of ranges. Repeats are squeezed out once they could make up half."""
    both = np.concatenate([ranges, more])
    if not len(both) or len(both) <= 2 * (count := int(both[:, 0].max()) + 1):
        return both
    extremes = np.tile([np.inf, -np.inf], (count, 1))
    widen_all(extremes, both)
    return np.column_stack([np.arange(count), extremes])[extremes[:, 0] < np.inf]
