"""Worked examples, binning rules, and what must hold for any rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression
from statsmodels.stats.proportion import proportion_confint

from monitor.config.statistics import StatisticsOptions
from monitor.stats.grid import EDGES
from monitor.stats.names import COUNTS, STATISTICS
from monitor.stats.options import Choices
from monitor.stats.reading import reading
from monitor.stats.statistics import Statistics
from monitor.stats.sums import Sums
from tests.support.forecasts import AWKWARD, simulated, sums_of, tallied

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RULES = [
    Choices(),
    Choices("equal_count", 7, (0.2,)),
    Choices("isotonic"),
    Choices(bins=(0.001, 0.3)),
]


def values_of(rows, *names):
    statistics = Statistics(sums_of(*rows))
    return [statistics[name][0] for name in names]


def test_spiegelhalters_worked_example():
    rows = [0.10, 0.90, 0.21, 0.90, 0.50], [0, 1, 0, 1, 0]
    sums = values_of(rows, "observed_error", "expected_error", "error_variance")
    assert sums == pytest.approx([0.3241, 0.6859, 0.22860876])
    test = values_of(rows, "spiegelhalter_z", "spiegelhalter_p_value")
    assert test == pytest.approx([-0.757, 0.449], abs=5e-4)


@pytest.mark.parametrize(
    ("groups", "terms"),
    [([(0.2, 400, 80)], [0, 0, 0.16]), ([(0.273, 300, 30), (0.673, 100, 50)], [0.03, 0.03, 0.16])],
)
def test_murphys_worked_example(groups, terms):
    found = values_of(tallied(*groups), "reliability", "resolution", "uncertainty", "brier_score")
    assert found == pytest.approx([*terms, 0.16], abs=1e-4)


def test_the_worked_pane():
    rows = tallied((0.1, 1000, 160), (0.3, 1000, 330), (0.7, 1000, 650))
    names = "spiegelhalter_z", "guarded_z", "reliability_gap", "reliability_p_value"
    found = values_of(rows, *names, "detectable_shift")
    assert found == pytest.approx([7.161, 5.892, 0.2581, 7.01e-11, 0.124], rel=1e-3, abs=0)


@pytest.mark.parametrize("options", RULES)
@pytest.mark.parametrize("count", [0, 3])
def test_with_no_rows_only_counts_are_defined(options, count):
    statistics = Statistics(Sums.empty(count), options, preceding=Sums.empty(count))
    for name, values in statistics.items():
        np.testing.assert_array_equal(values, np.full(count, 0 if name in COUNTS else np.nan))
    assert len(statistics.bins.gap) == len(statistics.thresholds.precision) == count


@pytest.mark.parametrize("options", RULES)
def test_a_series_is_not_affected_by_its_neighbours(options):
    empty = Sums.empty(1)
    parts = [empty, *(sums_of(*rows) for rows in AWKWARD.values()), empty, empty]
    parts.insert(4, empty)
    earlier = parts[::-1]
    together = Statistics(Sums.stacked(parts), options, preceding=Sums.stacked(earlier))
    for index, part in enumerate(parts):
        alone = Statistics(part, options, preceding=earlier[index])
        for name in STATISTICS:
            np.testing.assert_allclose(
                together[name][index], alone[name][0], 1e-9, 1e-15, True, name
            )
        assert reading(together, index).sentences == reading(alone).sentences


probabilities = st.floats(0, 1) | st.sampled_from([0, 1, 0.5, 0.1, 0.3, 1e-7, 1 - 1e-7, 5e-324])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(probabilities, st.booleans()), min_size=1, max_size=30),
    st.sampled_from(RULES),
)
def test_the_murphy_terms_sum_to_the_brier_score_and_nothing_is_infinite(rows, options):
    p, y = np.array(rows).T
    statistics = Statistics(sums_of(p, y), options, preceding=sums_of(p, y))
    found = {name: values[0] for name, values in statistics.items()}
    total = found["reliability"] - found["resolution"] + found["uncertainty"]
    total += found["within_bin_variance"] - found["within_bin_covariance"]
    assert total == pytest.approx(np.mean((y - p) ** 2), abs=1e-12)
    assert not np.isinf(list(found.values())).any()
    assert 0 <= found["ici"] < 2
    assert "nan" not in str(reading(statistics)).split()


def test_every_probability_finds_its_fine_bin():
    near = np.exp(np.random.default_rng(0).uniform(-18, 0, 100_000))
    p = np.concatenate([EDGES, np.nextafter(EDGES, 0), np.nextafter(EDGES, 1), near, 1 - near])
    expected = np.bincount(np.searchsorted(EDGES[1:], p))
    np.testing.assert_array_equal(sums_of(p, 0 * p).bins[0, :, 0], expected)


def test_a_bin_includes_its_upper_edge_and_the_first_includes_zero():
    bins = Statistics(sums_of([0, 0.1, 0.3, 0.30001, 0.7, 1], [0, 1, 0, 1, 1, 1])).bins
    assert bins.rule == "10 equal-width bins"
    assert bins.samples[0].tolist() == [2, 0, 1, 1, 0, 0, 1, 0, 0, 1]
    assert bins.gap[0, 0] == pytest.approx(0.5 - 0.05)


def test_explicit_edges_are_completed_with_0_and_1():
    p, y = simulated(5_000, mean=-4)
    bins = Statistics(sums_of(p, y), StatisticsOptions(bins=[0.1, 0.002, 0.01])).bins
    assert bins.rule == "bins with edges 0, 0.002, 0.01, 0.1, 1"
    assert (
        bins.positives[0].tolist() == np.histogram(p[y == 1], [0, 0.002, 0.01, 0.1, 1])[0].tolist()
    )


def test_equal_count_bins_spread_a_rare_event_and_never_split_a_tie():
    options = StatisticsOptions(binning="equal_count")
    bins = Statistics(sums_of(*simulated(50_000, mean=-5.6, sd=1.5)), options).bins
    assert bins.samples[0] == pytest.approx(np.full(10, 5_000), rel=0.25)
    tied = Statistics(sums_of(*tallied((0.1, 90, 9), (0.6, 10, 6))), options).bins
    assert tied.samples[0].tolist() == [90, 10]


def test_isotonic_bins_are_scikit_learns_blocks():
    p, y = simulated(2_000)
    p = p.round(2).clip(0.1, 0.9)
    rates, sizes = np.unique(IsotonicRegression().fit_transform(p, y).round(12), return_counts=True)
    bins = Statistics(sums_of(p, y), Choices("isotonic")).bins
    assert bins.samples[0].tolist() == sizes.tolist()
    assert bins.observed_rate[0] == pytest.approx(rates)


def test_bin_intervals_are_wilsons():
    bins = Statistics(sums_of(*tallied((0.1, 40, 0), (0.6, 80, 30))), Choices(bins=2)).bins
    for effect in (1, 2):
        expected = proportion_confint([0, 30 / effect], [40 / effect, 80 / effect], method="wilson")
        assert np.concatenate(bins.interval(effect)) == pytest.approx(np.array(expected))


def test_thresholds_count_rows_strictly_above():
    p, y = simulated(3_000)
    p = p.round(2)
    found = Statistics(sums_of(p, y), StatisticsOptions(thresholds=[0.7, 0.05, 1])).thresholds
    assert found.levels == (0.05, 0.7, 1)
    for index, level in enumerate(found.levels[:2]):
        assert found.samples[0, index] == (p > level).sum()
        assert found.precision[0, index] == pytest.approx(metrics.precision_score(y, p > level))
        assert found.recall[0, index] == pytest.approx(metrics.recall_score(y, p > level))
    assert np.isnan(found.precision[0, 2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bins": 3}, "must divide 100"),
        ({"bins": 0}, "expected 1 to 100"),
        ({"bins": "many"}, "expected a number of bins, or edges"),
        ({"bins": [0.125]}, "0.125 lies between 0.12 and 0.13"),
        ({"bins": [0.1], "binning": "isotonic"}, "cannot be isotonic as well"),
        ({"thresholds": 0.555}, "0.555 lies between 0.55 and 0.56"),
        ({"thresholds": [0]}, "must be above 0"),
        ({"thresholds": [50]}, "from 0 to 1, and 50 does not"),
    ],
)
def test_the_config_refuses_what_the_sums_cannot_give_exactly(options, message):
    with pytest.raises(ValidationError, match=message):
        StatisticsOptions(**options)
