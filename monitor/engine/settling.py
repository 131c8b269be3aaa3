"""What is done once for each pane as it settles: a point of the trend, and a step of the CUSUMs.

After an outage or a first load that can be thousands of panes. Each function therefore yields the
end of every pane that it has dealt with, so that its caller can read events in between.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monitor.arrays import Ints
from monitor.config.task import ALL, Task
from monitor.engine import trend
from monitor.engine.coverage import Coverage
from monitor.engine.windows import Windows
from monitor.state.entries import Shelf
from monitor.stats.drift import Drift
from monitor.stats.statistics import Statistics
from monitor.sums.book import Book, Pause
from monitor.times import NEVER, WEEK


@dataclass(frozen=True, slots=True)
class Settled:
    """The panes that count, up to `end`."""

    task: Task
    book: Book
    windows: Windows
    counted: Ints
    end: int
    pause: Pause

    def record_trend(self, shelf: Shelf, since: int) -> Iterator[int]:
        shortest, pane = self.windows.shortest, self.book.pane
        for until in self._ends_after(max(since, self.end - trend.RECENT_POINTS * pane)):
            self.windows.slide(self.counted, until, self.pause, shortest)
            sums = self.windows[shortest].table.sums()
            trend.record(shelf, Statistics(sums, self.task), self.book.roster.series, until, pane)
            yield until

    def follow_drift(
        self, drift: Drift, since: int, coverage: Coverage, unseen: float
    ) -> Iterator[int]:
        windows, ends = self.windows, self._ends_after(since)
        # Later panes may only seem empty, their predictions being behind the labels. So they are
        # not passed, and are taken as empty only once that makes a difference.
        newest = int(self.counted[-1]) + self.book.pane if len(self.counted) else NEVER
        ends = [until for until in ends if not newest < until < newest + WEEK]
        # The week serves only for φ, which is 1 without clusters, and is costly to move far.
        weekly = [windows.week] if ends and self._clustered() else []
        for until in ends:
            start = until - self.book.pane
            if coverage.excluded(np.array([start]), np.array([until]))[0]:
                # Taken as empty, a long gap would reset the CUSUMs and so resolve a real alert.
                continue
            windows.slide(self.counted, until, self.pause, windows.basis, *weekly)
            basis, series = windows[windows.basis], self.book.roster.series
            pane = self.book.sums_of(start if start in basis.panes[-1:] else None)
            inflation = np.ones(len(series))
            if weekly:
                inflation = Statistics(windows[windows.week].table.sums()).inflation
            drift.take(pane, basis.table.sums(), inflation, unseen, until, series)
            del pane  # It is as large as a window.
            yield min(until, newest)

    def _clustered(self) -> bool:
        if any(source.fields.cluster for source in self.task.predictions):
            return True
        everything = self.windows[self.windows.named[ALL]]
        return bool(everything.table.sums().groups[:, :, 0].any())

    def _ends_after(self, cursor: int) -> list[int]:
        """The ends of the panes with rows that have settled since, and that of the newest."""
        ends = self.counted[self.counted >= cursor] + self.book.pane
        return sorted({*ends.tolist(), self.end}) if self.end > cursor else []
