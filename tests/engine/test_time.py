"""The clock, settling, `start`, windows and retirement."""

import numpy as np
import pytest

from monitor.events import Decoded, Series
from monitor.times import DAY, HOUR, MINUTE
from tests.support.simulation import TASK, Simulation, events

T0 = 20_000 * DAY
PER_HOUR = 10


def hours(simulation, first, end, *, model="model", labels=True, delay=MINUTE, source="labels"):
    """Ten rows an hour, the last at 54 minutes past. Probabilities rise with time."""
    ids = np.arange(first * PER_HOUR, end * PER_HOUR)
    at = T0 + ids * HOUR // PER_HOUR
    if model:
        simulation.predict(ids, at, probability(ids), models=model)
    if labels:
        simulation.label(ids, at + delay, ids % 2, source=source)


def probability(ids):
    return (ids + 1) / 100_000


def value(simulation, name, window="all", series=0):
    return simulation.task().windows[window].values[name][series]


@pytest.fixture
def simulation(tmp_path):
    return Simulation(tmp_path, T0 + 100 * HOUR, settle_after="2h", windows=["5h", "1d"])


def test_a_window_ends_at_the_newest_settled_pane(simulation):
    hours(simulation, 0, 50)
    facts = simulation.evaluate().facts
    assert (facts.clock, facts.settled_until) == (T0 + 49 * HOUR + 55 * MINUTE, T0 + 47 * HOUR)
    assert [value(simulation, "samples", name) for name in ("5h", "1d", "all")] == [50, 240, 470]
    assert value(simulation, "probability_min", "5h") == probability(420)
    assert value(simulation, "probability_max", "5h") == probability(469)
    provisional = simulation.task().windows["1d"].provisional
    assert provisional["provisional_predictions"] == 30
    assert provisional["provisional_mean_prediction"] == pytest.approx(probability(484.5))


