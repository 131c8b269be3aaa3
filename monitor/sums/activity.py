"""When each series last predicted, and how long it is known to pause."""

import numpy as np

from monitor.arrays import Ints
from monitor.state.entries import Shelf
from monitor.times import NEVER

KIND = "activity"
_NEWEST, _LAST_PANE_END, _LONGEST, _SECOND_LONGEST = range(4)


class Activity:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._rows = np.frombuffer(shelf.read(KIND) or b"", np.int64).reshape(-1, 4).copy()

    @property
    def newest(self) -> Ints:
        return self._rows[:, _NEWEST].copy()

    @property
    def usual_silence(self) -> Ints:
        """The longest pause that was seen twice."""
        return self._rows[:, _SECOND_LONGEST].copy()

    def grow(self, count: int) -> None:
        if count > len(self._rows):
            fresh = np.tile([NEVER, NEVER, 0, 0], (count - len(self._rows), 1))
            self._rows = np.concatenate([self._rows, fresh])

    def saw_times(self, series: Ints, times: Ints) -> None:
        np.maximum.at(self._rows[:, _NEWEST], series, times)

    def saw_pane(self, series: Ints, start: int, end: int) -> None:
        series = series[self._rows[series, _LAST_PANE_END] < end]
        if not len(series):
            return
        rows = self._rows[series]
        previous, longest = rows[:, _LAST_PANE_END], rows[:, _LONGEST]
        pause = np.where(previous == NEVER, 0, start - previous)
        rows[:, _SECOND_LONGEST] = np.maximum(rows[:, _SECOND_LONGEST], np.minimum(pause, longest))
        rows[:, _LONGEST], rows[:, _LAST_PANE_END] = np.maximum(pause, longest), end
        self._rows[series] = rows

    def save(self) -> None:
        self._shelf.write(KIND, self._rows.tobytes())
