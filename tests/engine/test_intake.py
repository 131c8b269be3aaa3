"""Each event's one outcome, at the engine's own limits."""

import pytest

from monitor.errors import InputError
from monitor.events import Series
from monitor.join.resolve import MAX_EVENTS_PER_ID
from monitor.times import DAY, HOUR
from tests.support.simulation import Simulation

T0 = 20_000 * DAY
OPTIONS = {"settle_after": "1h", "windows": ["5h"], "start": "2020-01-01"}


def rejects(simulation):
    simulation.evaluate()
    return {reason: count for (_, reason), count in simulation.task().counts.rejects.items()}


def test_an_event_over_an_hour_ahead_is_rejected_with_its_offset(tmp_path):
    simulation = Simulation(tmp_path, T0, **OPTIONS)
    simulation.predict(["a", "b"], [T0 + HOUR, T0 + HOUR + 1], [0.1, 0.2])
    assert rejects(simulation) == {"future_time": 1}
    assert [reject.offset for reject in simulation.task().recent_rejects] == [1]
    assert simulation.task().pending == 1


def test_past_max_series_segments_count_in_the_whole_and_models_are_rejected(tmp_path):
    simulation = Simulation(tmp_path, T0 + DAY, **OPTIONS, max_series=3)
    shops = ["x", "y", "z", None, "x"]
    simulation.predict(range(5), [T0] * 5, [0.5] * 5, models="a", segments={"shop": shops})
    simulation.predict(range(2), [T0] * 2, [0.5] * 2, models="b")
    simulation.label(range(5), [T0 + 3 * HOUR] * 5, [1] * 5)
    assert rejects(simulation) == {"too_many_series": 2}
    task = simulation.task()
    assert dict(zip(task.series, task.windows["all"].values["samples"], strict=True)) == {
        Series("a"): 5,
        Series("a", "shop=x"): 2,
        Series("a", "shop=y"): 1,
    }
    assert task.counts.series_overflow == 3
    assert "CalibrationSeriesLimit" in {alert.rule for alert in task.alerts}


def test_a_retired_series_makes_room(tmp_path):
    simulation = Simulation(tmp_path, T0 + DAY, **OPTIONS, max_series=2)
    simulation.predict([1, 2], [T0, T0 + 7 * HOUR], [0.5] * 2, models=["old", "new"])
    simulation.evaluate()
    simulation.predict([3, 4], [T0 + 8 * HOUR] * 2, [0.5] * 2, models=["newer", "too many"])
    assert rejects(simulation) == {"too_many_series": 1}


def test_a_crowded_id_is_refused_and_its_neighbours_are_not(tmp_path):
    simulation, count = Simulation(tmp_path, T0 + DAY, **OPTIONS), MAX_EVENTS_PER_ID + 5
    simulation.predict(["same"] * count + ["other"], range(T0, T0 + count + 1), [0.5] * (count + 1))
    assert rejects(simulation) == {"crowded_id": 5}
    assert simulation.task().pending == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pane": "5m"}, "pane is 5m, but the state was built with 1h. Set `pane: 1h`"),
        ({"horizon": "2d"}, "horizon is 2d, but the state was built with 1d"),
        ({"missing_label": "negative"}, "calmon state reset fraud"),
        ({"windows": ["30m"]}, "the window 30m is not a whole number of 1h panes"),
        ({"settle_after": "2d"}, r"`horizon` \(1d\) must be at least `settle_after`"),
    ],
)
def test_recorded_settings_cannot_change(tmp_path, change, message):
    simulation = Simulation(tmp_path, T0, **OPTIONS)
    with pytest.raises(InputError, match=message):
        simulation.reload(**OPTIONS | change)


def test_a_removed_tasks_alerts_resolve(tmp_path):
    simulation = Simulation(tmp_path, T0, **OPTIONS)
    simulation.evaluate()
    (alert,) = simulation.evaluate(T0 + DAY).verdict.firing
    renamed = {"tasks": {"other": simulation.config.tasks["fraud"]}}
    simulation.engine.configure(simulation.config.model_copy(update=renamed), T0 + DAY + 1)
    (ended,) = simulation.engine.recently_ended
    assert (ended.id, ended.ended) == (alert.id, T0 + DAY + 1)
    assert simulation.history.alerts() == [ended]
