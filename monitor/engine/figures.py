"""Every statistic of a window, from a copy of its sums, a block of series at a time."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from monitor.arrays import Floats
from monitor.engine.snapshot import Figures
from monitor.stats.bins import Bins, Thresholds
from monitor.stats.options import Options
from monitor.stats.statistics import Statistics
from monitor.sums.sparse import SparseSums

_BLOCK = 128
"""Series. So few take hundredths of a second, and their working arrays a few MiB."""

Result = TypeVar("Result")
Sliced = Generator[None, None, Result]
"""Long work that yields after each slice, so that its caller can read events in between."""


def finished(work: Sliced[Result]) -> Result:
    while True:
        try:
            next(work)
        except StopIteration as end:
            result: Result = end.value
            return result


@dataclass(frozen=True, slots=True)
class WindowCopy:
    """What a window's statistics rest on, which later events do not change."""

    sums: SparseSums
    preceding: SparseSums | None
    """The keys of both are ascending."""
    least_inflation: Floats
    """One element per series."""
    unseen: float

    def figures(self, options: Options) -> Sliced[Figures]:
        count, values, bins, thresholds = len(self.least_inflation), [], [], []
        for first in range(0, max(count, 1), _BLOCK):
            block = range(first, min(first + _BLOCK, count))
            statistics = Statistics(
                self.sums.stretch(block),
                options,
                preceding=self.preceding.stretch(block) if self.preceding else None,
                least_inflation=self.least_inflation[first : block.stop],
                unseen=self.unseen,
            )
            values.append({name: np.array(column) for name, column in statistics.items()})
            bins.append(statistics.bins)
            thresholds.append(statistics.thresholds)
            yield
        columns = {name: np.concatenate([part[name] for part in values]) for name in values[0]}
        return Figures(columns, Bins.stacked(bins), Thresholds.stacked(thresholds))
