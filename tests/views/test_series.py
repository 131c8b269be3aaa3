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
