"""A few statistics of the shortest window, kept as each pane settles, for charts over time.

An entry holds one pane's values for a block of series, so that one series' chart reads little.
"""

import numpy as np

from monitor.arrays import Ints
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
_NO_ROWS = np.array([0 if name == "samples" else np.nan for name in TREND_STATISTICS], np.float32)


def record(shelf: Shelf, statistics: Statistics, series: Ints, end: int, pane: int) -> None:
    """`series` are those that the statistics cover, ascending. Any other has no rows."""
    given = np.column_stack([statistics[name] for name in TREND_STATISTICS])
    values = np.tile(_NO_ROWS, (series.max(initial=-1) + 1, 1))
    values[series] = np.clip(given, -_LARGEST, _LARGEST)
    blocks = dict.fromkeys((series // _BLOCK).tolist())
    kept = {_RECENT: RECENT_POINTS}
    if end // pane % _THINNING == 0:
        kept[_OLD] = _OLD_POINTS * _THINNING
    for kind, panes in kept.items():
        for block in blocks:
            shelf.put(kind, end, block, values[block * _BLOCK : (block + 1) * _BLOCK].tobytes())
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
