"""Settled panes that an evaluation has no time for are dealt with in slices, to the same effect."""

from contextlib import closing

import numpy as np
import pytest

from monitor.times import DAY, HOUR, MINUTE
from tests.support.simulation import TASK, Simulation

START, HOURS, PER_HOUR = 20_000 * DAY, 72, 400
END = START + HOURS * HOUR


def loaded(path, clustered, faulty_hours):
    random = np.random.default_rng(4)
    ids = np.arange(HOURS * PER_HOUR)
    times, p = START + ids * HOUR // PER_HOUR, random.uniform(0.1, 0.4, len(ids))
    y = random.random(len(ids)) < p * (1 + np.isin(ids // PER_HOUR, faulty_hours))
    simulation = Simulation(path, END, settle_after="1h", windows=["6h"])
    simulation.predict(ids, times, p, groups=ids % 40 if clustered else None)
    simulation.label(ids, times + MINUTE, y)
    simulation.evaluate()
    return closing(simulation)


def hurried(simulation):
    """Evaluate with no time to spare, and allow a few slices before the next evaluation."""
    engine = simulation.engine
    simulation.now += MINUTE
    changes = engine.evaluate(simulation.now, engine.label_times(simulation.now), patience=0)
    score = simulation.task().drift_score[0]
    for _ in range(5):
        engine.tidy()
    engine.commit()
    return score, [alert.rule for alert in changes]


@pytest.mark.parametrize("restart_at", [None, 4, 15])
@pytest.mark.parametrize("clustered", [False, True])
def test_slices_give_the_same_trend_and_drift(tmp_path, clustered, restart_at):
    with (
        loaded(tmp_path / "at once", clustered, range(69, 70)) as at_once,
        loaded(tmp_path / "in slices", clustered, range(69, 70)) as in_slices,
    ):
        at_once.evaluate(END + MINUTE)
        scores = []
        for step in range(40):
            scores.append(hurried(in_slices)[0])
            if step == restart_at:
                in_slices.restart()
        task = at_once.task()
        assert np.isnan(scores[10])
        assert scores[-1] == pytest.approx(task.drift_score[0], rel=1e-9)
        assert scores[-1] > 1
        expected, found = (x.history.trend(TASK, task.series[0]) for x in (at_once, in_slices))
        assert found.ends.tolist() == expected.ends.tolist()
        for name, values in expected.values.items():
            np.testing.assert_allclose(found.values[name], values, rtol=1e-6)


def test_a_fault_that_is_long_over_does_not_alert_while_it_is_passed(tmp_path):
    with loaded(tmp_path, False, range(10, 25)) as simulation:
        scores, changes = zip(*(hurried(simulation) for _ in range(40)), strict=True)
    assert np.isfinite(scores[-1])
    assert not any("CalibrationDrift" in rules for rules in changes)
