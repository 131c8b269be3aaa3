"""Two periods or two models side by side, and what recalibration would gain."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.arrays import Bytes, Floats, Mask
from monitor.stats import isotonic
from monitor.stats.clusters import LEAST_FREEDOM, two_sided
from monitor.stats.groups import Groups
from monitor.stats.statistics import Statistics
from monitor.stats.sums import NO_GROUP, Sums

SIGNIFICANCE = 0.05


class Part(NamedTuple):
    name: str
    value: float
    action: str
    """What to do if this part made the score worse."""


@dataclass(frozen=True, slots=True)
class BrierChange:
    """Why the Brier score differs between two sides. The three parts sum to `change`."""

    before: float
    after: float
    standard_error: float
    """NaN with too few clusters."""
    calibration: float
    discrimination: float
    base_rate: float

    @property
    def change(self) -> float:
        return self.after - self.before

    @property
    def parts(self) -> tuple[Part, Part, Part]:
        return (
            Part("calibration", self.calibration, "Recalibrate."),
            Part(
                "discrimination",
                self.discrimination,
                "Check the input features, then retrain; recalibration cannot help.",
            ),
            Part(
                "base rate",
                self.base_rate,
                "Check the label feed and the population; alone it is no fault of the model.",
            ),
        )

    @property
    def cause(self) -> Part | None:
        """The largest part in the change's direction, if the change is over two standard errors."""
        if not abs(self.change) > max(2 * self.standard_error, 1e-12):
            return None
        return max(self.parts, key=lambda part: part.value * self.change)

    @property
    def summary(self) -> str:
        scores = f"from {self.before:.4g} to {self.after:.4g}"
        if math.isnan(self.standard_error):
            return f"The Brier score went {scores}; there are too few clusters to name a cause."
        if self.cause is None:
            return f"The Brier score went {scores}, which is within two standard errors."
        if self.change < 0:
            return f"The Brier score improved {scores}, mostly through {self.cause.name}."
        return f"The Brier score worsened {scores}, mostly through {self.cause.name}. " + (
            self.cause.action
        )


def brier_change(
    before: Sums, after: Sums, standard_error: float | None = None
) -> BrierChange | None:
    """Split the change between two sides, each a single series. None if either has one class.

    With R a side's `isotonic.best_score` and r its base rate: calibration is the change in
    Brier − R(r); discrimination is the mean of R₂ − R₁ at both base rates; base rate is the mean
    of R(r₂) − R(r₁) over both sides. The change in `resolution` would mix the last two.
    The sides are taken as independent, unless a paired `standard_error` is given.
    """
    sides = Statistics(Sums.stacked([before, after]))
    if not (sides.uncertainty > 0).all():
        return None
    blocks = isotonic.pooled(sides.groups)
    best = np.array([isotonic.best_score(blocks, np.full(2, rate)) for rate in sides.base_rate])
    if standard_error is None:
        variances = _error_variance(sides.groups) * sides.clusters.effect / sides.samples
        standard_error = math.sqrt(variances.sum())
    return BrierChange(
        before=float(sides.brier_score[0]),
        after=float(sides.brier_score[1]),
        standard_error=standard_error,
        calibration=float(np.diff(sides.brier_score - best.diagonal())[0]),
        discrimination=float(np.diff(best, axis=1).mean()),
        base_rate=float(np.diff(best, axis=0).mean()),
    )


def _error_variance(groups: Groups) -> Floats:
    """The variance over rows of (y−p)², for series that are not empty."""
    starts, p, _, n, positives, _ = groups.points
    rows, second, fourth = (
        np.add.reduceat(positives * (1 - p) ** power + (n - positives) * p**power, starts[:-1])
        for power in (0, 2, 4)
    )
    variance: Floats = np.maximum(fourth / rows - (second / rows) ** 2, 0)
    return variance


