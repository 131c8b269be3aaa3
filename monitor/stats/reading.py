"""One series' statistics in plain language.

Direction is never read from Z's sign, a test that does not reject is never called a pass, and
size is given beside significance.
"""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from monitor.phrases import counted
from monitor.stats.comparison import SIGNIFICANCE, p_text, recalibration
from monitor.stats.evidence import PValues
from monitor.stats.fits import recalibrated_error
from monitor.stats.statistics import Statistics

Verdict = Literal["miscalibrated", "small", "weak_evidence", "no_evidence", "untestable", "no_data"]

_STRONG = 0.005
"""Two tests are read, so a sound model has a p-value under 0.05 up to one time in ten."""
_HARMLESS_LOG_ODDS = 0.05
_HARMLESS_GAP = 0.10


@dataclass(frozen=True, slots=True)
class Reading:
    verdict: Verdict
    headline: str
    details: tuple[str, ...] = ()
    action: str = ""
    """What to do next."""
    gap: float = 0.0
    """`reliability_gap`, or 0 where that is undefined."""

    @property
    def rank(self) -> tuple[int, float]:
        """Sorts the worst first."""
        return get_args(Verdict).index(self.verdict), -self.gap

    @property
    def sentences(self) -> list[str]:
        return [text for text in (self.headline, *self.details, self.action) if text]

    def __str__(self) -> str:
        return " ".join(self.sentences)


def reading(statistics: Statistics, index: int = 0) -> Reading:
    """Read one series. It computes statistics for all of them, so pass few."""
    return _Reader(statistics, index).read()