def test_sliding_sums_match_a_batch_after_a_long_run(simulation):
    for hour in range(0, 400, 7):
        simulation.now = T0 + (hour + 7) * HOUR
        hours(simulation, hour, hour + 7)
        simulation.evaluate()
    for name, window in simulation.task().windows.items():
        ids = np.arange(*((edge - T0) // HOUR * PER_HOUR for edge in (window.start, window.end)))
        p, y = probability(ids), ids % 2
        z = ((y - p) * (1 - 2 * p)).sum() / np.sqrt(((1 - 2 * p) ** 2 * p * (1 - p)).sum())
        assert value(simulation, "spiegelhalter_z", name) == pytest.approx(z, rel=1e-9)
        assert value(simulation, "probability_min", name) == p.min()


def test_an_emptied_window_defines_nothing(simulation):
    hours(simulation, 0, 10)
    simulation.evaluate()
    hours(simulation, 10, 60, model="successor")
    simulation.evaluate()
    values = simulation.task().windows["5h"].values
    assert {name: column[0] for name, column in values.items() if not np.isnan(column[0])} == {
        "samples": 0,
        "positives": 0,
        "certain_misses": 0,
    }
    assert simulation.task().retired.tolist() == [True, False]
    assert value(simulation, "samples") == 100


def test_the_clock_needs_every_source_read_and_never_goes_back(simulation):
    hours(simulation, 0, 10)
    assert simulation.evaluate(caught_up=False).facts.clock is None
    first = simulation.evaluate().facts.clock
    hours(simulation, 10, 20)
    assert simulation.evaluate(caught_up=False).facts.clock == first
    assert simulation.evaluate(now=T0).facts.clock == first
    assert simulation.evaluate(now=T0 + 15 * HOUR).facts.clock == T0 + 15 * HOUR


def test_the_slowest_label_source_sets_the_clock(tmp_path):
    sources = [{"topic": "labels"}, {"topic": "chargebacks"}]
    simulation = Simulation(tmp_path, T0 + DAY, settle_after="2h", labels=sources)
    hours(simulation, 0, 20)
    assert simulation.evaluate().facts.clock is None
    simulation.label(["late"], [T0 + 3 * HOUR], [1], source="chargebacks")
    assert simulation.evaluate().facts.clock == T0 + 3 * HOUR


def test_the_frontier_trails_by_a_day_of_wall_time_and_a_horizon(simulation):
    hours(simulation, 0, 50)
    clock, began = simulation.evaluate().facts.clock, simulation.now
    hours(simulation, 50, 90)
    assert simulation.evaluate(began + DAY - 1).facts.frontier is None
    simulation.restart()
    assert simulation.evaluate(began + DAY).facts.frontier == clock - DAY
    simulation.predict(["a", "b"], [clock - DAY - 1, clock - DAY], [0.5, 0.5])
    simulation.evaluate()
    assert simulation.task().counts.outcomes["predictions", "expired"] == 1


def test_labels_that_never_join_are_counted_once_they_are_final(simulation):
    hours(simulation, 0, 50)
    simulation.label(["x", "y", "z"], [T0 + HOUR, T0 + HOUR, T0 + 49 * HOUR], [0, 1, 1])
    simulation.evaluate()
    for _ in range(2):
        simulation.evaluate(simulation.now + DAY)
        assert simulation.task().counts.never_joined_labels == 2


@pytest.mark.parametrize("stray", [False, True])
def test_start_is_where_the_labels_on_hand_begin(simulation, stray):
    hours(simulation, 0, 40, labels=False)
    hours(simulation, 40, 60, delay=30 * MINUTE)
    if stray:
        simulation.label(["from long ago"], [T0 - 900 * DAY], [0])
    start = simulation.evaluate().facts.start
    assert start == T0 + 40 * HOUR + stray * 30 * MINUTE
    hours(simulation, 0, 40, model=None)
    assert simulation.evaluate().facts.start == start


def test_start_follows_the_partition_that_has_lost_the_most(simulation):
    hours(simulation, 0, 60, labels=False)
    for partition, first in (("0", 100), ("1", 301)):
        ids = np.arange(first, 600, 2)
        labels = events(ids, T0 + ids * HOUR // PER_HOUR + MINUTE, ids % 2)
        simulation.deliver("labels", Decoded(labels), partition=partition, truncated=True)
    assert simulation.evaluate().facts.start == T0 + 301 * HOUR // PER_HOUR


def test_windows_settling_and_start_change_on_stored_history(simulation):
    hours(simulation, 0, 50)
    simulation.evaluate()
    simulation.reload(settle_after="10h", windows=["30h"], start="2024-10-04T04:00:00Z")
    simulation.evaluate()
    assert [value(simulation, "samples", name) for name in ("30h", "all")] == [300, 350]
    assert (simulation.task().pane, simulation.task().horizon) == (HOUR, DAY)


def test_a_leap_or_a_half_loaded_batch_waits_for_one_quiet_evaluation(simulation):
    hours(simulation, 0, 50, labels=False)
    hours(simulation, 0, 30, model=None)
    hours(simulation, 40, 50, model=None)
    assert [simulation.evaluate().evidence.unsteady for _ in range(2)] == [True, False]
    hours(simulation, 30, 40, model=None)
    assert [simulation.evaluate().evidence.unsteady for _ in range(2)] == [True, False]


def test_the_trend_is_filled_in_after_a_leap(simulation):
    hours(simulation, 0, 30)
    simulation.evaluate()
    simulation.evaluate()
    trend = simulation.history.trend(TASK, Series("model"))
    assert trend.ends.tolist() == [T0 + hour * HOUR for hour in range(1, 28)]
    assert trend.values["samples"].tolist() == [10, 20, 30, 40] + [50] * 23


def test_filling_panes_that_only_all_holds_wait_too(simulation):
    hours(simulation, 0, 50, labels=False)
    hours(simulation, 0, 5, model=None)
    hours(simulation, 15, 50, model=None)
    assert [simulation.evaluate().evidence.unsteady for _ in range(2)] == [True, False]
    hours(simulation, 5, 15, model=None)
    assert [simulation.evaluate().evidence.unsteady for _ in range(2)] == [True, False]
