import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit, logit
from sklearn.isotonic import IsotonicRegression

from monitor.stats.comparison import brier_change, pair_table, paired_test
from monitor.stats.sums import NO_GROUP
from tests.support.forecasts import AWKWARD, simulated, sums_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:monitor")


def scored(rate, separation=1.5, *, assumed_rate=0.1, shift=0.0, seed=0, count=100_000):
    """Binormal scores, calibrated for `assumed_rate` and then shifted in log-odds."""
    generator = np.random.default_rng(seed)
    y = generator.random(count) < rate
    score = generator.normal(separation * y)
    return expit(separation * (score - separation / 2) + logit(assumed_rate) + shift), y * 1.0


@pytest.mark.parametrize(
    ("after", "cause", "action"),
    [
        ({"rate": 0.1, "shift": 1}, "calibration", "Recalibrate"),
        ({"rate": 0.1, "separation": 0.7}, "discrimination", "then retrain"),
        ({"rate": 0.2}, "base rate", "Check the label feed"),
    ],
)
def test_the_cause_is_what_was_changed(after, cause, action):
    before, after = sums_of(*scored(0.1)), sums_of(*scored(**after, seed=1))
    change = brier_change(before, after)
    assert change.cause.name == cause
    assert action in change.summary
    assert sum(part.value for part in change.parts) == pytest.approx(change.change)
    if cause != "discrimination":
        assert abs(change.discrimination) < 0.002
    reverse = brier_change(after, before)
    assert reverse.cause.name == cause
    assert "improved" in reverse.summary
    assert action not in reverse.summary


def test_the_parts_match_weighted_isotonic_regression():
    sides = [simulated(3_000, seed=1), simulated(2_000, seed=2, mean=-1, truth=lambda x: x / 2)]
    sides = [(p.round(2).clip(0.1, 0.9), y) for p, y in sides]

    def best(p, y, rate):
        weights = np.where(y, rate / y.mean(), (1 - rate) / (1 - y.mean()))
        fitted = IsotonicRegression().fit(p, y, sample_weight=weights).predict(p)
        return np.average((fitted - y) ** 2, weights=weights)

    (a, b), (c, d) = ([best(*side, y.mean()) for _, y in sides] for side in sides)
    errors = [(y - p) ** 2 for p, y in sides]
    change = brier_change(*(sums_of(*side) for side in sides))
    assert change.calibration == pytest.approx(errors[1].mean() - d - errors[0].mean() + a)
    assert change.discrimination == pytest.approx((c - a + d - b) / 2)
    assert change.base_rate == pytest.approx((b - a + d - c) / 2)
    assert change.standard_error == pytest.approx(np.hypot(*(stats.sem(e, ddof=0) for e in errors)))


def test_noise_is_seldom_given_a_cause():
    sides = [sums_of(*simulated(1_000, seed=seed)) for seed in range(1_000)]
    changes = [brier_change(*sides[index : index + 2]) for index in range(0, 1_000, 2)]
    low, high = stats.binom.interval(0.999, 500, 2 * stats.norm.sf(2))
    assert low <= sum(change.cause is not None for change in changes) <= high


def test_one_class_has_no_parts():
    assert brier_change(sums_of(*simulated(100)), sums_of(*AWKWARD["only negatives"])) is None
    assert brier_change(sums_of([], []), sums_of(*simulated(100))) is None


def rivals(count):
    first, y = simulated(count)
    second = expit(logit(first) + np.random.default_rng(5).normal(0, 0.4, count))
    return first, second, y > 0


def test_the_paired_test_is_scipys():
    first, second, y = rivals(500)
    expected = stats.ttest_rel((y - second) ** 2, (y - first) ** 2)
    found = paired_test(pair_table(first, second, y, np.full(500, NO_GROUP)))
    assert (found.t, found.p_value, found.degrees_of_freedom) == pytest.approx(
        (expected.statistic, expected.pvalue, 499)
    )


def test_with_equal_clusters_the_paired_test_is_statsmodels():
    first, second, y = rivals(600)
    groups = np.arange(600) % 30
    expected = sm.OLS((y - second) ** 2 - (y - first) ** 2, np.ones(600)).fit(
        cov_type="cluster", cov_kwds={"groups": groups}, use_t=True
    )
    found = paired_test(pair_table(first, second, y, groups))
    assert (found.t, found.p_value) == pytest.approx((expected.tvalues[0], expected.pvalues[0]))


@pytest.mark.parametrize(
    ("first", "second", "groups"),
    [([0.3] * 50, [0.3] * 50, NO_GROUP), ([0.3] * 50, [0.1] * 50, NO_GROUP), ([0.3], [0.1], 0)],
)
def test_a_difference_that_never_varies_has_no_test(first, second, groups):
    count = len(first)
    table = pair_table(np.array(first), np.array(second), np.ones(count), np.full(count, groups))
    found = paired_test(table)
    assert np.isnan(found.p_value)
    assert "No test is possible" in found.summary("a", "b")


def test_no_shared_rows_are_no_test():
    assert paired_test(np.zeros((65, 3))) is None
