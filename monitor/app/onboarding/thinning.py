"""A sample of bounded size in which predictions still meet their labels.

Events are kept by their id's hash, so two samples at one level hold the same ids, and shares
measured on them are unbiased however large the feeds are.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from monitor.events import Events

MAX_EVENTS = 400_000
MAX_REPEATS = 1_000
ID = ["high", "low"]
_SCHEMA = {
    "high": pl.UInt64,
    "low": pl.UInt64,
    "time": pl.Int64,
    "value": pl.Float64,
    "stamp": pl.Int64,
    "model": pl.String,
}


class Thinned:
    def __init__(self) -> None:
        self.level = 0
        """One id in 2**level is kept."""
        self._frames = [pl.DataFrame(schema=_SCHEMA)]
        self._count = 0

    def add(self, events: Events) -> None:
        rows = np.flatnonzero(events.ids[:, 1] & np.uint64(2**self.level - 1) == 0)
        if not len(rows):
            return
        models = pl.Series([""] * len(rows))
        if events.models:
            models = pl.Series(events.models.values).gather(events.models.codes[rows])
        columns = [*events.ids[rows].T, events.times[rows], events.values[rows]]
        self._frames.append(pl.DataFrame([*columns, events.stamps[rows], models], _SCHEMA))
        self._count += len(rows)
        if self._count > MAX_EVENTS:
            frame = self.at(self.level)
            if frame["high"].n_unique() < len(frame) / MAX_REPEATS:
                # A few ids that recur without end would otherwise thin the sample to nothing.
                frame = frame.filter(pl.int_range(pl.len()).over(ID) < MAX_REPEATS)
            self._frames = [frame]
            while len(frame) > MAX_EVENTS * 3 // 4:
                self.level += 1
                self._frames = [frame := self.at(self.level)]
            self._count = len(frame)

    def at(self, level: int) -> pl.DataFrame:
        return pl.concat(self._frames).filter(pl.col("low") % 2**level == 0)


def at_one_level(groups: Sequence[Sequence[Thinned]]) -> list[pl.DataFrame]:
    level = max(sample.level for group in groups for sample in group)
    return [pl.concat(sample.at(level) for sample in group) for group in groups]
