"""The only view of panes that have not settled."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.config.alerts import PROVISIONAL
from monitor.engine.coverage import Coverage
from monitor.feed.early import early_observed_expected_ratio
from monitor.stats.ratio import ratio
from monitor.stats.sums import TRAFFIC
from monitor.sums.book import Book, Pause
from monitor.sums.sparse import Table
from monitor.times import NEVER


class Unsettled:
    """Reads nothing until asked, since only snapshots and the odd rule need it."""

    def __init__(
        self,
        book: Book,
        coverage: Coverage,
        clock: int | None,
        week: Table,
        settle_after: int,
        lengths: list[int],
        pause: Pause,
    ) -> None:
        self._book, self._coverage, self._clock = book, coverage, clock
        self._week, self._settle_after, self._pause = week, settle_after, pause
        self._lengths = lengths

    @cached_property
    def by_length(self) -> dict[int, dict[str, Floats]]:
        """For every length at once, since the table of panes is too large to keep."""
        since = self._coverage.settled_until
        starts, totals = self._book.unsettled(NEVER if since is None else since, self._pause)
        return {length: self._over(length, starts, totals) for length in self._lengths}

    def _over(self, length: int, starts: Ints, totals: Floats) -> dict[str, Floats]:
        ends = starts + self._book.pane
        clock = NEVER if self._clock is None else self._clock
        newest = max(int(ends.max(initial=NEVER)), clock)
        predictions, predicted, _ = totals[np.searchsorted(starts, newest - length) :].sum(axis=0).T
        closed = (ends <= clock) & (ends > clock - length) & ~self._coverage.excluded(starts, ends)
        settled = self._week.series_rows[:, TRAFFIC]
        early = early_observed_expected_ratio(
            totals[closed, :, 2].sum(axis=0),
            totals[closed, :, 1],
            clock - ends[closed],
            settled[:, 1],
            settled[:, 4],
            self._week.delays(),
            self._settle_after,
        )
        return dict(
            zip(PROVISIONAL, (predictions, ratio(predicted, predictions), early), strict=True)
        )


class Provisional(Mapping[str, Floats]):
    """The statistics of one window's length of the newest panes."""

    def __init__(self, unsettled: Unsettled, length: int) -> None:
        self._unsettled, self._length = unsettled, length

    def __getitem__(self, name: str) -> Floats:
        if name not in PROVISIONAL:
            raise KeyError(name)
        return self._unsettled.by_length[self._length][name]

    def __iter__(self) -> Iterator[str]:
        return iter(PROVISIONAL)

    def __len__(self) -> int:
        return len(PROVISIONAL)
