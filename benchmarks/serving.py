"""Evaluations, scrapes, pages and exports at 1,000 series with three windows.

The real engine takes a month of hourly panes, and the real server answers on loopback. Times are
CPU time of the whole process, the client's share included: the median of a few rounds.
"""

import statistics
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit

from monitor.report.export import Selection, pane_tables
from monitor.report.tables import write_table
from monitor.times import HOUR, MINUTE, SECOND
from tests.support.serving import Shown, serving
from tests.support.simulation import TASK, Simulation

MODELS = {"champion": 1.0, "challenger": 1.2}
SHOPS = [f"shop-{number}" for number in range(499)]
HOURS = 31 * 24
IDS_PER_HOUR = 2_500
ROUNDS = 5
FIRST = 490_000 * HOUR

REQUESTS = {
    "the overview page": "/",
    "a model's page": f"/model?task={TASK}&model=challenger",
    "the overview as JSON": "/api/v1/overview",
    "a model as JSON": f"/api/v1/model?task={TASK}&model=challenger",
}


def deliver(simulation, random, first_hour, hours):
    count = hours * IDS_PER_HOUR
    ids = first_hour * IDS_PER_HOUR + np.arange(count)
    times = FIRST + first_hour * HOUR + random.integers(0, hours * HOUR, count)
    logits, shops = random.normal(-1, 1.2, count), random.choice(SHOPS, count).tolist()
    simulation.now = FIRST + (first_hour + hours) * HOUR + MINUTE
    for model, slope in MODELS.items():
        simulation.predict(
            ids, times, expit(slope * logits), models=model, segments={"shop": shops}
        )
    simulation.label(ids, times + MINUTE, random.random(count) < expit(logits))


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def measure_serving(simulation, random, site):
    def evaluate():
        simulation.evaluate(simulation.now + 15 * SECOND)
        site.view.snapshot = simulation.snapshot()

    def get(path, encoding="gzip"):
        answer = site.request(
            "GET", path, headers={"Accept-Encoding": encoding}, decode_content=False
        )
        assert answer.status == 200

    steps = {
        "an evaluation that settles a pane": evaluate,
        "a scrape after it": partial(get, "/metrics"),
        "the same scrape again": partial(get, "/metrics"),
        "a first scrape without gzip": partial(get, "/metrics", "identity"),
        **{name: partial(get, path) for name, path in REQUESTS.items()},
        "an evaluation with nothing new": evaluate,
        "a scrape after that": partial(get, "/metrics"),
    }
    timings = defaultdict(list)
    for round_ in range(ROUNDS):
        deliver(simulation, random, HOURS + round_, 1)
        for name, step in steps.items():
            timings[name].append(cpu_seconds(step))
    for name, seconds in timings.items():
        yield name, statistics.median(seconds)
    yield "the first page of all, which loads the templates", timings["the overview page"][0]


def measure_export(simulation, folder):
    one_series = Selection(model="challenger", segment="all")
    for name, selection, file_format in (
        ("one series", one_series, "csv"),
        ("every series", Selection(), "csv"),
        ("every series", Selection(), "parquet"),
    ):
        start = time.process_time()
        tables = pane_tables(simulation.history, selection, simulation.config.tasks)
        rows = write_table(tables, folder / f"export.{file_format}", file_format)
        yield f"export of {name} as {file_format}, {rows:,} rows", time.process_time() - start


def main():
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        simulation = Simulation(
            folder / "state", FIRST, settle_after="2h", windows=["1d", "7d", "30d"]
        )
        for day in range(HOURS // 24):
            deliver(simulation, random, 24 * day, 24)
            simulation.evaluate()
        print(f"| {len(simulation.task().series):,} series | CPU ms |\n|---|---|")
        with serving(Shown(history=simulation.history)) as site:
            results = [*measure_serving(simulation, random, site)]
        for what, seconds in [*results, *measure_export(simulation, folder)]:
            print(f"| {what} | {1000 * seconds:,.0f} |")
        simulation.close()


if __name__ == "__main__":
    main()
