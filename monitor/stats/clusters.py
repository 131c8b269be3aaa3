"""Repeated measures: how far rows that share a cluster inflate a test's variance."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr

from monitor.arrays import Floats, Mask
from monitor.stats.ratio import ratio
from monitor.stats.sums import INFORMATION, VARIANCE, Sums

LEAST_FREEDOM = 4 - 1e-9
"""Five equal groups are enough, whichever way their shares round."""


class Design(NamedTuple):
    """One test's design effect d and degrees of freedom ν: 1 and infinity with no clusters, or
    where the test has no variance. d is NaN if ν < 4."""

    effect: Floats
    freedom: Floats

    @classmethod
    def of(cls, scores: Floats, variances: Floats, varies: Mask) -> "Design":
        """From a score S and its variance V per series and cluster group g.

        With h = Σ(V_g/V)²: ν = 1/h − 1 and d = max(1, Σ(S_g − S·V_g/V)²/((1−h)V)). Centring by
        V_g stops a real shift from inflating d when groups are unequal.
        """
        variances = np.maximum(variances, 0)
        variance = variances.sum(axis=1)
        shares = ratio(variances, variance[:, None])
        h = (shares**2).sum(axis=1)
        scatter = ((scores - scores.sum(axis=1, keepdims=True) * shares) ** 2).sum(axis=1)
        effect = np.maximum(ratio(scatter, (1 - h) * variance), 1)
        effect[1 / h - 1 < LEAST_FREEDOM] = np.nan
        varies = varies & (variance > 0)
        return cls(np.where(varies, effect, 1.0), np.where(varies, 1 / h - 1, np.inf))


class Clusters(NamedTuple):
    present: Mask
    error: Design
    """For Spiegelhalter's test."""
    shift: Design
    """For the test on Σ(y−p). The factor 1−2p can cancel clustering out of the other."""

    @classmethod
    def of(cls, sums: Sums) -> "Clusters":
        groups = sums.groups
        present = np.asarray(groups[:, :, 0].any(axis=1))
        if not present.any():
            independent = Design(np.ones(len(sums)), np.full(len(sums), np.inf))
            return cls(present, independent, independent)
        return cls(
            present,
            Design.of(groups[:, :, 1], groups[:, :, 2], sums.table[:, VARIANCE, 0] > 0),
            Design.of(groups[:, :, 3], groups[:, :, 4], sums.table[:, INFORMATION, 0] > 0),
        )

    @property
    def effect(self) -> Floats:
        """The larger of the two design effects."""
        return np.maximum(self.error.effect, self.shift.effect)

    @property
    def inflation(self) -> Floats:
        """φ = d·(ν/25)(e^(25/ν) − 1), with the larger d and smaller ν. It allows for noise in d."""
        noise = 25 / np.maximum(np.minimum(self.error.freedom, self.shift.freedom), LEAST_FREEDOM)
        return self.effect * np.where(noise > 0, ratio(np.expm1(noise), noise), 1.0)


def two_sided(statistic: Floats, freedom: Floats | float = np.inf) -> Floats:
    """The p-value on Student's t, which is the normal distribution at infinite freedom."""
    tail = -np.abs(statistic)
    finite = np.isfinite(freedom)
    return 2 * np.where(finite, stdtr(freedom, tail) if finite.any() else 0, ndtr(tail))
