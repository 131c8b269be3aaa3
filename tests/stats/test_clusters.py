import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from monitor.stats.statistics import Statistics
from monitor.stats.sums import Sums
from tests.support.forecasts import simulated, sums_of, tallied

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def repeated(seed, clusters=300, copies=10, groups=64):
    p, y = simulated(clusters, seed=seed)
    return p.repeat(copies), y.repeat(copies), np.arange(clusters).repeat(copies) % groups


def test_with_equal_variances_cluster_z_is_statsmodels_cluster_robust_t():
    generator = np.random.default_rng(0)
    groups = np.arange(40).repeat(25)
    y = (generator.random(1_000) < generator.beta(2, 5, 40)[groups]).astype(float)
    fit = sm.OLS(y - 0.2, np.ones(1_000)).fit(
        cov_type="cluster", cov_kwds={"groups": groups}, use_t=True
    )
    found = Statistics(sums_of(np.full(1_000, 0.2), y, groups))
    for statistic, p_value in (("cluster_z", "cluster_p_value"), ("shift_z", "shift_p_value")):
        assert found[statistic][0] == pytest.approx(fit.tvalues[0])
        assert found[p_value][0] == pytest.approx(fit.pvalues[0])
    effect = 1_000 * fit.bse[0] ** 2 / 0.16
    assert found["design_effect"][0] == pytest.approx(effect)
    assert found["detectable_shift"][0] == pytest.approx(2.8 * np.sqrt(effect / 160))
    assert found.inflation[0] == pytest.approx(effect * 39 / 25 * np.expm1(25 / 39))


def test_cluster_z_keeps_its_size_where_z_does_not():
    found = Statistics(Sums.stacked([sums_of(*repeated(seed)) for seed in range(600)]))
    low, high = np.array(stats.binom.interval(0.999, 600, 0.05)) / 600
    assert low < np.mean(found["cluster_p_value"] < 0.05) < high
    assert low < np.mean(found["shift_p_value"] < 0.05) < high
    assert np.mean(found["spiegelhalter_p_value"] < 0.05) > 0.45
    assert found["design_effect"].mean() == pytest.approx(10, rel=0.05)


def test_a_real_shift_does_not_pass_for_clustering_when_groups_are_unequal():
    p, y = simulated(60_000, mean=-2, truth=lambda x: x + 0.5)
    groups = np.random.default_rng(1).geometric(0.1, len(p)) % 64
    found = Statistics(sums_of(p, y, groups))
    assert found["design_effect"][0] < 2.5
    assert found["cluster_z"][0] > 15


def test_without_clusters_nothing_is_inflated():
    found = Statistics(Sums.stacked([sums_of(*simulated(100)), sums_of(*repeated(0))]))
    assert found.inflation[0] == 1
    assert np.isnan([found[name][0] for name in ("design_effect", "cluster_z")]).all()
    assert found.inflation[1] > 5


@pytest.mark.parametrize(("groups", "defined"), [(1, False), (4, False), (5, True)])
def test_tests_need_five_clusters(groups, defined):
    found = Statistics(sums_of(*tallied((0.3, 100, 31)), np.arange(100) % groups))
    values = [found[name][0] for name in ("design_effect", "cluster_z", "shift_z", "guarded_z")]
    assert np.isfinite([*values, found.inflation[0]]).tolist() == [defined] * 5
    assert np.isfinite(found["spiegelhalter_z"][0])


def test_alerts_see_clustering_that_cancels_out_of_z():
    """Each cluster's rows at 0.3 and 0.7 share a label, so their terms in S nearly cancel."""
    p = np.tile([0.3, 0.7], 64 * 20)
    groups = np.arange(64).repeat(40)
    found = Statistics(sums_of(p, groups % 2, groups))
    assert found["design_effect"][0] == 1
    assert found.inflation[0] > 40


def test_a_window_is_inflated_at_least_as_much_as_the_last_seven_days():
    window = sums_of(*repeated(0, copies=1))
    week = Statistics(sums_of(*repeated(1)))
    assert Statistics(window).inflation[0] < 2
    assert Statistics(window, least_inflation=week.inflation).inflation[0] == week.inflation[0]
    few = Statistics(sums_of(*repeated(1, groups=3)))
    assert np.isnan(Statistics(window, least_inflation=few.inflation).inflation[0])
