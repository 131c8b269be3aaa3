"""The fine bins in which sums are kept.

Their edges are decimals, so every usual coarse binning and threshold is exact, and they crowd
towards 0 and 1, where a model of rare events puts nearly all its rows.
"""

from fractions import Fraction

import numpy as np

from monitor.arrays import Floats


def _edges() -> Floats:
    tenths = [*range(10, 20), *range(20, 50, 2), *range(50, 100, 5)]
    lower = [Fraction(0)]
    lower += [Fraction(step, 10**digits) for digits in range(7, 2, -1) for step in tenths]
    lower += [Fraction(step, 100) for step in range(10, 50)]
    edges = [*lower, Fraction(1, 2), *(1 - edge for edge in reversed(lower))]
    return np.array([float(edge) for edge in edges])


EDGES = _edges()
"""Bin k is (EDGES[k], EDGES[k + 1]], and 0 joins the first."""
BINS = len(EDGES) - 1
