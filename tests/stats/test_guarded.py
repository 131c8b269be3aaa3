import numpy as np
import pytest
from scipy.stats import binom, chi2

from monitor.stats.guarded import certain_miss_p_value, guarded_z, reliability_test
from monitor.stats.sums import Sums
from tests.support.evidence import drawn_rows, exact_rows, stacked, sums_of

ONE = np.ones(1)
WORKED = exact_rows((0.1, 1000, 160), (0.3, 1000, 330), (0.7, 1000, 650))


def test_the_worked_example():
    sums = sums_of(*WORKED)
    gap, p_value = reliability_test(sums, ONE, 0)
    assert guarded_z(sums, ONE, 0) == pytest.approx([5.892], abs=5e-4)
    assert gap == pytest.approx([0.2581], abs=5e-5)
    assert p_value == pytest.approx([7.01e-11], rel=1e-3, abs=0)


def test_inflation_divides_the_squared_evidence():
    sums = sums_of(*WORKED)
    assert guarded_z(sums, 4 * ONE, 0) == pytest.approx([5.892 / 2], abs=5e-4)
    expected = chi2.sf(chi2.isf(7.01e-11, 3) / 4, 3)
    assert reliability_test(sums, 4 * ONE, 0)[1] == pytest.approx([expected], rel=1e-3)
    assert np.isnan(guarded_z(sums, np.nan * ONE, 0))
    assert np.isnan(reliability_test(sums, np.nan * ONE, 0)[1])


@pytest.mark.parametrize("unseen", [0, 0.01])
def test_without_variance_or_rows_they_are_undefined(unseen):
    certain = sums_of(*exact_rows((0, 50, 3), (1, 50, 45)))
    sums = stacked([Sums.empty(1), certain, sums_of([0.5], [1])])
    assert np.isnan(guarded_z(sums, np.ones(3), unseen)).all()
    assert np.isnan(reliability_test(sums, np.ones(3), unseen)).all()
    for test in (guarded_z, certain_miss_p_value):
        assert test(Sums.empty(0), np.ones(0), unseen).shape == (0,)


def test_a_tiny_error_is_forgiven_at_any_volume():
    sums = sums_of(*exact_rows((0.01, 100_000, 1030)))
    sums.table[:] *= 1e6
    assert guarded_z(sums, ONE, 0) == [0]
    assert reliability_test(sums, ONE, 0)[0] < 0.05


def test_three_positives_where_a_tenth_of_one_was_expected_do_not_page():
    # Z is 9.2, though the chance of this is 1.5e-4, which is a normal deviate of 3.6.
    assert 3 < guarded_z(sums_of(*exact_rows((1e-4, 1000, 3))), ONE, 0) < 4


@pytest.mark.parametrize("missing", [0, 0.004, 0.01, 0.02])
@pytest.mark.parametrize(("mean", "deviation"), [(0, 3), (4, 2), (-5.6, 1.5)])
def test_positives_still_to_come_are_no_evidence(missing, mean, deviation):
    p, y = drawn_rows(1, 400_000, mean=mean, deviation=deviation)
    sums = sums_of(p, y & (np.random.default_rng(2).random(len(y)) >= missing))
    assert guarded_z(sums, ONE, 0.01) < 3
    assert reliability_test(sums, ONE, 0.01)[1] > 1e-3
    if missing >= 0.01 and mean > 0:
        assert guarded_z(sums, ONE, 0) > 5


@pytest.mark.parametrize("shift", [-0.4, 0.4])
def test_a_real_fault_shows_through_the_allowance(shift):
    sums = sums_of(*drawn_rows(3, 50_000, lambda x: x + shift, mean=-2))
    gap, p_value = reliability_test(sums, ONE, 0.01)
    assert guarded_z(sums, ONE, 0.01) > 5
    assert gap > 0.15
    assert p_value < 1e-7


@pytest.mark.parametrize("decimals", [1, 2, 3, 4])
@pytest.mark.parametrize(("mean", "deviation"), [(0, 4), (-5.6, 1.5), (5, 2)])
def test_rounding_explains_a_healthy_models_certain_misses(decimals, mean, deviation):
    p, y = drawn_rows(4, 300_000, mean=mean, deviation=deviation)
    assert certain_miss_p_value(sums_of(p.round(decimals), y), ONE, 0) > 1e-3


@pytest.mark.parametrize(
    "cells",
    [
        [(0, 500, 40), (1, 500, 460)],
        [(0, 99_000, 300), (1, 1000, 700)],
        [(0, 2000, 400), (0.1, 2000, 200), (0.6, 2000, 1200)],
        [(0, 20_000, 200), (0.0002, 9000, 2), (0.01, 9000, 90)],
    ],
    ids=["classes", "rare classes", "fallback to 0", "rare fallback to 0"],
)
def test_rounding_does_not_explain_wrong_certainty(cells):
    assert certain_miss_p_value(sums_of(*exact_rows(*cells)), ONE, 0) < 1e-7


def test_the_certain_miss_bound_is_close_above_the_binomial_tail():
    sums = sums_of(*exact_rows((0, 1000, 45), (0.02, 100, 2)))
    tail = binom.sf(44, 1000, 0.02)
    assert tail < certain_miss_p_value(sums, ONE, 0) < 20 * tail


def test_a_late_positive_is_no_certain_miss():
    sums = sums_of(*exact_rows((0.999, 1000, 989), (1, 20_000, 19_800)))
    assert certain_miss_p_value(sums, ONE, 0) < 1e-7
    assert certain_miss_p_value(sums, ONE, 0.01) == [1]
