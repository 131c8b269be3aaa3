"""Tests that can be repeated every pane for years without paging for a healthy model.

Each takes φ, the variance inflation of clustered rows, and `unseen`, the measured share of
positives that come late when a missing label counts as 0. A sound model then shows a rate
anywhere from p down to p(1 − λ), with λ = `missing_allowance(unseen)`, and only the distance
from that whole range is evidence.
"""

import math

import numpy as np
from scipy.special import chdtrc, rel_entr

from monitor.arrays import Floats
from monitor.jit import inline, kernel
from monitor.stats.grid import BINS
from monitor.stats.skew import skew_corrected
from monitor.stats.sums import ERRORS, INFORMATION, VARIANCE, Sums

FORGIVEN_LOG_ODDS = 0.05
_GROUPS = 10
_LEAST_PROBABILITY = 1e-6
# Rounding to three decimals, two and one turns rates up to these into a stated 0.
_FINEST_ROUNDING, _USUAL_ROUNDING, _COARSEST_ROUNDING = 0.001, 0.01, 0.05


def missing_allowance(unseen: float) -> float:
    """Twice the measured share, which cannot count the late labels that are still to come."""
    return min(2 * unseen, 0.5)


def guarded_z(sums: Sums, inflation: Floats, unseen: float) -> Floats:
    """The size of Spiegelhalter's Z, less harmless errors and corrected for skew.

    z = sign(S)·max(|S| − 0.05A, 0)/√V is corrected for the skewness K/V^1.5 and divided by √φ,
    where A = Σ|c|v and K = Σc⁴v. NaN if V = 0.
    """
    error = sums.table[:, ERRORS, 1]
    variance, sensitivity, cumulant = sums.table[:, VARIANCE, 1:4].T
    defined = variance > 0
    with np.errstate(all="ignore"):
        if unseen:
            share = missing_allowance(unseen)
            shift, spread, skew = _thinning(sums.table, share).T
            explicable = error * shift > 0
            error = error - np.clip(error, np.minimum(shift, 0), np.maximum(shift, 0))
            variance = np.where(explicable, (1 - share) * variance + spread, variance)
            cumulant = np.where(explicable, cumulant + skew, cumulant)
        excess = np.maximum(np.abs(error) - FORGIVEN_LOG_ODDS * sensitivity, 0)
        z = np.sign(error) * excess / np.sqrt(variance)
        size = skew_corrected(z, cumulant / variance**1.5)
        return np.where(defined, size / np.sqrt(inflation), np.nan)


def reliability_test(sums: Sums, inflation: Floats, unseen: float) -> tuple[Floats, Floats]:
    """The gap, roughly a log-odds error, and its p-value, on ten groups of equal information.

    gap = √(max(Σn[(m−o)² − o(1−o)/(n−1)], 0)/Σn(m(1−m))²). The p-value is the χ² tail of the
    binomial deviance over φ. Both are NaN with no group of two rows, or no information.
    """
    gap, deviance, groups = _grouped_fit(sums.table, missing_allowance(unseen)).T
    return gap, chdtrc(groups, deviance / inflation)


def certain_miss_p_value(sums: Sums, inflation: Floats, unseen: float) -> Floats:
    """A bound on the chance that rounding alone makes a stated 0 or 1 wrong this often.

    A stated 0 may hide a rate as high as the model's next lowest probability, kept within 0.001
    and 0.05, or 0.01 if it has none; a stated 1 likewise. The result is the smaller Chernoff
    bound exp(−n·KL/φ) of the two ends. NaN with no rows.
    """
    rows, misses, nearest = _certain_ends(sums.table).transpose(2, 0, 1)
    allowed = np.clip(nearest, _FINEST_ROUNDING, _COARSEST_ROUNDING)
    allowed[:, 1] += missing_allowance(unseen)
    rate = np.maximum(misses / np.maximum(rows, 1), allowed)
    evidence = rows * (rel_entr(rate, allowed) + rel_entr(1 - rate, 1 - allowed))
    # With nothing but 0 and 1 there is no variance from which to estimate φ.
    inflation = np.where(sums.table[:, INFORMATION, 0] > 0, inflation, 1.0)
    return np.where(sums.table[:, ERRORS, 0] > 0, np.exp(-evidence.max(axis=1) / inflation), np.nan)


@inline
def information(table: Floats, series: int, slot: int) -> float:
    """Σp(1−p) of a fine bin."""
    return max(float(table[series, slot, 2] - table[series, slot, 3]), 0.0)


@kernel
def _thinning(table: Floats, share: float) -> Floats:
    """What losing this share of positives adds to S's mean, variance and third cumulant."""
    added = np.zeros((len(table), 3))
    for series in range(len(table)):
        for slot in range(BINS):
            rows = table[series, slot, 0]
            if rows > 0:
                p = table[series, slot, 2] / rows
                c, q = 1 - 2 * p, p * (1 - share)
                added[series, 0] += share * (2 * table[series, slot, 3] - table[series, slot, 2])
                added[series, 1] += rows * c * c * q * share * p
                added[series, 2] += rows * c**3 * (q * (1 - q) * (1 - 2 * q) - p * (1 - p) * c)
    return added


@kernel
def _grouped_fit(table: Floats, share: float) -> Floats:
    """Per series: the gap, the deviance and the number of groups."""
    fits = np.full((len(table), 3), np.nan)
    groups = np.empty((_GROUPS, 3))
    for series in range(len(table)):
        total = 0.0
        for slot in range(BINS):
            total += information(table, series, slot)
        if total == 0:
            continue
        groups.fill(0.0)
        below = 0.0
        for slot in range(BINS):
            if table[series, slot, 0] > 0:
                own = information(table, series, slot)
                group = min(_GROUPS - 1, int(_GROUPS * (below + own / 2) / total))
                below += own
                for column in range(3):
                    groups[group, column] += table[series, slot, column]
        squares = scale = deviance = count = 0.0
        for group in range(_GROUPS):
            rows = groups[group, 0]
            if rows < 2:
                continue
            observed = groups[group, 1] / rows
            stated = min(max(groups[group, 2] / rows, _LEAST_PROBABILITY), 1 - _LEAST_PROBABILITY)
            expected = min(max(observed, stated * (1 - share)), stated)
            squares += rows * ((expected - observed) ** 2 - observed * (1 - observed) / (rows - 1))
            scale += rows * (stated * (1 - stated)) ** 2
            if observed > 0:
                deviance += 2 * rows * observed * math.log(observed / expected)
            if observed < 1:
                deviance += 2 * rows * (1 - observed) * math.log((1 - observed) / (1 - expected))
            count += 1
        if count:
            fits[series, 0] = math.sqrt(max(squares, 0.0) / scale)
            fits[series, 1] = max(deviance, 0.0)
            fits[series, 2] = count
    return fits


@kernel
def _certain_ends(table: Floats) -> Floats:
    """For the bins of 0 and of 1: rows, misses, and how far off the nearest other value lies."""
    ends = np.zeros((len(table), 2, 3))
    for series in range(len(table)):
        for end in range(2):
            edge, inwards = end * (BINS - 1), 1 - 2 * end
            rows = table[series, edge, 0]
            ends[series, end, 0] = rows
            ends[series, end, 1] = abs(end * rows - table[series, edge, 1])
            ends[series, end, 2] = _USUAL_ROUNDING
            for step in range(1, BINS - 1 if rows else 0):
                slot = edge + step * inwards
                if table[series, slot, 0] > 0:
                    mean = table[series, slot, 2] / table[series, slot, 0]
                    ends[series, end, 2] = abs(end - mean)
                    break
    return ends
