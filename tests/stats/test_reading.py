import re
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from monitor import evaluate
from monitor.stats.reading import reading
from monitor.stats.statistics import Statistics
from tests.support.forecasts import AWKWARD, simulated, sums_of, tallied

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def read(*rows):
    return reading(Statistics(sums_of(*rows)))


def test_two_models_that_both_score_016_get_opposite_advice():
    constant = evaluate(*tallied((0.2, 1_000, 200)))
    shifted = evaluate(*tallied((0.273, 750, 75), (0.673, 250, 125)))
    assert [constant["brier_score"], shifted["brier_score"]] == pytest.approx([0.16] * 2, abs=1e-4)
    assert "nothing to recover" in str(constant)
    assert "needs recalibrating" not in str(constant)
    assert "needs recalibrating" in str(shifted)
    assert "nothing to recover" not in str(shifted)
    assert shifted.models[0].whole.recalibration.gain == pytest.approx(0.03, abs=0.003)


def test_not_rejecting_is_not_passing():
    found = read(*simulated(5_000))
    assert found.headline == "No evidence of miscalibration."
    assert "log-odds shift of 0.09" in str(found)
    assert not re.search(r"\b(calibrated|pass)", str(found), re.IGNORECASE)
    assert "Gather more" in read(*tallied((0.2, 10, 3))).action


@pytest.mark.parametrize(("shift", "direction"), [(0.4, "too low"), (-0.4, "too high")])
@pytest.mark.parametrize("mean", [-2, 2])
def test_direction_does_not_follow_the_sign_of_z(shift, direction, mean):
    rows = simulated(20_000, mean=mean, truth=lambda x: x + shift)
    assert np.sign(Statistics(sums_of(*rows))["spiegelhalter_z"][0]) == -np.sign(shift * mean)
    assert f"predictions are {direction}" in str(read(*rows))


def test_a_shift_to_which_z_is_blind_is_still_evidence():
    rows = tallied((0.3, 1_000, 360), (0.7, 1_000, 760))
    assert Statistics(sums_of(*rows))["spiegelhalter_z"][0] == pytest.approx(0, abs=1e-9)
    assert read(*rows).verdict == "miscalibrated"


def test_a_shape_to_which_both_tests_are_blind_is_still_evidence():
    rows = tallied((0.2, 1_000, 300), (0.4, 1_000, 300), (0.6, 1_000, 500), (0.8, 1_000, 900))
    found = read(*rows)
    assert found.verdict == "miscalibrated"
    assert "the test by range" in str(found)


@pytest.mark.parametrize(
    ("slope", "words"), [(0.6, "too extreme"), (1.6, "too cautious"), (-1, "for the same class")]
)
def test_the_slope_is_put_in_words(slope, words):
    assert words in str(read(*simulated(10_000, truth=lambda x: slope * x)))


def test_a_tiny_error_on_many_rows_is_called_small():
    assert read(*simulated(1_000_000, mean=-1, truth=lambda x: x + 0.025)).verdict == "small"


def test_a_wrong_certainty_is_evidence_though_z_is_undefined():
    found = read(*AWKWARD["nothing but 0 and 1"])
    assert found.verdict == "miscalibrated"
    assert "wrong on 15 predictions of exactly 0 or 1" in str(found)


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [
        (([], []), "no_data"),
        (tallied((0, 5, 0), (1, 5, 5)), "untestable"),
        ((*simulated(500), np.arange(500) % 3), "untestable"),
    ],
)
def test_nothing_is_claimed_without_a_test(rows, verdict):
    assert read(*rows).verdict == verdict


def test_a_fault_that_the_preceding_window_lacked_is_called_a_change():
    faulty, earlier = (simulated(20_000, seed=seed, truth=lambda x: 0.6 * x) for seed in (1, 2))
    fresh = reading(Statistics(sums_of(*faulty), preceding=sums_of(*simulated(20_000))))
    lasting = reading(Statistics(sums_of(*faulty), preceding=sums_of(*earlier)))
    assert "find out what changed" in fresh.action
    assert "On held-out rows, such a fit takes the Brier score from" in lasting.action


@pytest.mark.parametrize("rows", [20, 200, 2_000])
def test_small_segments_of_a_sound_rare_event_model_are_seldom_blamed(rows):
    segments = (Statistics(sums_of(*simulated(rows, seed=seed, mean=-7.5))) for seed in range(600))
    verdicts = Counter(reading(segment).verdict for segment in segments)
    assert verdicts["miscalibrated"] <= 0.01 * 600
    assert verdicts["miscalibrated"] + verdicts["weak_evidence"] <= 0.1 * 600


def test_two_rare_positives_get_about_their_binomial_p_value():
    found = read(*tallied((0.001, 200, 2)))
    assert found.verdict == "weak_evidence"
    stated = float(re.search(r"allowing for that, p = (0\.\d+)", str(found))[1])
    assert stated == pytest.approx(stats.binomtest(2, 200, 0.001).pvalue, rel=0.1)


def test_a_wrong_zero_that_rounding_explains_is_called_small():
    found = read(*tallied((0, 1_000, 1), (0.01, 1_000, 10), (0.3, 1_000, 300)))
    assert found.verdict == "small"
    assert "wrong on 1 prediction of exactly 0 or 1" in str(found)


def test_one_class_points_at_the_label_feed():
    assert "label feed" in read(*AWKWARD["only negatives"]).action
