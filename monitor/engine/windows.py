"""Which sums a task needs in memory, moved along as panes settle."""

from typing import NamedTuple

import numpy as np

from monitor.arrays import Ints
from monitor.config.task import ALL, Task
from monitor.stats.drift import BASIS_PANES
from monitor.stats.statistics import Statistics
from monitor.stats.sums import Sums
from monitor.sums.book import Book, Pause
from monitor.sums.delays import Delays
from monitor.sums.window import Window
from monitor.times import WEEK

_FOREVER = 1 << 61


class Reach(NamedTuple):
    """A window's length, and how far before the newest settled pane it ends."""

    length: int
    lag: int = 0

    @property
    def preceding(self) -> "Reach | None":
        return None if self.length == _FOREVER else Reach(self.length, self.length)

    def panes(self, counted: Ints, end: int) -> Ints:
        first, last = np.searchsorted(counted, (end - self.lag - self.length, end - self.lag))
        return counted[first:last]


class Windows:
    """Reaches that are equal share their sums: with hourly panes, the drift's basis is `1d`."""

    def __init__(self, book: Book, task: Task) -> None:
        self._book, self._task = book, task
        self.named = {name: Reach(length) for name, length in task.window_lengths.items()}
        self.shortest = next(iter(self.named.values()))
        self.named[ALL] = Reach(_FOREVER)
        self.week = Reach(-(-WEEK // book.pane) * book.pane)
        self.basis = Reach(BASIS_PANES * book.pane)
        preceding = [reach.preceding for reach in self.named.values() if reach.preceding]
        self._reaches = {self.week, self.basis, *self.named.values(), *preceding}
        held = book.windows
        book.windows = {
            reach: held.get(reach) or Window(narrows=reach.length != _FOREVER and not reach.lag)
            for reach in self._reaches
        }
        book.windows["delays"] = held.get("delays") or Window(series=False)
        self._statistics: dict[Reach, tuple[object, Statistics]] = {}
        book.before_moving = self._let_go

    def __getitem__(self, reach: Reach) -> Window:
        return self._book.windows[reach]

    @property
    def depth(self) -> int:
        """How far back from the newest settled pane single panes are still needed."""
        return max(reach.length + reach.lag for reach in self._reaches if reach.length != _FOREVER)

    def slide(self, counted: Ints, end: int, pause: Pause, *reaches: Reach) -> None:
        """Move the given reaches, or all of them."""
        wanted = {self[reach]: reach.panes(counted, end) for reach in reaches or self._reaches}
        self._book.slide(wanted, pause)

    def delays(self, panes: Ints, counted: Ints, end: int | None, pause: Pause) -> Delays:
        """After a start the other windows are empty too, and are filled from the same reading."""
        window = self._book.windows["delays"]
        wanted = {window: panes}
        if end is not None and not len(self[self.named[ALL]].panes):
            wanted |= {self[reach]: reach.panes(counted, end) for reach in self._reaches}
        self._book.slide(wanted, pause)
        return window.table.delays()

    def statistics(self, reach: Reach, unseen: float) -> Statistics:
        """By row of the roster. Valid until the sums next change, and reused until then."""
        window = self[reach]
        before = self._book.windows.get(reach.preceding)
        key = (window.version, before and before.version, self[self.week].version, unseen)
        if reach not in self._statistics or self._statistics[reach][0] != key:
            least = None if reach == self.week else self.statistics(self.week, unseen).inflation
            statistics = Statistics(
                window.table.sums(),
                self._task,
                preceding=before.table.sums() if before else None,
                least_inflation=least,
                unseen=unseen,
            )
            self._statistics[reach] = key, statistics
        return self._statistics[reach][1]

    def _let_go(self) -> None:
        """The last evaluation's statistics would keep every old table alive beside the new."""
        for _, statistics in self._statistics.values():
            statistics.sums, statistics.preceding = Sums.empty(0), None
        self._statistics.clear()
