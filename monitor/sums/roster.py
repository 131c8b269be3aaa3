"""Which of a task's series have a row in memory. The others are dormant, and only on disk."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.arrays import Floats, Ints, Mask
from monitor.sums.sparse import SparseSums


@dataclass(frozen=True)
class Roster:
    """Rows are in the catalog's order."""

    held: Mask
    """One element per series of the catalog."""

    @cached_property
    def series(self) -> Ints:
        """Each row's series."""
        return np.flatnonzero(self.held)

    @cached_property
    def rows(self) -> Ints:
        """Each series' row, or -1."""
        return np.where(self.held, np.cumsum(self.held) - 1, -1)

    @property
    def complete(self) -> bool:
        return len(self) == len(self.held)

    def __len__(self) -> int:
        return len(self.series)

    def by_row(self, sums: SparseSums) -> SparseSums:
        return sums if self.complete else sums.renumbered(self.rows)

    def by_series(self, values: Floats) -> Floats:
        """A value per row as a value per series, NaN for those that are dormant."""
        if self.complete:
            return values
        spread = np.full(len(self.held), np.nan)
        spread[self.series] = values
        return spread
