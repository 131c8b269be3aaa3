"""Series that have stopped predicting: retired from the rules, and then dormant on disk."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from monitor.alerts.evidence import SeriesStatistics, WindowEvidence
from monitor.arrays import Floats, Mask
from monitor.config.task import Task
from monitor.sums.book import Book
from monitor.sums.roster import Roster
from monitor.times import NEVER


def retired(book: Book, task: Task) -> Mask:
    book.grow()
    newest = book.activity.newest
    patience = max(task.window_lengths.values()) + task.settle_after
    return (newest > NEVER) & (newest < int(newest.max(initial=NEVER)) - patience)


def dormant(book: Book, task: Task, dealt_with: int) -> Mask:
    """Retired, and with no rows in any window but `all` that ends at `dealt_with` or later."""
    gone = retired(book, task)
    return gone & (book.activity.newest < dealt_with - max(task.window_lengths.values()))


def by_series(window: WindowEvidence, roster: Roster) -> WindowEvidence:
    """Evidence that has an element per row, as the rules know it: with one per series."""
    if roster.complete:
        return window
    return replace(
        window,
        statistics=_SpreadStatistics(window.statistics, roster),
        provisional=_Spread(window.provisional, roster),
    )


class _Spread(Mapping[str, Floats]):
    def __init__(self, values: Mapping[str, Floats], roster: Roster) -> None:
        self._values, self._roster = values, roster

    def __getitem__(self, name: str) -> Floats:
        return self._roster.by_series(self._values[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


class _SpreadStatistics:
    def __init__(self, statistics: SeriesStatistics, roster: Roster) -> None:
        self._statistics, self._roster = statistics, roster

    @property
    def inflation(self) -> Floats:
        return self._roster.by_series(self._statistics.inflation)

    def __getitem__(self, name: str) -> Floats:
        return self._roster.by_series(self._statistics[name])

    def fine_bins(self, series: int) -> Floats:
        return self._statistics.fine_bins(int(self._roster.rows[series]))
