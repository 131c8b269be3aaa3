"""Whatever a task's options and rows, every surface answers, and with no NaN."""

import json
import math
import re

import numpy as np
import pytest
from scipy.special import expit

from monitor.report.export import Selection, pane_tables
from monitor.times import DAY, HOUR
from tests.support.serving import Shown, serving
from tests.support.simulation import TASK, Simulation

START = 490_000 * HOUR
OPTIONS = {
    "isotonic": {"binning": "isotonic"},
    "equal_count": {"binning": "equal_count", "segment_bins": True, "thresholds": [1e-6, 1]},
    "negative": {"missing_label": "negative", "bins": [0.001, 0.01]},
    "no rules": {"alerts": [], "settle_after": 0},
}


def scores(logits):
    return {
        "rare": expit(logits - 6),
        "certain": 1.0 * (logits > 0),
        "half": np.full(len(logits), 0.5),
        "underflowed": np.full(len(logits), 5e-324),
        "one row": expit(logits[:1]),
    }


@pytest.mark.parametrize(
    ("options", "clusters"),
    [("isotonic", 2), ("equal_count", 0), ("negative", 40), ("no rules", 0)],
)
def test_pages_api_metrics_and_export(tmp_path, options, clusters):
    random, count = np.random.default_rng(clusters), 300
    task = {"settle_after": "1h", "windows": ["5h"], "horizon": "1d"} | OPTIONS[options]
    simulation = Simulation(tmp_path, START, **task)
    for step in range(3):
        ids, logits = step * count + np.arange(count), random.normal(size=count)
        times = START + (4 * step + random.integers(0, 4, count)) * HOUR
        simulation.now = START + 4 * (step + 1) * HOUR
        for model, p in scores(logits).items():
            own = slice(len(p))
            groups = ids[own] % clusters if clusters else None
            simulation.predict(ids[own], times[own], p, models=model, groups=groups)
        simulation.label(ids, times, random.random(count) < expit(logits))
        simulation.evaluate()
    simulation.evaluate(simulation.now + 2 * DAY)
    simulation.predict(["late"], [START - 30 * DAY], [0.5], models="only expired")
    simulation.evaluate()

    with serving(Shown(simulation.snapshot(), simulation.history)) as site:
        assert all(map(math.isfinite, site.metrics().values()))
        queries = [{"task": TASK, "model": one.model} for one in simulation.task().series]
        assert len(queries) >= 5
        for query in queries:
            answer = site.get("/api/v1/model", **query)
            assert json.loads(answer.data, parse_constant=pytest.fail)["model"] == query["model"]
        for page in (site.get("/"), *(site.get("/model", **query) for query in queries)):
            assert page.status == 200
            assert not re.search(rb"\b(nan|inf|None)\b", page.data)
    tables = pane_tables(simulation.history, Selection(), simulation.config.tasks)
    assert sum(table["predictions"].sum() for table in tables) == 3 * (4 * count + 1)
    simulation.close()