@dataclass(frozen=True, slots=True)
class Recalibration:
    """Replace p with expit(intercept + slope·logit p). The coefficients fit the rows on hand."""

    intercept: float
    slope: float
    brier_score: float
    recalibrated_brier_score: float
    """What such a fit scores on these rows when it is made on others. NaN with no others."""

    @property
    def gain(self) -> float:
        return self.brier_score - self.recalibrated_brier_score

    @property
    def formula(self) -> str:
        sign = "-" if self.slope < 0 else "+"
        return f"expit({self.intercept:.4g} {sign} {abs(self.slope):.4g} * logit(p))"


def recalibration(statistics: Statistics, index: int = 0) -> Recalibration | None:
    """None where the slope fit is undefined."""
    names = ("slope_intercept", "slope", "brier_score", "recalibrated_brier_score")
    found = Recalibration(*(float(statistics[name][index]) for name in names))
    return None if math.isnan(found.slope) else found


@dataclass(frozen=True, slots=True)
class PairedTest:
    """Two models on the ids that both scored. Undefined figures are NaN."""

    samples: int
    difference: float
    """The second model's Brier score less the first's: below 0, the second is better."""
    standard_error: float
    t: float
    degrees_of_freedom: float
    p_value: float

    def summary(self, first: str, second: str) -> str:
        rows = f"On the {self.samples:,} rows that both scored"
        if math.isnan(self.p_value):
            return (
                f"{rows}, the Brier scores differ by {abs(self.difference):.3g}. No test is "
                "possible: the difference never varies, or there are too few clusters."
            )
        evidence = f"by {abs(self.difference):.3g}, t = {self.t:.2f}, {p_text(self.p_value)}"
        if self.p_value >= SIGNIFICANCE:
            return f"{rows}, there is no evidence that either is better (they differ {evidence})."
        better, worse = (second, first) if self.difference < 0 else (first, second)
        return f"{rows}, {better} has a better Brier score than {worse} ({evidence})."


def pair_table(first: Floats, second: Floats, y: Mask, groups: Bytes) -> Floats:
    """What `paired_test` takes, from two models' probabilities for the same rows."""
    e = (y - second) ** 2 - (y - first) ** 2
    columns = [np.bincount(groups, weights, NO_GROUP + 1) for weights in (None, e, e * e)]
    return np.stack(columns, axis=1).astype(np.float64)


def paired_test(table: Floats) -> PairedTest | None:
    """Student's t on e = (y−p₂)² − (y−p₁)², from n, Σe and Σe² per cluster group (the last is for
    rows with no group). None with no rows; the test is undefined if e is constant.

    With groups, the squared standard error is Σ(Σe − n_g·mean e)²/((1−h)n²), h = Σ(n_g/n)², on
    1/h − 1 degrees of freedom, which must be at least 4. An ungrouped row is a group of its own.
    """
    n, total, squares = (float(column) for column in table.sum(axis=0))
    if n < 1:
        return None
    mean = total / n
    sizes, totals = table[:NO_GROUP, 0], table[:NO_GROUP, 1]
    alone, alone_total, alone_squares = table[NO_GROUP]
    h = float((sizes @ sizes + alone) / n**2)
    scatter = ((totals - sizes * mean) ** 2).sum()
    scatter += alone_squares - 2 * mean * alone_total + alone * mean**2
    freedom = 1 / h - 1
    enough = freedom >= LEAST_FREEDOM if sizes.any() else n > 1
    # The floor is what rounding leaves of a constant e, or of rows that were taken out again.
    if not enough or scatter <= 1e-10 * squares + 1e-24:
        return PairedTest(round(n), mean, math.nan, math.nan, freedom, math.nan)
    error = math.sqrt(scatter / (1 - h)) / n
    p_value = float(two_sided(np.array(mean / error), freedom))
    return PairedTest(round(n), mean, error, mean / error, freedom, p_value)


def p_text(p_value: float) -> str:
    """
    >>> p_text(0.0312), p_text(0.0)
    ('p = 0.031', 'p < 1e-300')
    """
    return "p < 1e-300" if p_value < 1e-300 else f"p = {p_value:.2g}"
