import numpy as np

from monitor.stats.reading import reading
from monitor.times import DAY, HOUR
from monitor.views import series
from tests.support.simulation import Simulation


def test_the_reading_rests_on_the_figures_that_the_rules_use(tmp_path, monkeypatch):
    """Under `negative` those allow for late positives, even before any is measured."""
    start, random = 20_000 * DAY, np.random.default_rng(0)
    options = {"settle_after": "1h", "missing_label": "negative", "start": "2020-01-01"}
    simulation = Simulation(tmp_path, start + DAY, **options)
    p = random.random(5_000)
    simulation.predict(range(len(p)), np.full(len(p), start), p)
    positives = np.flatnonzero(random.random(len(p)) < 0.8 * p)
    simulation.label(positives, np.full(len(positives), start + HOUR), np.ones(len(positives)))
    simulation.label(["closing"], [start + 3 * HOUR], [1])
    simulation.evaluate()
    read = []
    monkeypatch.setattr(series, "reading", lambda one: read.append(one) or reading(one))
    task = simulation.task()
    series.series_view(task, 0, simulation.history, "all")
    assert read[0]["reliability_gap"] == task.windows["all"].values["reliability_gap"] > 0


def test_the_reading_has_the_weeks_floor_on_the_inflation(tmp_path, monkeypatch):
    """Whole clusters erred together a day ago, and none has in the window that is shown."""
    start, random, ids = 20_000 * DAY, np.random.default_rng(0), np.arange(8_000)
    options = {"settle_after": "1h", "windows": ["5h"], "start": "2020-01-01"}
    simulation = Simulation(tmp_path, start + 2 * DAY, **options)
    p, groups, earlier = random.uniform(0.1, 0.4, len(ids)), ids % 40, ids < 4_000
    times = np.where(earlier, start, start + DAY)
    simulation.predict(ids, times, p, groups=groups)
    simulation.label(ids, times, np.where(earlier, groups < 10, random.random(len(ids)) < p))
    simulation.label(["closing"], [start + DAY + 2 * HOUR], [1])
    judged = simulation.evaluate().windows["5h"].statistics
    read = []
    monkeypatch.setattr(series, "reading", lambda one: read.append(one) or reading(one))
    series.series_view(simulation.task(), 0, simulation.history, "5h")
    assert read[0].inflation == judged.inflation > 10 * judged.clusters.inflation
