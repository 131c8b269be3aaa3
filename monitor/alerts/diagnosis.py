"""Find where in the probability scale a model is wrong, and what that pattern suggests."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from monitor.arrays import Floats
from monitor.stats.drift import RANGE_EDGES
from monitor.stats.guarded import missing_allowance

_NOTABLE_Z = 3.5
"""The best of about 170 overlapping stretches seldom gets this far by chance."""
_NEARLY_AS_STRONG = 0.9

_runs = cache(np.triu_indices)
"""The first and last index of every run among so many ranges."""

_SHIFT = (
    "check whether the base rate, the population or the label feed changed; "
    "if the change is real, recalibrate"
)
_LOCAL = (
    "look for a recent change to the model, or to the inputs of the rows that score in this "
    "range; roll it back, or recalibrate"
)
_SPREAD = "the model is {}; roll back a recent change to it or its inputs, or else recalibrate"


class Stretch(NamedTuple):
    """A run of probability ranges."""

    lower: float
    upper: float
    rows: float
    stated: float
    observed: float
    z: float

    @property
    def too_low(self) -> bool:
        return self.observed > self.stated


def diagnose(
    ranges: Floats, inflation: float, unseen: float, *, proven: bool = False
) -> tuple[list[Stretch], str | None]:
    """The stretch most evidently wrong in each direction, if any, strongest first, and advice.

    Once a fault is `proven`, the strongest stretch is named even if it alone would prove nothing.
    """
    occupied = np.flatnonzero(ranges[:, 0] > 0)
    totals = np.zeros((3, len(occupied) + 1))
    totals[:, 1:] = ranges[occupied].T.cumsum(axis=1)
    first, last = _runs(len(occupied))
    rows, positives, predicted = totals.take(last + 1, axis=1) - totals.take(first, axis=1)
    observed, stated = positives / rows, (predicted / rows).clip(0.0, 1.0)
    sound = observed.clip(stated * (1 - missing_allowance(unseen)), stated).clip(1e-6, 1 - 1e-6)
    deviance = 2 * rows * (rel_entr(observed, sound) + rel_entr(1 - observed, 1 - sound))
    z = np.sign(observed - stated) * np.sqrt(np.maximum(deviance, 0) / inflation)

    notable = min(_NOTABLE_Z, np.abs(z).max(initial=0)) if proven else _NOTABLE_Z
    stretches = []
    for strength in (z, -z):
        if (strongest := strength.max(initial=0)) >= notable > 0:
            # Noise alone would trim a broad fault, so take the widest that is nearly as strong.
            best = (rows * (strength >= _NEARLY_AS_STRONG * strongest)).argmax()
            edges = RANGE_EDGES[occupied[first[best]]], RANGE_EDGES[occupied[last[best]] + 1]
            if rows[best] == totals[0, -1]:
                edges = 0.0, 1.0
            figures = rows[best], stated[best], observed[best], strength[best]
            stretches.append(Stretch(*edges, *figures))
    stretches.sort(key=lambda stretch: -stretch.z)
    return stretches, _advice(stretches, totals[0, -1])


def _advice(stretches: list[Stretch], rows: float) -> str | None:
    if len(stretches) == 2:
        lowest = min(stretches, key=lambda stretch: stretch.stated)
        return _SPREAD.format("too confident" if lowest.too_low else "too timid")
    if stretches:
        return _SHIFT if stretches[0].rows > 0.75 * rows else _LOCAL
    return None
