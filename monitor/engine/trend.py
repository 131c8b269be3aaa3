"""A few statistics of the shortest window, kept as each pane settles, for charts over time.

An entry holds one pane's values for a block of series, so that one series' chart reads little.
"""

import numpy as np

from monitor.engine.snapshot import TREND_STATISTICS, Trend
from monitor.state.entries import Shelf
from monitor.stats.statistics import Statistics

RECENT_POINTS = 1_000
_THINNING = 24
"""Of older points, one in this many is kept."""
_OLD_POINTS = 400
_RECENT, _OLD = "trend", "old trend"
_BLOCK = 32
_LARGEST = np.finfo(np.float32).max


def record(shelf: Shelf, statistics: Statistics, end: int, pane: int) -> None:
    values = np.column_stack([statistics[name] for name in TREND_STATISTICS])
    values = np.clip(values, -_LARGEST, _LARGEST).astype(np.float32)
    kept = {_RECENT: RECENT_POINTS}
    if end // pane % _THINNING == 0:
        kept[_OLD] = _OLD_POINTS * _THINNING
    for kind, panes in kept.items():
        for block, first in enumerate(range(0, len(values), _BLOCK)):
            shelf.put(kind, end, block, values[first : first + _BLOCK].tobytes())
        shelf.delete(kind, last=end - panes * pane)


def read(shelf: Shelf, series: int, window: str) -> Trend:
    block, row = divmod(series, _BLOCK)
    points = {}
    for kind in (_OLD, _RECENT):
        for entry in shelf.scan(kind, minors=(block, block)):
            values = np.frombuffer(entry.data, np.float32).reshape(-1, len(TREND_STATISTICS))
            if row < len(values):
                points[entry.major] = values[row]
    ends = sorted(points)
    columns = np.array([points[end] for end in ends], float).reshape(-1, len(TREND_STATISTICS)).T
    return Trend(
        window, np.array(ends, np.int64), dict(zip(TREND_STATISTICS, columns, strict=True))
    )
