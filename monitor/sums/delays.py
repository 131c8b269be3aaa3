"""How long labels take, as histograms that do not depend on `settle_after`, which may change."""

from dataclasses import dataclass

import numpy as np

from monitor.arrays import Floats
from monitor.times import DAY, HOUR, MINUTE, SECOND

DELAY_EDGES = np.array(
    [
        0,
        *(SECOND * n for n in (1, 2, 3, 5, 10, 15, 20, 30, 45)),
        *(MINUTE * n for n in (1, 2, 3, 4, 5, 7, 10, 15, 20, 25, 30, 40, 45, 50, 60, 75, 90)),
        *(HOUR * n for n in (*range(2, 25), 27, 30, 33, 36, 42, 48, 54, 60, 66, 72, 84)),
        *(DAY * n for n in (*range(4, 33), 35, 38, 42, 45, 50, 56, 60, 70, 80, 90, 100, 120)),
        *(DAY * n for n in (150, 180, 210, 240, 270, 300, 365, 450, 540, 730, 1095, 1825, 3650)),
    ]
)
"""Bucket k holds delays above edge k − 1 and up to edge k. The last bucket has no upper edge."""
DELAY_BUCKETS = len(DELAY_EDGES) + 1


@dataclass(frozen=True, slots=True)
class Delays:
    """Each standing label once, dated when its value was first given. Rows are the classes."""

    since_prediction: Floats
    """Shape (2, DELAY_BUCKETS)."""
    since_pane_end: Floats

    def count(self, label: int) -> int:
        return int(self.since_prediction[label].sum())

    def late(self, label: int, settle_after: int) -> int:
        """Labels that came after their pane settled, with `settle_after` rounded up to an edge."""
        return int(
            self.since_pane_end[label, np.searchsorted(DELAY_EDGES, settle_after) + 1 :].sum()
        )

    def quantile(self, label: int, share: float) -> int | None:
        """The least edge by which this share of the class had its label."""
        cumulative = np.cumsum(self.since_prediction[label])
        if not cumulative[-1]:
            return None
        bucket = int(np.searchsorted(cumulative, share * cumulative[-1]))
        return int(DELAY_EDGES[min(bucket, len(DELAY_EDGES) - 1)])
