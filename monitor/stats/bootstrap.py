"""Intervals that allow for clusters, by resampling them whole."""

import numpy as np

from monitor.stats.statistics import Statistics
from monitor.stats.sums import Sums

REPLICATES = 1_000
BOOTSTRAPPED = (
    "spiegelhalter_z",
    "observed_expected_ratio",
    "intercept",
    "slope",
    "brier_score",
    "roc_auc",
)
"""Resampling inflates squared and absolute gaps, so `reliability` and `ece` get no interval."""


def cluster_intervals(clusters: Sums, seed: int) -> dict[str, tuple[float, float]]:
    """95% percentile intervals, from one series per cluster group.

    A statistic that is undefined in over 5% of the replicates is left out.
    """
    count = len(clusters)
    draws = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), REPLICATES)
    table = np.tensordot(draws.astype(np.float64), clusters.table, axes=1)
    replicates = Statistics(Sums(table, np.zeros((REPLICATES, 2))))
    intervals = {}
    for name in BOOTSTRAPPED:
        if np.isnan(replicates[name]).mean() <= 0.05:
            low, high = np.nanquantile(replicates[name], [0.025, 0.975])
            intervals[name] = float(low), float(high)
    return intervals
