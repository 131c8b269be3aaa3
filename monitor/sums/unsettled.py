"""The traffic of each pane that has not settled: predictions, Σp and positives per series."""

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.jit import kernel
from monitor.times import NEVER

_NO_TOTALS = np.zeros((0, 3))


class UnsettledTraffic:
    """Series are known by their rows in the roster."""

    def __init__(self) -> None:
        self.since = -NEVER
        """It has every pane from here on."""
        self._totals: dict[int, Floats] = {}

    def add(self, start: int, rows: Ints, traffic: Floats, count: int) -> None:
        """A row of -1 is left out."""
        totals = self._totals.get(start, _NO_TOTALS)
        if missing := count - len(totals):
            totals = np.concatenate([totals, np.zeros((missing, 3))])
        _add_traffic(totals, rows, traffic)
        self._totals[start] = totals

    def forget(self, before: int) -> None:
        if before > self.since:
            self._totals = {start: one for start, one in self._totals.items() if start >= before}
            self.since = before

    def rearrange(self, places: Ints, count: int) -> None:
        for start, totals in self._totals.items():
            own, moved = places[: len(totals)], np.zeros((count, 3))
            moved[own[own >= 0]] = totals[own >= 0]
            self._totals[start] = moved

    def table(self, starts: Ints, count: int) -> Floats:
        """Shape (panes, count, 3)."""
        table = np.zeros((len(starts), count, 3))
        for row, start in enumerate(starts.tolist()):
            table[row, : len(self._totals[start])] = self._totals[start]
        return table


@kernel
def _add_traffic(totals: Floats, rows: Ints, traffic: Floats) -> None:
    for index in range(len(rows)):
        if rows[index] >= 0:
            totals[rows[index], 0] += traffic[index, 0]
            totals[rows[index], 1] += traffic[index, 1]
            totals[rows[index], 2] += traffic[index, 3]
