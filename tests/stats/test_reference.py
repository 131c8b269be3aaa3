"""Each statistic against an implementation that shares no code with it."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression

from monitor import evaluate
from monitor.stats.names import STATISTICS
from monitor.stats.statistics import Statistics
from tests.support.forecasts import (
    AWKWARD,
    EXPECTED,
    case_name,
    public_rows,
    simulated,
    sums_of,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:monitor")

ELSEWHERE = {
    *("design_effect", "cluster_z", "cluster_p_value", "recalibrated_brier_score", "ici"),
    *("guarded_z", "reliability_gap", "reliability_p_value", "certain_miss_p_value"),
}
"""These have tests of their own."""


def reference(p, y):
    n, rate, v, c = len(p), y.mean(), p * (1 - p), 1 - 2 * p
    two_classes = 0 < rate < 1
    brier = metrics.brier_score_loss(y, p, pos_label=1)
    z = ((y - p) ** 2 - v).sum() / np.sqrt(c**2 @ v) if c**2 @ v else None
    shift = (y - p).sum() / np.sqrt(v.sum()) if v.any() else None

    bins = np.searchsorted(np.arange(1, 10) / 10, p)
    m, o = (stats.binned_statistic(bins, of, bins=range(11)).statistic[bins] for of in (p, y))
    # scikit-learn pools probabilities that are under 1e-15 apart, which ranks never are.
    isotonic = np.mean((IsotonicRegression().fit_transform(stats.rankdata(p), y) - y) ** 2)

    x, binomial = logit(p.clip(1e-6, 1 - 1e-6)), sm.families.Binomial()
    intercept, line = None, (None, None)
    if two_classes:
        # From a start of 0, plain IRLS diverges where predictions of 0 and 1 are wrong.
        intercept = optimize.brentq(lambda a: (y - expit(a + x)).sum(), -40, 40, xtol=1e-13)
        if x[y == 1].min() < x[y == 0].max() and x[y == 0].min() < x[y == 1].max():
            line = sm.GLM(y, sm.add_constant(x), binomial).fit(tol=1e-12).params
    return {
        "samples": n,
        "positives": y.sum(),
        "base_rate": rate,
        "mean_prediction": p.mean(),
        "probability_min": p.min(),
        "probability_max": p.max(),
        "share_near_half": np.mean((p >= 0.45) & (p <= 0.55)),
        "spiegelhalter_z": z,
        "abs_z": z and abs(z),
        "spiegelhalter_p_value": None if z is None else 2 * stats.norm.sf(abs(z)),
        "observed_error": n * brier,
        "expected_error": v.sum(),
        "error_variance": c**2 @ v,
        "shift_z": shift,
        "shift_p_value": None if shift is None else 2 * stats.norm.sf(abs(shift)),
        "detectable_shift": 2.8 / np.sqrt(v.sum()) if v.any() else None,
        "certain_misses": np.sum(abs(p - y) == 1),
        "observed_expected_ratio": y.sum() / p.sum(),
        "intercept": intercept,
        "slope_intercept": line[0],
        "slope": line[1],
        "ece": abs(m - o).mean(),
        "brier_score": brier,
        "brier_skill": metrics.r2_score(y, p) if two_classes else None,
        "log_loss": metrics.log_loss(y, p, labels=[0, 1]),
        "reliability": np.mean((m - o) ** 2),
        "resolution": np.mean((o - rate) ** 2),
        "uncertainty": y.var(),
        "within_bin_variance": np.mean((p - m) ** 2),
        "within_bin_covariance": 2 * np.mean((p - m) * (y - o)),
        "corp_miscalibration": brier - isotonic,
        "corp_discrimination": y.var() - isotonic,
        "roc_auc": metrics.roc_auc_score(y, p) if two_classes else None,
        "pr_auc": metrics.average_precision_score(y, p) if rate else None,
        "tjur_d": p[y == 1].mean() - p[y == 0].mean() if two_classes else None,
    }


ON_POINTS = {
    "intercept": 1e-4,
    "slope": 1e-2,
    "slope_intercept": 1e-2,
    "roc_auc": 3e-3,
    "pr_auc": 1e-2,
    "corp_miscalibration": 1e-2,
    "corp_discrimination": 1e-2,
}
"""What the daemon's fine bins may cost, down to 57 rows. Every other statistic stays exact."""


def check(p, y):
    expected = reference(p, y)
    assert set(expected) == set(STATISTICS) - ELSEWHERE
    report, daemon = evaluate(p, y), Statistics(sums_of(p, y))
    for name, value in expected.items():
        if value is None:
            assert report[name] is None, name
            assert np.isnan(daemon[name][0]), name
        else:
            floor = 0 if name.endswith("p_value") else 1e-10
            assert report[name] == pytest.approx(value, rel=1e-7, abs=floor), name
            floor = ON_POINTS.get(name, floor)
            assert daemon[name][0] == pytest.approx(value, rel=1e-7, abs=floor), name


