"""A series that has long stopped is only on disk, and no figure anywhere is the worse for it."""

import json
import weakref
from contextlib import closing

import numpy as np
import polars as pl
import pytest

from monitor.engine import figures
from monitor.engine.recall import recalled
from monitor.events import Series
from monitor.stats.statistics import Statistics
from monitor.times import HOUR
from tests.support.serving import Shown, serving
from tests.support.simulation import TASK, Simulation

START = 490_000 * HOUR
OPTIONS = {"settle_after": "2h", "windows": ["5h", "8h"], "horizon": "5d", "start": "2020-01-01"}
ROWS = 12


class Story:
    """Hour by hour, with every prediction and its standing label kept in a plain list."""

    def __init__(self, path, seed, **options):
        self.random, self.rows, self.hour = np.random.default_rng(seed), [], 0
        self.simulation = Simulation(path, START, **OPTIONS | options)
        self.labelled = 0

    def predict(self, models, hours_ago=0, count=ROWS, bias=1.0, labelled=0.8):
        random, time = self.random, START + (self.hour - hours_ago) * HOUR
        for model in models:
            ids, p = range(len(self.rows), len(self.rows) + count), random.random(count)
            shops = random.choice(["a", "b"], count).tolist()
            self.simulation.predict(ids, [time] * count, p, models=model, segments={"shop": shops})
            self.rows += [
                {"model": model, "segment": f"shop={shop}", "time": time, "p": one, "y": None}
                for shop, one in zip(shops, p.tolist(), strict=True)
            ]
            self.label(ids[: int(labelled * count)], bias)

    def label(self, ids, bias=1.0):
        y = [1.0 * (self.random.random() < bias * self.rows[one]["p"]) for one in ids]
        self.labelled = max(self.labelled + 1, START + self.hour * HOUR)
        self.simulation.label(ids, [self.labelled] * len(y), y)
        for one, value in zip(ids, y, strict=True):
            self.rows[one]["y"] = value

    def next_hour(self):
        self.hour += 1
        self.simulation.evaluate(START + self.hour * HOUR)
        return self.simulation.task()

    def run(self, models, hours, **options):
        for _ in range(hours):
            self.predict(models, **options)
            task = self.next_hour()
        return task

    def close(self):
        self.simulation.close()


def assert_exact(task, rows, negative):
    """Each of the snapshot's series, in every window, against the plain list."""
    rows = pl.DataFrame(rows, infer_schema_length=None)
    rows = pl.concat([rows, rows.with_columns(segment=pl.lit("all"))])
    for index, (model, segment) in enumerate(task.series):
        own = rows.filter(model=model, segment=segment)
        time, p, y = (own[name].to_numpy() for name in ("time", "p", "y"))
        counted = np.ones(len(y), bool) if negative else ~np.isnan(y)
        for gap in task.feed.exclusions:
            counted &= (time >= gap.end) | (time + HOUR <= gap.start)
        for name, window in task.windows.items():
            found = {key: values[index] for key, values in window.values.items()}
            inside = counted & (time >= window.start) & (time < window.end)
            assert found["samples"] == inside.sum(), (model, segment, name)
            if inside.any():
                errors = (np.nan_to_num(y) - p)[inside]
                assert found["brier_score"] == pytest.approx(np.mean(errors**2), rel=1e-9)
                # Once a pane has left `all`, its extremes are known to one fine bin.
                extremes = pytest.approx(
                    [p[inside].min(), p[inside].max()], abs=0.01 * (name == "all")
                )
                assert [found["probability_min"], found["probability_max"]] == extremes
            if window.preceding and not task.retired[index]:
                before = counted & (time >= 2 * window.start - window.end) & (time < window.start)
                assert Statistics(window.preceding.of([index]))["samples"] == before.sum()
        unsettled = task.windows["all"].provisional["provisional_predictions"][index]
        assert np.nan_to_num(unsettled) == (time >= task.settled_until).sum()


