"""Every statistic, for many series at once, computed when first asked for.

Throughout, p is a probability, y its label, v = p(1−p), c = 1−2p, N the number of rows and r the
base rate. An undefined value is NaN. With no rows, only the counts are defined.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from monitor.arrays import Floats, Mask
from monitor.stats import curves, fits, guarded, isotonic
from monitor.stats.bins import Bins, Thresholds
from monitor.stats.clusters import Clusters, two_sided
from monitor.stats.groups import Groups
from monitor.stats.names import STATISTICS
from monitor.stats.options import DEFAULTS, Options
from monitor.stats.ratio import ratio
from monitor.stats.sums import ERRORS, INFORMATION, VARIANCE, Sums


class Statistics(Mapping[str, Floats]):
    """The statistics by public name, one element per series.

    `preceding` is the window before this one, on which recalibration is fitted. `least_inflation`
    is the φ of the last 7 days, a floor for this window's. `unseen` is the share of positives not
    yet labelled, under `missing_label: negative`. A caller that holds the rows may pass finer
    `groups` than the sums' bins, and `halves` of the rows, each recalibrated by the other's fit.
    """

    def __init__(
        self,
        sums: Sums,
        options: Options = DEFAULTS,
        *,
        preceding: Sums | None = None,
        least_inflation: Floats | None = None,
        unseen: float = 0.0,
        groups: Groups | None = None,
        halves: tuple[Sums, Sums] | None = None,
    ) -> None:
        self.sums = sums
        self.options = options
        self.preceding = preceding
        self._least_inflation = least_inflation
        self._unseen = unseen
        self._groups = groups
        self._halves = halves

    def __getitem__(self, name: str) -> Floats:
        if name not in STATISTICS:
            raise KeyError(name)
        values: Floats = getattr(self, name)
        return values

    def __contains__(self, name: object) -> bool:
        return name in STATISTICS

    def __iter__(self) -> Iterator[str]:
        return iter(STATISTICS)

    def __len__(self) -> int:
        return len(STATISTICS)

    def forget_groups(self) -> None:
        """They outweigh the sums, and are of no more use once the rules have been judged."""
        vars(self).pop("groups", None)

    def fine_bins(self, series: int) -> Floats:
        bins: Floats = self.sums.bins[series]
        return bins

    @cached_property
    def groups(self) -> Groups:
        return self._groups or Groups.of_sums(self.sums)

    @cached_property
    def bins(self) -> Bins:
        return Bins.of(self.groups, self.options)

    @cached_property
    def thresholds(self) -> Thresholds:
        return Thresholds.of(self.groups, self.options)

    @cached_property
    def clusters(self) -> Clusters:
        return Clusters.of(self.sums)

    @cached_property
    def inflation(self) -> Floats:
        """φ, by which alerts widen their tests: 1 without clusters, NaN with too few of them."""
        own, least = self.clusters.inflation, self._least_inflation
        return own if least is None else np.maximum(own, least)

    def _sum(self, slot: int, column: int) -> Floats:
        """A sum of terms that are never negative, though removing rows can round it below 0."""
        return np.maximum(self.sums.table[:, slot, column], 0)

    def _where(self, defined: Mask, values: Floats) -> Floats:
        return np.where(defined, values, np.nan)

    # What was measured

    @cached_property
    def samples(self) -> Floats:
        return self._sum(ERRORS, 0)

    @cached_property
    def positives(self) -> Floats:
        return self.groups.totals(self.groups.table[1])

    @cached_property
    def _predicted(self) -> Floats:
        return np.maximum(self.groups.totals(self.groups.table[2]), 0)

    @cached_property
    def base_rate(self) -> Floats:
        return ratio(self.positives, self.samples)

    @cached_property
    def mean_prediction(self) -> Floats:
        return np.minimum(ratio(self._predicted, self.samples), 1)

    @cached_property
    def probability_min(self) -> Floats:
        least = self.sums.extremes[:, 0]
        return self._where((self.samples > 0) & np.isfinite(least), least)

    @cached_property
    def probability_max(self) -> Floats:
        greatest = self.sums.extremes[:, 1]
        return self._where((self.samples > 0) & np.isfinite(greatest), greatest)

    @cached_property
    def share_near_half(self) -> Floats:
        return ratio(self._sum(INFORMATION, 2), self.samples)

    # Evidence of miscalibration

    @cached_property
    def spiegelhalter_z(self) -> Floats:
        """Σ(y−p)c / √Σc²v (Spiegelhalter 1986), standard normal if the probabilities are true and
        rows independent. Undefined when every p is 0, 0.5 or 1."""
        return ratio(self.sums.table[:, ERRORS, 1], np.sqrt(self._sum(VARIANCE, 1)))

    @cached_property
    def abs_z(self) -> Floats:
        return np.abs(self.spiegelhalter_z)

    @cached_property
    def spiegelhalter_p_value(self) -> Floats:
        return two_sided(self.spiegelhalter_z)

    @cached_property
    def observed_error(self) -> Floats:
        """Σ(y−p)²."""
        return self._where(self.samples > 0, self._sum(ERRORS, 2))

    @cached_property
    def expected_error(self) -> Floats:
        """Σv."""
        return self._where(self.samples > 0, self._sum(INFORMATION, 1))

    @cached_property
    def error_variance(self) -> Floats:
        """Σc²v."""
        return self._where(self.samples > 0, self._sum(VARIANCE, 1))

    @cached_property
    def design_effect(self) -> Floats:
        """See `clusters.Design`. Undefined without clusters, with too few, or where Z is."""
        return self._where(np.isfinite(self.clusters.error.freedom), self.clusters.error.effect)

    @cached_property
    def cluster_z(self) -> Floats:
        """Z/√d, which follows Student's t."""
        return self.spiegelhalter_z / np.sqrt(self.design_effect)

    @cached_property
    def cluster_p_value(self) -> Floats:
        return two_sided(self.cluster_z, self.clusters.error.freedom)

    @cached_property
    def _shift_deviation(self) -> Floats:
        return np.sqrt(self.expected_error * self.clusters.shift.effect)

    @cached_property
    def shift_z(self) -> Floats:
        """Σ(y−p)/√(dΣv), the score test for a shift in log-odds, to which Z can be blind.
        Undefined when every p is 0 or 1, or with too few clusters."""
        return ratio(self.positives - self._predicted, self._shift_deviation)

    @cached_property
    def shift_p_value(self) -> Floats:
        return two_sided(self.shift_z, self.clusters.shift.freedom)

    @cached_property
    def detectable_shift(self) -> Floats:
        """2.80·√(d/Σv): what `shift_z` finds with 80% power at the 5% level."""
        return ratio(2.80 * self.clusters.shift.effect, self._shift_deviation)

    @cached_property
    def certain_misses(self) -> Floats:
        return self._sum(ERRORS, 4)

    # Direction and size

    @cached_property
    def observed_expected_ratio(self) -> Floats:
        """Σy/Σp. Undefined when every p is 0."""
        all_zero = (self.expected_error == 0) & (self._predicted < 0.5)
        return self._where(~all_zero, ratio(self.positives, self._predicted))

    @cached_property
    def intercept(self) -> Floats:
        return fits.fit_intercept(self.groups.points)

    @cached_property
    def _slope_fit(self) -> tuple[Floats, Floats]:
        return fits.fit_slope(self.groups.points)

    @property
    def slope_intercept(self) -> Floats:
        return self._slope_fit[0]

    @property
    def slope(self) -> Floats:
        return self._slope_fit[1]

    @cached_property
    def ece(self) -> Floats:
        """Σw·abs(m−o), over bins with weight w, mean prediction m and observed rate o."""
        return self.bins.mean(np.abs(self.bins.gap))

    @cached_property
    def ici(self) -> Floats:
        return curves.integrated_calibration_index(self.groups)

    # Overall scores

    @cached_property
    def brier_score(self) -> Floats:
        """Σ(y−p)²/N (Brier 1950)."""
        return self.observed_error / self.samples

    @cached_property
    def brier_skill(self) -> Floats:
        """1 − Brier/(r(1−r)). Undefined with one class."""
        return 1 - ratio(self.brier_score, self.uncertainty)

    @cached_property
    def log_loss(self) -> Floats:
        """−mean ln P(y), with p clipped to 2⁻⁵² from 0 and 1."""
        return ratio(self._sum(ERRORS, 3), self.samples)

    @cached_property
    def recalibrated_brier_score(self) -> Floats:
        """The Brier score after a slope fit made on other rows. Undefined where that fit is."""
        if self._halves:
            one, other = (Groups.of_sums(half).points for half in self._halves)
            folds = [(one, other), (other, one)]
        elif self.preceding is not None:
            folds = [(Groups.of_sums(self.preceding).points, self.groups.points)]
        else:
            return np.full(len(self.sums), np.nan)
        errors = [fits.recalibrated_error(rows, *fits.fit_slope(basis)) for basis, rows in folds]
        fitted = np.all([np.diff(basis.starts) > 0 for basis, _ in folds], axis=0)
        return self._where(fitted, ratio(np.sum(errors, axis=0), self.samples))

    # The Murphy (1973) decomposition, with two further terms that make it exact for any bins:
    # Brier = reliability − resolution + uncertainty + within-bin variance − within-bin covariance.

    @cached_property
    def reliability(self) -> Floats:
        """Σw(m−o)²."""
        return self.bins.mean(self.bins.gap**2)

    @cached_property
    def resolution(self) -> Floats:
        """Σw(o−r)²."""
        return self.bins.mean((self.bins.observed_rate - self.base_rate[:, None]) ** 2)

    @cached_property
    def uncertainty(self) -> Floats:
        """r(1−r)."""
        return self.base_rate * (1 - self.base_rate)

    def _within_bins(self, column: int, of_means: Floats) -> Floats:
        moment = ratio(self.groups.totals(self.groups.table[column]), self.samples)
        within = moment - self.bins.mean(self.bins.mean_prediction * of_means)
        return np.where(np.abs(within) < 1e-13 * moment, 0.0, within)

    @cached_property
    def within_bin_variance(self) -> Floats:
        """Σ(p−m)²/N."""
        return np.maximum(self._within_bins(3, self.bins.mean_prediction), 0)

    @cached_property
    def within_bin_covariance(self) -> Floats:
        """2Σ(p−m)(y−o)/N."""
        return 2 * self._within_bins(4, self.bins.observed_rate)

    @cached_property
    def _isotonic_score(self) -> Floats:
        return isotonic.best_score(isotonic.pooled(self.groups), self.base_rate)

    @cached_property
    def corp_miscalibration(self) -> Floats:
        """The Brier score less `isotonic.best_score`."""
        return np.maximum(self.brier_score - self._isotonic_score, 0)

    @cached_property
    def corp_discrimination(self) -> Floats:
        """r(1−r) less `isotonic.best_score`."""
        return np.maximum(self.uncertainty - self._isotonic_score, 0)

    # Discrimination

    @cached_property
    def _areas(self) -> tuple[Floats, Floats]:
        return curves.areas(self.groups.points)

    @property
    def roc_auc(self) -> Floats:
        return self._areas[0]

    @property
    def pr_auc(self) -> Floats:
        return self._areas[1]

    @cached_property
    def tjur_d(self) -> Floats:
        """Mean p of positives less mean p of negatives. Undefined with one class."""
        of_positives = self.groups.totals(self.groups.table[4])
        return ratio(of_positives, self.positives) - ratio(
            self._predicted - of_positives, self.samples - self.positives
        )

    # What the default rules read

    @cached_property
    def guarded_z(self) -> Floats:
        return guarded.guarded_z(self.sums, self.inflation, self._unseen)

    @cached_property
    def _reliability_test(self) -> tuple[Floats, Floats]:
        return guarded.reliability_test(self.sums, self.inflation, self._unseen)

    @property
    def reliability_gap(self) -> Floats:
        return self._reliability_test[0]

    @property
    def reliability_p_value(self) -> Floats:
        return self._reliability_test[1]

    @cached_property
    def certain_miss_p_value(self) -> Floats:
        return guarded.certain_miss_p_value(self.sums, self.inflation, self._unseen)
