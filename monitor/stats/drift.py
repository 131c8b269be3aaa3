"""Sequential detection of miscalibration: 32 likelihood-ratio CUSUMs per series.

Each tests for a log-odds error δ·g(p), where g is a polynomial of degree 0 to 3 in the rank of p
and δ is ±0.15, ±0.3, ±0.6 or ±1.2. Under a sound model exp(L) has mean 1 in every pane, at any
volume, which is what bounds the rate of false alarms.
"""

import math
from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.jit import inline, kernel
from monitor.stats.grid import BINS, EDGES
from monitor.stats.guarded import information, missing_allowance
from monitor.stats.sums import ERRORS, Sums
from monitor.times import WEEK

CAP = 24.0
"""No CUSUM rises further, so that the score can fall soon after a fix."""
BASIS_PANES = 24

_LOW_EDGES = (0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4)
RANGE_EDGES = np.array([*_LOW_EDGES, 0.5, *(round(1 - edge, 3) for edge in _LOW_EDGES[::-1])])
"""The probability ranges in which a fault is described."""
_FIRST_BINS = np.searchsorted(EDGES, RANGE_EDGES[:-1])
_RANGE_OF_BIN = np.searchsorted(RANGE_EDGES, EDGES[1:]) - 1

_DEGREES, _SIZES, _SMALLEST_SHIFT = 4, 4, 0.15
_NOISE = 4.0
"""A sound model's CUSUMs stay near 0. An episode lasts while a leading one stays above this."""
_STATE = np.dtype(
    [
        ("cusums", "<f8", (_DEGREES, 2, _SIZES)),
        ("ranges", "<f8", (len(RANGE_EDGES) - 1, 3)),
        ("first_pane", "<i8"),
        ("last_pane", "<i8"),
        ("scored", "<i8"),
        ("series", "<i8"),
    ]
)


class Episode(NamedTuple):
    """The rows over which a series' score has built up."""

    first_pane_end: int
    last_pane_end: int
    ranges: Floats
    """n, Σy and Σp in each range of `RANGE_EDGES`."""


def by_range(bins: Floats) -> Floats:
    """One series' fine bins as n, Σy and Σp in each range of `RANGE_EDGES`."""
    return np.add.reduceat(bins[:, :3], _FIRST_BINS)


class Drift:
    """The CUSUMs of one task's series. Late labels do not revise them, so they are saved."""

    def __init__(self, saved: bytes | None = None) -> None:
        self._state = np.frombuffer(saved or b"", _STATE).copy()

    def take(
        self,
        pane: Sums,
        basis: Sums,
        inflation: Floats,
        unseen: float,
        pane_end: int,
        series: Ints | None = None,
    ) -> None:
        """Add a settled pane, empty or not. `basis` sums the 24 panes that end with it.

        `series` are those that the sums cover, ascending, unless they are the first so many.
        """
        if not len(pane) == len(basis) == len(inflation):
            raise ValueError("the pane, its basis and φ must cover the same series")
        places = self._places(np.arange(len(pane)) if series is None else series, pane_end)
        state, occupied = self._state, pane.table[:, ERRORS, 0] > 0
        last_pane = state["last_pane"][places]
        silent = places[~occupied & (pane_end - last_pane >= WEEK)]
        state["cusums"][silent], state["scored"][silent] = 0, 0
        new = (state["scored"][places] == 0) | (pane_end > last_pane)
        rows = np.flatnonzero(occupied & new & np.isfinite(inflation))
        taken = places[rows]
        before, earlier = state["cusums"][taken], state["ranges"][taken]
        cusums, ranges = before.copy(), np.zeros_like(earlier)
        share = missing_allowance(float(unseen))
        _update(cusums, ranges, rows, pane.table, basis.table, inflation[rows], share)
        leading = cusums > cusums.max(axis=(1, 2, 3), keepdims=True) / 2
        lasting = (leading & (before >= _NOISE)).any(axis=(1, 2, 3))
        ranges[lasting] += earlier[lasting]
        state["cusums"][taken], state["ranges"][taken] = cusums, ranges
        state["first_pane"][taken[~lasting]] = pane_end
        state["last_pane"][taken] = pane_end
        state["scored"][taken] = 1

    def score(self, count: int) -> Floats:
        """The largest CUSUM of each series. NaN before any rows, and after a week with none."""
        state, scores = self._state, np.full(count, np.nan)
        known = (state["scored"] > 0) & (state["series"] < count)
        scores[state["series"][known]] = state["cusums"].max(axis=(1, 2, 3))[known]
        return scores

    def episode(self, series: int) -> Episode:
        state = self._state[np.searchsorted(self._state["series"], series)]
        return Episode(int(state["first_pane"]), int(state["last_pane"]), state["ranges"].copy())

    def save(self) -> bytes:
        return self._state.tobytes()

    def _places(self, series: Ints, now: int) -> Ints:
        """Make room for these series. Any other is dropped after a week with no rows."""
        old = self._state
        if np.array_equal(old["series"], series):
            return np.arange(len(series))
        old = old[np.isin(old["series"], series) | (now - old["last_pane"] < WEEK)]
        known = np.union1d(old["series"], series)
        self._state = np.zeros(len(known), _STATE)
        self._state["series"] = known
        self._state[np.searchsorted(known, old["series"])] = old
        return np.searchsorted(known, series)


