import itertools

import numpy as np
import pytest

from monitor.stats.drift import Drift
from monitor.stats.sums import Sums
from monitor.times import HOUR, WEEK
from tests.support.evidence import START, drawn_rows, exact_rows, stacked, sums_of

ONE = np.ones(1)
WORKED = sums_of(*exact_rows((0.1, 1000, 160), (0.3, 1000, 330), (0.7, 1000, 650)))


def taken(*panes, inflation=1.0, unseen=0.0):
    drift = Drift(None)
    for hour, pane in enumerate(panes):
        drift.take(pane, pane, inflation * ONE, unseen, START + hour * HOUR)
    return drift


def plain_ratios(pane, basis):
    """All 32 log-likelihood ratios, with no shortcut, and the basis from a QR factorisation."""
    occupied = basis.bins[0, :, 0] > 0
    weights = (basis.bins[0, :, 2] - basis.bins[0, :, 3])[occupied]
    weights /= weights.sum()
    powers = np.vander(2 * (np.cumsum(weights) - weights / 2) - 1, 4, increasing=True)
    _, triangle = np.linalg.qr(np.sqrt(weights)[:, None] * powers)
    shapes = np.clip(powers @ np.linalg.inv(triangle) * np.sign(np.diag(triangle)), -4, 4)
    n, y, p = pane.bins[0, occupied, :3].T
    errors = [
        sign * size * shape
        for shape, sign, size in itertools.product(shapes.T, (1, -1), (0.15, 0.3, 0.6, 1.2))
    ]
    return np.array([a @ y - n @ np.log1p(p / np.maximum(n, 1) * np.expm1(a)) for a in errors])


def test_the_worked_example():
    assert taken(WORKED).score(1) == pytest.approx([23.54], abs=5e-3)
    assert taken(WORKED, inflation=2).score(1) == pytest.approx([23.54 / 2], abs=5e-3)


@pytest.mark.parametrize(("seed", "rows"), [(0, 8), (1, 40), (2, 300), (3, 3000)])
def test_it_follows_the_plain_recursion_through_faults_and_restarts(seed, rows):
    truths = [lambda x: x, lambda x: x + 0.5, lambda x: x, lambda x: 0.5 * x, lambda x: x]
    drift, cusums, panes = Drift(None), np.zeros(32), []
    for hour in range(100):
        panes.append(sums_of(*drawn_rows([seed, hour], rows, truths[hour // 20], mean=-seed)))
        basis = Sums(sum(pane.table for pane in panes[-24:]), panes[-1].extremes)
        drift = Drift(drift.save())
        drift.take(panes[-1], basis, 1.3 * ONE, 0, START + hour * HOUR)
        cusums = np.clip(cusums + plain_ratios(panes[-1], basis) / 1.3, 0, 24)
        assert drift.score(1) == pytest.approx([cusums.max()], abs=1e-8)


def test_a_pane_counts_once():
    drift = taken(WORKED, inflation=4)
    drift.take(WORKED, WORKED, ONE, 0, START)
    drift.take(WORKED, WORKED, ONE, 0, START - HOUR)
    assert drift.score(1) == pytest.approx([23.54 / 4], abs=5e-3)


def test_empty_panes_change_nothing_until_a_week_of_them_has_passed():
    drift, empty = taken(WORKED), Sums.empty(1)
    drift.take(empty, WORKED, ONE, 0, START + WEEK - HOUR)
    assert drift.score(1) == pytest.approx([23.54], abs=5e-3)
    drift.take(empty, empty, ONE, 0, START + WEEK)
    assert np.isnan(drift.score(1))
    sound = sums_of(*exact_rows((0.5, 2, 1)))
    drift.take(sound, sound, ONE, 0, START + WEEK + HOUR)
    assert drift.score(1) == [0]


def test_with_too_few_clusters_a_pane_is_no_evidence():
    assert np.isnan(taken(WORKED, inflation=np.nan).score(1))


def test_a_new_series_starts_from_nothing():
    drift = taken(WORKED)
    assert np.isnan(drift.score(2)[1])
    both = stacked([Sums.empty(1), sums_of(*exact_rows((0.2, 100, 20)))])
    drift.take(both, both, np.ones(2), 0, START + HOUR)
    assert drift.score(2) == pytest.approx([23.54, 0], abs=5e-3)


def test_with_no_information_only_the_shift_is_tested():
    assert taken(sums_of(*exact_rows((0, 100, 5)))).score(1) == pytest.approx([5 * 1.2])


def test_positives_still_to_come_do_not_accumulate():
    late = sums_of(*exact_rows((0.05, 2000, 99), (0.5, 1000, 495), (0.99, 10_000, 9801)))
    assert taken(*[late] * 5).score(1) == [24]
    assert taken(*[late] * 5, unseen=0.005).score(1) == [0]


def test_an_episode_holds_the_rows_since_the_score_left_its_usual_level():
    sound = sums_of(*exact_rows((0.25, 400, 100)))
    faulty = sums_of(*exact_rows((0.25, 400, 140)))
    unlucky = sums_of(*exact_rows((0.25, 400, 70)))
    assert taken(sound, unlucky).score(1) > 5
    first, last, ranges = taken(sound, unlucky, faulty, faulty).episode(0)
    assert (first, last) == (START + 2 * HOUR, START + 3 * HOUR)
    assert ranges[ranges[:, 0] > 0].tolist() == [[800, 280, 200]]