@pytest.mark.parametrize("case", EXPECTED, ids=case_name)
def test_public_forecasts(case):
    check(*public_rows(case))


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_inputs(name):
    check(*AWKWARD[name])


@pytest.mark.parametrize("case", EXPECTED, ids=case_name)
def test_recomputed_and_published_figures(case):
    report = evaluate(*public_rows(case), binning="distinct")
    names = {
        "n": "samples",
        "brier": "brier_score",
        "z": "spiegelhalter_z",
        "p_value": "spiegelhalter_p_value",
        "mcb": "corp_miscalibration",
        "dsc": "corp_discrimination",
        "unc": "uncertainty",
    }
    recomputed = {key: case[key] for key in ("n", "positives", "brier", "z", "p_value")}
    for key, value in (recomputed | case.get("murphy", {}) | case.get("corp", {})).items():
        expected = None if value is None else pytest.approx(value, rel=1e-9, abs=0)
        assert report[names.get(key, key)] == expected, key
    for key, value in case["published"].items():
        if key != "source":
            assert report[names.get(key, key)] == pytest.approx(value, abs=5e-4), key


def test_the_intercept_is_statsmodels_fit_with_an_offset():
    p, y = simulated(3_000, truth=lambda x: x + 0.4)
    fit = sm.GLM(y, np.ones(len(y)), sm.families.Binomial(), offset=logit(p)).fit(tol=1e-12)
    assert evaluate(p, y)["intercept"] == pytest.approx(fit.params[0], rel=1e-9)


def lowess_index(p, y):
    """The span is given in whole rows, since statsmodels rounds 2/3 of them down."""
    span = np.ceil(2 * len(p) / 3) / len(p)
    return abs(sm.nonparametric.lowess(y, p, span, it=0, return_sorted=False) - p).mean()


@pytest.mark.parametrize(
    "case", [case for case in EXPECTED if case["n"] <= 5_000 and case["z"]], ids=case_name
)
def test_ici_on_public_forecasts(case):
    p, y = public_rows(case)
    expected = lowess_index(p, y)
    assert evaluate(p, y)["ici"] == pytest.approx(expected, abs=1e-5 if len(p) > 2_048 else 1e-9)
    assert Statistics(sums_of(p, y))["ici"][0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", ["only negatives", "only positives", "exact 0 and 1"])
def test_ici_on_awkward_inputs(name):
    assert evaluate(*AWKWARD[name])["ici"] == pytest.approx(lowess_index(*AWKWARD[name]))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("one row", 0.7),
        ("constant", 0.1),
        ("nothing but 0 and 1", (6 + 9) / 100),
        # A line through at most two values with any weight passes through both their rates.
        ("three values", (60 + 30 + abs(650 - 0.7 * 1001)) / 3001),
    ],
)
def test_ici_where_the_smooth_is_the_observed_rate(name, expected):
    assert evaluate(*AWKWARD[name])["ici"] == pytest.approx(expected)


def test_ici_of_a_rare_event():
    p, y = (column[:5_000] for column in AWKWARD["base rate of 0.1%"])
    assert evaluate(p, y)["ici"] == pytest.approx(lowess_index(p, y), rel=1e-3)


@pytest.mark.parametrize("mean", [0, -6])
def test_merging_many_distinct_values_costs_little(mean):
    p, y = simulated(250_000, mean=mean, sd=1.5, truth=lambda x: 0.9 * x)
    report = evaluate(p, y)
    for name, value in reference(p, y).items():
        floor = 1e-5 if name in ON_POINTS and not name.startswith("corp") else 0
        assert report[name] == pytest.approx(value, rel=1e-7, abs=floor), name


def test_recalibration_is_fitted_on_the_preceding_window():
    (before_p, before_y), (p, y) = (
        simulated(20_000, seed=seed, truth=lambda x: 0.6 * x - 0.5) for seed in (1, 2)
    )
    fit = sm.Logit(before_y, sm.add_constant(logit(before_p))).fit(disp=False)
    expected = metrics.brier_score_loss(y, fit.predict(sm.add_constant(logit(p))))
    found = Statistics(sums_of(p, y), preceding=sums_of(before_p, before_y))
    assert found["recalibrated_brier_score"][0] == pytest.approx(expected, abs=1e-6)
    for preceding in (None, sums_of([], []), sums_of(p, 0 * y)):
        assert np.isnan(Statistics(sums_of(p, y), preceding=preceding)["recalibrated_brier_score"])


def test_a_report_never_scores_a_recalibration_on_the_rows_that_fitted_it():
    """In sample a fit gains on a sound model. Held out, it loses."""
    reports = [evaluate(*simulated(200, seed=seed)) for seed in range(40)]
    gains = [report["brier_score"] - report["recalibrated_brier_score"] for report in reports]
    assert np.mean(gains) < -0.001
