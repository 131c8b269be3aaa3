"""The p-values on which a reading rests."""

from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats
from monitor.stats.clusters import Design, two_sided
from monitor.stats.groups import series_totals
from monitor.stats.ratio import ratio
from monitor.stats.skew import skew_corrected
from monitor.stats.statistics import Statistics
from monitor.stats.sums import VARIANCE

_BY_RANGE_SIGNIFICANCE = 1e-4
"""The test over ten groups catches shapes that the others miss, but is rough in small samples."""


class PValues(NamedTuple):
    """Each is NaN where its test says nothing."""

    error: float
    shift: float
    by_range: float
    certainty: float

    @classmethod
    def of(cls, statistics: Statistics, index: int) -> "PValues":
        """Z and the shift allow for clusters and for skew. Without the latter, two positives
        where 0.2 were expected would read as p = 0.00006, though they come one time in 60."""
        starts, p, _, n, _, _ = statistics.groups.points
        clusters = statistics.clusters
        error = _p_value(
            statistics.spiegelhalter_z,
            statistics.error_variance,
            statistics.sums.table[:, VARIANCE, 3],
            clusters.error,
        )
        shift = _p_value(
            statistics.shift_z * np.sqrt(clusters.shift.effect),
            statistics.expected_error,
            series_totals(starts, n * p * (1 - p) * (1 - 2 * p)),
            clusters.shift,
        )
        by_range = statistics.reliability_p_value
        found = (
            error,
            shift,
            np.where(by_range < _BY_RANGE_SIGNIFICANCE, by_range, np.nan),
            np.where(statistics.certain_misses > 0, statistics.certain_miss_p_value, np.nan),
        )
        return cls(*(float(values[index]) for values in found))

    @property
    def least(self) -> float:
        return float(np.fmin.reduce(self))


def _p_value(z: Floats, variance: Floats, cumulant: Floats, design: Design) -> Floats:
    """Skew only ever weakens the evidence, so a reading claims no more than the plain test."""
    size = np.fmin(np.abs(z), skew_corrected(z, ratio(cumulant, variance**1.5)))
    return two_sided(size / np.sqrt(design.effect), design.freedom)