@pytest.mark.parametrize("seed", range(4))
def test_every_window_is_exact_as_series_come_and_go(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(figures, "_BLOCK", 5)
    negative, woken, late, was_dormant = seed % 2, 0, 0, set()
    labels = {"missing_label": "negative" if negative else "ignore"}
    with closing(Story(tmp_path, seed, **labels)) as story:
        random, simulation = story.random, story.simulation
        for hour in range(100):
            story.predict(["steady", f"v{hour // 8 % 3 if hour < 56 else hour // 8}"])
            old = random.choice(len(story.rows), 2, replace=False).tolist()
            story.label(old)
            late += any(Series(story.rows[one]["model"]) in was_dormant for one in old)
            if random.random() < 0.1:
                story.predict([f"v{random.integers(3)}"], int(random.integers(hour + 1)), count=2)
            if random.random() < 0.1:
                simulation.restart()
            elif random.random() < 0.05:
                simulation.reload(
                    **OPTIONS | labels | {"settle_after": random.choice(["2h", "20h"])}
                )
            task = story.next_hour()
            waking, was_dormant = was_dormant - set(task.dormant), set(task.dormant)
            woken += len(waking)
            if waking or hour % 10 == 9:
                assert_exact(task, story.rows, negative)
        assert woken
        assert late
        assert task.dormant
        for series in task.dormant:
            assert_exact(recalled(task, series, simulation.history), story.rows, negative)


def test_rows_in_memory_level_off_under_daily_retraining(tmp_path):
    with closing(Story(tmp_path, 0)) as story:
        tasks = [story.run([f"v{number}"], 4) for number in range(20)]
        book = story.simulation.engine._tasks[TASK].assessor.book
        assert {window.table.count for window in book.windows.values()} <= {0, 9, 12}
        assert book._folder._scratch.count <= 18
    assert len(tasks[-1].series) == len(tasks[8].series)
    assert len(tasks[-1].series) + len(tasks[-1].dormant) == 60


def test_a_table_that_is_outgrown_is_freed_at_once(tmp_path):
    with closing(Story(tmp_path, 0)) as story:
        story.run(["first"], 4)
        book = story.simulation.engine._tasks[TASK].assessor.book
        old = [
            weakref.ref(window.table.rows) for window in book.windows.values() if window.table.count
        ]
        story.predict(["second"])
        story.simulation.engine.commit()
        assert [table() is None for table in old] == [True] * 7


def test_alerts_trends_and_drift_are_those_of_an_engine_that_keeps_every_series(tmp_path):
    def outcome(keep):
        with closing(Story(tmp_path / str(keep), 0)) as story:
            simulation = story.simulation
            simulation.engine._tasks[TASK].assessor.keeps_retired = keep
            story.run(["old", "older"], 3, count=100)
            story.run(["new"], 16, count=100)
            task = story.run(["new", "old"], 8, count=200, bias=0.6)
            assert bool(task.dormant) != keep
            trends = [simulation.history.trend(TASK, Series(one)) for one in ("old", "new")]
            scores = [task.drift_score[task.series.index(Series(one))] for one in ("old", "new")]
            numbers = [values for trend in trends for values in trend.values.values()]
            return simulation.changes, np.concatenate([scores, *numbers])

    (alerts, numbers), (expected_alerts, expected) = outcome(False), outcome(True)
    assert {"old", "new"} <= {alert.model for alert in alerts}
    assert alerts == expected_alerts
    np.testing.assert_allclose(numbers, expected, rtol=1e-6)


def test_a_dormant_model_keeps_its_row_its_page_and_its_comparison(tmp_path):
    with closing(Story(tmp_path, 0)) as story:
        simulation, ids = story.simulation, [f"both {number}" for number in range(200)]
        p, y = np.linspace(0.1, 0.9, 200), np.arange(200) % 2
        simulation.predict(ids, [START] * 200, p, models="old", segments={"shop": "a"})
        simulation.predict(ids, [START] * 200, p / 2, models="new")
        simulation.label(ids, [START] * 200, y)
        assert Series("old") in story.run(["new"], 16).dormant
        with serving(Shown(simulation.snapshot(), simulation.history)) as site:
            old, new = (
                json.loads(site.get("/api/v1/model", task=TASK, model=model, window="all").data)
                for model in ("old", "new")
            )
            assert site.get("/model", task=TASK, model="old").status == 200
            assert b"model=old" in site.get("/").data
    assert old["status"] == "retired"
    assert old["statistics"]["brier_score"] == pytest.approx(np.mean((y - p) ** 2))
    assert [row["segment"] for row in old["segments"]] == ["shop=a"]
    assert len(old["trend"]["ends"]) >= 5
    for page, baseline in ((old, "new"), (new, "old")):
        assert [(one["baseline"], bool(one["change"])) for one in page["rivals"]] == [
            (baseline, True)
        ]