class _Reader:
    def __init__(self, statistics: Statistics, index: int) -> None:
        self.statistics = statistics
        self.index = index
        self.clustered = bool(statistics.clusters.present[index])
        self.p_values = PValues.of(statistics, index)
        self.effect = float(statistics.clusters.effect[index])

    def __getitem__(self, name: str) -> float:
        return float(self.statistics[name][self.index])

    def read(self) -> Reading:
        if not self["samples"]:
            return Reading("no_data", "There are no labelled predictions to judge.")
        verdict, headline = self.verdict()
        rejected = verdict in ("weak_evidence", "small", "miscalibrated")
        findings = [self.shift(), self.slope(), self.worst_bin()] if rejected else []
        details = [
            self.evidence(),
            self.skew(),
            self.power() if verdict == "no_evidence" else "",
            *findings,
            self.certainty(),
            self.clusters(),
            self.discrimination(),
        ]
        gap = float(np.nan_to_num(self["reliability_gap"]))
        return Reading(verdict, headline, tuple(filter(None, details)), self.action(verdict), gap)

    def verdict(self) -> tuple[Verdict, str]:
        least = self.p_values.least
        if least < _STRONG and self.harmless():
            return "small", "Miscalibration is detectable on this many rows, but small."
        if least < _STRONG:
            return "miscalibrated", "Strong evidence of miscalibration."
        if least < SIGNIFICANCE:
            return "weak_evidence", "Weak evidence of miscalibration."
        if math.isnan(self.effect):
            return "untestable", "There are too few clusters to test calibration."
        if self["certain_misses"]:
            return "small", "It claimed certainty and was wrong, though rounding could explain it."
        if math.isnan(least):
            return "untestable", "Calibration cannot be tested: every prediction is 0 or 1."
        return "no_evidence", "No evidence of miscalibration."

    def harmless(self) -> bool:
        return (
            abs(self["intercept"]) < _HARMLESS_LOG_ODDS
            and not abs(self["slope"] - 1) >= _HARMLESS_LOG_ODDS
            and self["reliability_gap"] < _HARMLESS_GAP
            and not self.p_values.certainty < SIGNIFICANCE
        )

    def evidence(self) -> str:
        rows = f"On {counted(self['samples'], 'row')} with {counted(self['positives'], 'positive')}"
        if math.isnan(self["spiegelhalter_z"]):
            tests = ["Z is undefined, since every prediction is 0, 0.5 or 1"]
        elif not self.clustered:
            tests = [f"Z = {self['spiegelhalter_z']:.2f} ({p_text(self['spiegelhalter_p_value'])})"]
        elif math.isnan(self["cluster_z"]):
            tests = [f"Z would be {self['spiegelhalter_z']:.2f} if rows were independent"]
        else:
            tests = [
                f"Z = {self['cluster_z']:.2f} allowing for clusters "
                f"({p_text(self['cluster_p_value'])})"
            ]
        if not math.isnan(self["shift_p_value"]):
            tests.append(f"the test for an overall shift gives {p_text(self['shift_p_value'])}")
        if not math.isnan(self.p_values.by_range):
            tests.append(f"the test by range gives {p_text(self.p_values.by_range)}")
        return f"{rows}, {'; '.join(tests)}."

    def skew(self) -> str:
        """Said when it is why the verdict is milder than the p-values above suggest."""
        z = self["cluster_p_value" if self.clustered else "spiegelhalter_p_value"]
        plain, least = np.fmin(z, self["shift_p_value"]), self.p_values.least
        if not any(plain < level <= least for level in (_STRONG, SIGNIFICANCE)):
            return ""
        return f"Such tests overstate rare outcomes; allowing for that, {p_text(least)}."

    def power(self) -> str:
        shift = self["detectable_shift"]
        if not shift < 3:
            return "These rows hold too little information to reveal even a large error."
        rate = self["mean_prediction"]
        moved = rate / (rate + (1 - rate) * math.exp(-shift))
        return (
            f"These rows would reveal a log-odds shift of {shift:.2g} (such as {_percent(rate)} "
            f"really being {_percent(moved)}) four times in five; smaller errors may go unseen."
        )

    def shift(self) -> str:
        if not self.p_values.shift < SIGNIFICANCE:
            return ""
        sizes = [
            text.format(self[name])
            for name, text in (
                ("observed_expected_ratio", "observed/expected {:.3g}"),
                ("intercept", "intercept {:+.2g}"),
            )
            if not math.isnan(self[name])
        ]
        return (
            f"Overall, predictions are too {'low' if self['shift_z'] > 0 else 'high'}: they "
            f"average {_percent(self['mean_prediction'])}, and {_percent(self['base_rate'])} were "
            f"positive{' (' + ', '.join(sizes) + ')' if sizes else ''}."
        )

    def slope(self) -> str:
        """Mentioned when it lies over two standard errors from 1."""
        slope = self["slope"]
        if math.isnan(slope):
            return ""
        points = self.statistics.groups.points
        own = slice(points.starts[self.index], points.starts[self.index + 1])
        x = points.logits[own]
        weights = points.n[own] * (1 - np.tanh((self["slope_intercept"] + slope * x) / 2) ** 2) / 4
        information = weights @ (x - weights @ x / weights.sum()) ** 2
        if not (slope - 1) ** 2 * information > 4 * self.effect:
            return ""
        if slope < 0 and slope**2 * information > 4 * self.effect:
            return (
                f"Higher predictions go with fewer positives (slope {slope:.2f}): check that the "
                "probability and the label are for the same class."
            )
        fault = "too extreme" if slope < 1 else "too cautious"
        return f"Predictions are {fault} (slope {slope:.2f}, ideally 1)."

    def worst_bin(self) -> str:
        """Of the bins whose gap is beyond noise, the one that adds most to `reliability`."""
        bins, row = self.statistics.bins, self.index
        low, high = (limit[row] for limit in bins.interval(self.statistics.clusters.effect))
        mean = bins.mean_prediction[row]
        off = (mean < low) | (mean > high)
        if not off.any() or np.count_nonzero(bins.samples[row]) < 2:
            return ""
        worst = row, int(np.where(off, bins.samples[row] * bins.gap[row] ** 2, -1).argmax())
        lower, upper = f"{bins.lower[worst]:.3g}", f"{bins.upper[worst]:.3g}"
        return (
            f"The gap weighs most {f'at {lower}' if lower == upper else f'from {lower} to {upper}'}"
            f": {_percent(bins.mean_prediction[worst])} predicted and "
            f"{_percent(bins.observed_rate[worst])} observed, on "
            f"{counted(bins.samples[worst], 'row')}."
        )

    def certainty(self) -> str:
        if not self["certain_misses"]:
            return ""
        return f"It was wrong on {counted(self['certain_misses'], 'prediction')} of exactly 0 or 1."

    def clusters(self) -> str:
        if math.isnan(self.effect):
            return "The tests need at least five clusters of comparable size."
        if not self["design_effect"] >= 1.5:
            return ""
        return (
            f"Rows within a cluster repeat each other (design effect {self['design_effect']:.3g}): "
            f"taken as independent, they would give Z = {self['spiegelhalter_z']:.2f}."
        )

    def discrimination(self) -> str:
        if math.isnan(self["roc_auc"]):
            return f"Every label is {self['base_rate']:.0f}, so discrimination cannot be measured."
        if self["probability_min"] == self["probability_max"]:
            return "Every prediction is the same, so it does not tell positives from negatives."
        return ""

    def action(self, verdict: Verdict) -> str:
        if verdict == "untestable":
            return ""
        if verdict == "no_evidence":
            if not (self["detectable_shift"] < 1 or self["corp_miscalibration"] < 1e-9):
                return "Gather more labelled rows before relying on this."
            return (
                "As far as these rows show, there is nothing to recover by recalibration; a "
                "better score takes a model that discriminates better."
            )
        if not self["uncertainty"] and verdict == "miscalibrated":
            return "Check the label feed before changing the model."
        if self.p_values.least >= SIGNIFICANCE:
            return "Log probabilities with more digits, and keep them off 0 and 1."
        opening = {
            "weak_evidence": "A sound model shows this up to one time in ten. If it persists on "
            "fresh rows, it needs recalibrating",
            "small": "There is little to gain. If it matters, recalibrate",
        }.get(verdict, "It needs recalibrating")
        return f"{opening}: {self.remedy()}"

    def own_gain(self) -> float:
        """What the fit gains on the rows that made it."""
        found = self.statistics
        errors = recalibrated_error(found.groups.points, found.slope_intercept, found.slope)
        return self["brier_score"] - float(errors[self.index]) / self["samples"]

    def remedy(self) -> str:
        fit = recalibration(self.statistics, self.index)
        if not self["uncertainty"]:
            return "there is nothing to fit until both outcomes have occurred."
        if fit is None and self["probability_min"] == self["probability_max"]:
            return f"predict the base rate, {_percent(self['base_rate'])}."
        if fit and self.statistics.preceding is not None and fit.gain < self.own_gain() / 2:
            return (
                f"{fit.formula} fits these rows, but a fit on the window before helps them far "
                "less, so first find out what changed."
            )
        if fit is None or (fit.gain <= 0 and self["corp_miscalibration"] > 0):
            reason = "cannot be fitted" if fit is None else "gains nothing on held-out rows"
            return (
                f"a logistic recalibration {reason}, but an isotonic one would take up to "
                f"{self['corp_miscalibration']:.2g} off the Brier score of "
                f"{self['brier_score']:.4g}."
            )
        if not fit.gain > 0:
            return f"use {fit.formula}, after checking it on held-out rows."
        return (
            f"use {fit.formula}. On held-out rows, such a fit takes the Brier score from "
            f"{fit.brier_score:.4g} to {fit.recalibrated_brier_score:.4g} "
            f"(a gain of {fit.gain:.2g})."
        )


def _percent(share: float) -> str:
    """Three digits, counted from whichever of 0% and 100% is nearer."""
    distance = 100 * min(share, 1 - share)
    if distance < 1e-9:
        return f"{100 * share:.0f}%"
    decimals = max(1, 2 - math.floor(math.log10(distance)))
    return f"{100 * share:.{decimals}f}".rstrip("0").rstrip(".") + "%"
