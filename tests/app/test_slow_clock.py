"""A start pauses only when the state proves the system clock slow."""

from contextlib import closing

import pytest

from monitor.app.slow_clock import SlowClock
from monitor.times import DAY, HOUR, MINUTE
from tests.support.simulation import Simulation

NOW = 490_000 * HOUR


@pytest.mark.parametrize(
    ("earlier_wall", "event", "wall", "paused"),
    [
        pytest.param(0, 0, -2 * HOUR, True, id="slow"),
        pytest.param(0, 0, -MINUTE, False, id="a small correction"),
        pytest.param(400 * DAY, 0, 0, False, id="it was ahead before"),
        pytest.param(0, 59 * MINUTE, 0, False, id="an event was ahead"),
    ],
)
def test_it_takes_both_the_earlier_clock_and_an_event(tmp_path, earlier_wall, event, wall, paused):
    with closing(Simulation(tmp_path, NOW + earlier_wall, settle_after="1h")) as simulation:
        simulation.predict([1], [NOW + event], [0.5])
        simulation.evaluate()
        simulation.restart()
        assert (
            bool(SlowClock(simulation.engine.time_reached(), lambda: NOW + wall).fault()) == paused
        )


def test_the_proof_outlasts_a_run_under_the_slow_clock(tmp_path):
    with closing(Simulation(tmp_path, NOW, settle_after="1h")) as simulation:
        simulation.label([1], [NOW], [1])
        simulation.evaluate()
        simulation.evaluate(NOW - DAY)
        simulation.restart()
        assert simulation.engine.time_reached() == NOW


def test_the_pause_ends_when_the_clock_is_set_and_not_when_it_has_run_on(monkeypatch):
    elapsed, error = 0, -2 * HOUR
    monkeypatch.setattr("time.monotonic_ns", lambda: 1_000 * elapsed)
    clock = SlowClock(NOW, lambda: NOW + elapsed + error)
    elapsed = DAY
    assert "at least 2h slow" in clock.fault()
    error = 0
    assert clock.fault() is None


def test_a_clock_that_started_right_may_be_set_back():
    wall = NOW
    clock = SlowClock(NOW, lambda: wall)
    wall -= DAY
    assert clock.fault() is None
