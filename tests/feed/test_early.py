import numpy as np
import pytest

from monitor.feed.early import early_observed_expected_ratio
from monitor.times import DAY, HOUR
from tests.support.feed_facts import delays


def ratio(positives, predicted, ages, waits, scored=1.0):
    ones = np.ones(len(positives))
    learnt = delays(positives=waits)
    arrays = (np.array(values, dtype=float) for values in (positives, predicted))
    return early_observed_expected_ratio(*arrays, np.array(ages), ones, scored * ones, learnt, DAY)


def test_each_pane_is_expected_to_show_the_share_of_on_time_positives_due_by_its_age():
    waits = [0] * 25 + [HOUR] * 25 + [5 * HOUR] * 50 + [3 * DAY] * 40
    # 0.8 × (100 × 0.25 + 200 × 0.5 + 50 × 1) = 140
    found = ratio([70], [[100], [200], [50]], [0, HOUR, 5 * HOUR], waits, scored=0.8)
    assert found == pytest.approx([0.5])


def test_it_is_undefined_on_too_little():
    assert np.isnan(ratio([50], [[100]], [HOUR], [0] * 99 + [2 * DAY] * 99)).all()
    found = ratio([9, 10], [[9.9, 10]], [HOUR], [0] * 100)
    np.testing.assert_array_equal(found, [np.nan, 1])
    assert np.isnan(ratio([5], np.empty((0, 1)), [], [0] * 100)).all()


@pytest.mark.parametrize("truth", [1.0, 1.3])
def test_it_recovers_the_true_ratio_that_slow_positives_hide(truth):
    random = np.random.default_rng(1)
    ages, expected = np.arange(24) * HOUR, 1_000

    def waits(count):
        return random.exponential(5 * HOUR, count) - random.uniform(0, HOUR, count)

    seen = sum((waits(random.poisson(truth * expected)) <= age).sum() for age in ages)
    assert seen / (24 * expected) < 0.85 * truth
    found = ratio([seen], np.full((24, 1), expected), ages, waits(50_000))
    assert found == pytest.approx([truth], abs=0.03)
