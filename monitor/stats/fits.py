"""Logistic fits of the label on the prediction's log-odds."""

import math

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.jit import inline, kernel
from monitor.stats.groups import Points, series_totals

_NEGLIGIBLE_ROWS = 1e-4
"""Splitting a group into points can leave this much of a row through rounding alone."""
_SAFE_MOVE = 1.75
"""A Newton step that moves no log-odds by more than R raises the likelihood if eᴿ − R − 1 < R².
That spares computing the likelihood near the optimum, where rounding would hide its rise."""


def fit_intercept(points: Points) -> Floats:
    """The a of y ~ expit(a + logit p): calibration in the large. NaN with one class."""
    return _fitted(points, free_slope=False)[0]


def fit_slope(points: Points) -> tuple[Floats, Floats]:
    """The a and b of y ~ expit(a + b·logit p), by maximum likelihood.

    NaN with one class, where the classes do not overlap (as with a constant p), and where 100
    steps of at most 1 do not converge.
    """
    return _fitted(points, free_slope=True)


def recalibrated_error(points: Points, intercept: Floats, slope: Floats) -> Floats:
    """Each series' sum of squared errors after mapping p to expit(intercept + slope·logit p)."""
    sizes = np.diff(points.starts)
    q = (1 + np.tanh((intercept.repeat(sizes) + slope.repeat(sizes) * points.logits) / 2)) / 2
    return series_totals(points.starts, points.positives * (1 - 2 * q) + points.n * q * q)


def _fitted(points: Points, *, free_slope: bool) -> tuple[Floats, Floats]:
    fits = np.full((2, len(points.starts) - 1), np.nan)
    _fit_each(points.starts, points.logits, points.n, points.positives, free_slope, fits)
    return fits[0], fits[1]


@kernel
def _fit_each(
    starts: Ints, x: Floats, n: Floats, y: Floats, free_slope: bool, fits: Floats
) -> None:
    for series in range(len(starts) - 1):
        part = slice(starts[series], starts[series + 1])
        fits[0, series], fits[1, series] = _fit(x[part], n[part], y[part], free_slope)


@inline
def _fit(x: Floats, n: Floats, y: Floats, free_slope: bool) -> tuple[float, float]:
    rows = positives = 0.0
    lowest_one = lowest_zero = math.inf
    highest_one = highest_zero = -math.inf
    for i in range(len(x)):
        rows += n[i]
        positives += y[i]
        if y[i] > _NEGLIGIBLE_ROWS:
            lowest_one, highest_one = min(lowest_one, x[i]), x[i]
        if n[i] - y[i] > _NEGLIGIBLE_ROWS:
            lowest_zero, highest_zero = min(lowest_zero, x[i]), x[i]
    separated = lowest_one >= highest_zero or lowest_zero >= highest_one
    if lowest_one == math.inf or lowest_zero == math.inf or (free_slope and separated):
        return math.nan, math.nan

    a, b = (math.log(positives / (rows - positives)), 0.0) if free_slope else (0.0, 1.0)
    for _ in range(100):
        da, db = _newton_step(x, n, y, a, b, free_slope)
        if not math.isfinite(da + db):
            break
        size = max(abs(da), abs(db))
        if size < 1e-8:
            return a + da, b + db
        da, db = da / max(size, 1.0), db / max(size, 1.0)
        while max(abs(da + db * x[0]), abs(da + db * x[-1])) > _SAFE_MOVE:
            if _gain(x, n, y, a, b, da, db) >= 0:
                break
            da, db = da / 2, db / 2
        a, b = a + da, b + db
    return math.nan, math.nan


@inline
def _newton_step(
    x: Floats, n: Floats, y: Floats, a: float, b: float, free_slope: bool
) -> tuple[float, float]:
    g0 = g1 = h0 = h1 = h2 = 0.0
    for i in range(len(x)):
        q = 1 / (1 + math.exp(-a - b * x[i]))
        residual, weight = y[i] - n[i] * q, n[i] * q * (1 - q)
        g0 += residual
        g1 += residual * x[i]
        h0 += weight
        h1 += weight * x[i]
        h2 += weight * x[i] * x[i]
    db = (g1 - g0 * h1 / h0) / (h2 - h1 * h1 / h0) if free_slope else 0.0
    return (g0 - h1 * db) / h0, db


@inline
def _gain(x: Floats, n: Floats, y: Floats, a: float, b: float, da: float, db: float) -> float:
    """How much a step raises the log-likelihood."""
    gain = 0.0
    for i in range(len(x)):
        move = da + db * x[i]
        q = 1 / (1 + math.exp(-a - b * x[i]))
        gain += y[i] * move - n[i] * math.log(1 - q + q * math.exp(move))
    return gain