@inline
def _orthonormalise(shapes: Floats, weights: Floats, count: int) -> int:
    """Gram–Schmidt on the first `count` columns. Returns how many degrees the bins can carry."""
    for degree in range(1, _DEGREES):
        for lower in range(degree):
            overlap = 0.0
            for k in range(count):
                overlap += weights[k] * shapes[degree, k] * shapes[lower, k]
            for k in range(count):
                shapes[degree, k] -= overlap * shapes[lower, k]
        square = 0.0
        for k in range(count):
            square += weights[k] * shapes[degree, k] ** 2
        if square < 1e-9:
            return degree
        scale = 1 / math.sqrt(square)
        for k in range(count):
            shapes[degree, k] *= scale
    return _DEGREES


@inline
def _likelihood_ratio(
    shape: Floats, cells: Floats, count: int, shift: float
) -> tuple[float, float]:
    """L for the log-odds error shift·g, and how fast missing positives could raise it.

    The term that L subtracts is concave in the share missing, so its tangent bounds it.
    """
    ratio = exposure = 0.0
    for k in range(count):
        rows = cells[k, 0]
        if rows > 0:
            error = shift * shape[k]
            normaliser = 1 + cells[k, 2] / rows * (math.exp(error) - 1)
            ratio += error * cells[k, 1] - rows * math.log(normaliser)
            exposure += rows * (1 / normaliser - 1)
    return ratio, max(exposure, 0.0)


@kernel
def _update(
    cusums: Floats,
    ranges: Floats,
    taken: Ints,
    pane: Floats,
    basis: Floats,
    inflation: Floats,
    share: float,
) -> None:
    shapes, weights, cells = np.empty((_DEGREES, BINS)), np.empty(BINS), np.empty((BINS, 3))
    for row in range(len(taken)):
        series = taken[row]
        total = 0.0
        for slot in range(BINS):
            total += information(basis, series, slot)
        count, below = 0, 0.0
        for slot in range(BINS):
            if basis[series, slot, 0] > 0 or pane[series, slot, 0] > 0:
                weight = information(basis, series, slot) / total if total else 0.0
                t = 2 * below + weight - 1
                below += weight
                weights[count] = weight
                power = 1.0
                for degree in range(_DEGREES):
                    shapes[degree, count] = power
                    power *= t
                for column in range(3):
                    cells[count, column] = pane[series, slot, column]
                    ranges[row, _RANGE_OF_BIN[slot], column] += pane[series, slot, column]
                count += 1

        for degree in range(_orthonormalise(shapes, weights, count)):
            shape, slope = shapes[degree], 0.0
            for k in range(count):
                shape[k] = min(max(shape[k], -4.0), 4.0)
                slope += shape[k] * (cells[k, 1] - cells[k, 2])
            for side in range(2):
                # L is concave in δ and 0 at 0, so L(δ) ≤ δ·slope and L(2δ) ≤ 2L(δ). Where that
                # bound already returns a CUSUM to 0, as it mostly does, L is not needed.
                shift = _SMALLEST_SHIFT * (1 - 2 * side)
                ratio = shift * slope
                for size in range(_SIZES):
                    level = cusums[row, degree, side, size]
                    exposure = 0.0
                    if level + ratio / inflation[row] > 0:
                        ratio, exposure = _likelihood_ratio(shape, cells, count, shift)
                    level += (ratio - share * exposure) / inflation[row]
                    cusums[row, degree, side, size] = min(CAP, max(0.0, level))
                    shift, ratio = 2 * shift, 2 * ratio
