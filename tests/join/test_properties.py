"""The engine's sums against the plain model, under any order, batching, restart and expiry."""

import itertools
import random
from collections import Counter, defaultdict

import numpy as np
import pytest

from monitor.events import Series
from monitor.join.batch import join_once
from monitor.stats.grid import BINS
from monitor.stats.sums import ERRORS, TRAFFIC, VARIANCE
from monitor.sums.delays import DELAY_EDGES
from monitor.times import DAY, HOUR
from tests.support.join_model import Arrivals, Label, Prediction, standing_rows
from tests.support.simulation import TASK, Simulation, events

START = 20_000 * DAY
HORIZON = 6 * HOUR
OPTIONS = {"settle_after": "1h", "horizon": "6h", "pane": "1h", "windows": ["5h", "1d"]}
PROBABILITIES = (0.0, 0.03, 0.25, 0.5, 0.6180339887, 0.9, 1.0)


def tangle(rng, count, hours, ids):
    """Few ids and coarse times, so that ties, repeats and the horizon's very edge all occur."""

    def when():
        return START + rng.randrange(2 * hours) * HOUR // 2

    predictions = [
        Prediction(rng.randrange(ids), rng.choice("abc"), when(), rng.choice(PROBABILITIES))
        for _ in range(count)
    ]
    labels = [
        Label(rng.randrange(ids), when(), rng.randrange(2), rng.randrange(3)) for _ in range(count)
    ]
    rivals = [
        one._replace(p=rng.choice(PROBABILITIES)) for one in rng.sample(predictions, count // 8)
    ]
    restamped = [
        one._replace(y=rng.randrange(2), stamp=rng.randrange(3))
        for one in rng.sample(labels, count // 4)
    ]
    everything = predictions + labels + rivals + restamped
    return everything + rng.sample(everything, count // 2)


def deliver(simulation, model, batch):
    for kind, group in itertools.groupby(batch, type):
        group = list(group)
        columns = list(zip(*group, strict=True))
        if kind is Prediction:
            simulation.predict(columns[0], columns[2], columns[3], models=columns[1])
        else:
            simulation.label(*columns[:3], stamps=columns[3])
        for event in group:
            (model.predict if kind is Prediction else model.label)(event)


def in_batches(rng, items):
    while items:
        size = rng.choice((1, 3, 20, 200))
        yield items[:size]
        items = items[size:]


def hold_recent(simulation, events):
    if events:
        simulation.engine.intake(TASK).hold(events, sums_bytes=40 * events)


def totals(rows, negative):
    """Predictions, rows, positives, Σ(y−p)(1−2p) and Σ(1−2p)²p(1−p)."""
    scored = [
        (row.prediction.p, row.label.y if row.label else 0) for row in rows if row.label or negative
    ]
    return [
        len(rows),
        len(scored),
        sum(y for _, y in scored),
        sum((y - p) * (1 - 2 * p) for p, y in scored),
        sum((1 - 2 * p) ** 2 * p * (1 - p) for p, _ in scored),
    ]


def totals_of(sums):
    (table,) = sums.table
    return [
        table[TRAFFIC, 0],
        table[:BINS, 0].sum(),
        table[:BINS, 1].sum(),
        table[ERRORS, 1],
        table[VARIANCE, 1],
    ]


def assert_agrees(simulation, model, negative):
    simulation.evaluate()
    task, rows = simulation.task(), model.rows()
    assert +Counter(task.counts.outcomes) == model.outcomes

    def compare(sums, start, end):
        for index, series in enumerate(task.series):
            own = [
                row
                for row in rows
                if row.prediction.model == series.model and start <= row.prediction.time < end
            ]
            assert totals_of(sums.of([index])) == pytest.approx(totals(own, negative), abs=1e-9)

    panes = list(simulation.history.panes(TASK))
    for pane in panes:
        compare(pane.sums, pane.start, pane.end)
    assert sum(pane.sums.traffic()[1][:, 0].sum() for pane in panes) == len(rows)
    return task, rows, compare


@pytest.mark.parametrize("missing_label", ["ignore", "negative"])
@pytest.mark.parametrize("seed", range(12))
def test_sums_are_a_function_of_the_set_of_events(tmp_path, seed, missing_label):
    rng, negative = random.Random(seed), missing_label == "negative"
    stream = tangle(rng, 250, hours=30, ids=rng.choice((5, 40, 150)))
    rng.shuffle(stream)
    options = OPTIONS | {"missing_label": missing_label, "start": "2020-01-01"}
    simulation, model = Simulation(tmp_path, START + 2 * DAY, **options), Arrivals(HORIZON)
    for batch in in_batches(rng, stream):
        deliver(simulation, model, batch)
        rng.choice((simulation.evaluate, simulation.engine.commit, simulation.restart, list))()

    task, rows, compare = assert_agrees(simulation, model, negative)
    if not task.feed.exclusions:
        for window in task.windows.values():
            compare(window.sums, window.start, window.end)
    labelled = [row for row in rows if row.label]
    timeline = task.timeline
    assert timeline.conflicts.sum() == len(model.predictions) - len(rows)
    assert task.counts.conflicting_predictions == len(model.predictions) - len(rows)
    assert task.pending == len(rows) - len(labelled)
    assert timeline.labels.sum() == model.outcomes["labels", "accepted"]
    matched = {
        label[:3]
        for label in model.labels
        for row in rows
        if row.prediction.id == label.id and abs(row.prediction.time - label.time) <= HORIZON
    }
    assert timeline.matched.sum() == len(matched)
    joined = Counter(row.first_given // HOUR * HOUR for row in labelled)
    assert +Counter(dict(zip(timeline.starts.tolist(), timeline.joined, strict=True))) == joined
    delays = [pane.sums.delays() for pane in simulation.history.panes(TASK)]
    used = Counter(y for *_, y in {row.label[:3] for row in labelled})
    assert [sum(one.count(y) for one in delays) for y in (0, 1)] == [used[0], used[1]]


@pytest.mark.parametrize(
    ("seed", "in_memory"), list(enumerate([0] * 8 + [9, 30, 101, 300, 700, 9_000]))
)
def test_expiry_depends_on_time_alone(tmp_path, seed, in_memory):
    """Events come up to three days late, while the frontier passes and merges drop old ones.

    Room in memory ranges from less than a batch to more than all the events.
    """
    rng, missing_label = random.Random(seed), ("ignore", "negative")[seed % 2]
    stream = tangle(rng, 700, hours=16 * 24, ids=rng.choice((8, 60)))
    arrivals = sorted(
        ((event.time + rng.choice((0, 0, 1, 20, 30, 37, 70)) * HOUR, event) for event in stream),
        key=lambda pair: pair[0],
    )
    options = OPTIONS | {"missing_label": missing_label}
    simulation, model = Simulation(tmp_path, START, **options), Arrivals(HORIZON)
    hold_recent(simulation, in_memory)
    for now, batch in itertools.groupby(arrivals, lambda pair: pair[0] // (5 * HOUR) * 5 * HOUR):
        simulation.now = now + 5 * HOUR
        deliver(simulation, model, [event for _, event in batch])
        model.move_frontier(simulation.evaluate().facts.frontier)
        if rng.random() < 0.1:
            simulation.engine.intake(TASK).save_held(events=True)
            simulation.restart()
            hold_recent(simulation, in_memory)

    simulation.engine.intake(TASK).save_held(events=False)
    assert_agrees(simulation, model, missing_label == "negative")
    assert model.outcomes["predictions", "expired"] > 0 < model.outcomes["labels", "expired"]
    assert simulation.snapshot().stored_events < len(set(stream)) / 2
    assert any(pane.end - pane.start > HOUR for pane in simulation.history.panes(TASK))


@pytest.mark.parametrize("seed", range(4))
def test_duplicates_that_differ_in_segment_resolve_alike_in_any_order(tmp_path, seed):
    rng = random.Random(seed)
    rows = [(rng.randrange(30), rng.choice("xyz"), rng.randrange(64)) for _ in range(120)]
    results = []
    for attempt in range(2):
        simulation = Simulation(tmp_path / str(attempt), START + DAY, **OPTIONS, start="2020-01-01")
        simulation.label(range(31), [START] * 30 + [START + 5 * HOUR], [1] * 31)
        for batch in in_batches(rng, rng.sample(rows, len(rows))):
            ids, shops, groups = zip(*batch, strict=True)
            times, p = [START] * len(ids), [0.3] * len(ids)
            simulation.predict(ids, times, p, segments={"shop": shops}, groups=groups)
            simulation.evaluate()
        task = simulation.task()
        order = sorted(range(len(task.series)), key=task.series.__getitem__)
        results.append(task.windows["all"].sums.of(order).table)
    assert results[0][0, ERRORS, 0] == len({row[0] for row in rows})
    np.testing.assert_allclose(*results, atol=1e-9)


@pytest.mark.parametrize("missing_label", ["ignore", "negative"])
def test_models_are_paired_on_the_ids_that_both_scored(tmp_path, missing_label):
    rng = random.Random(0)
    stream = [
        Prediction(id_, model, START + rng.randrange(HOUR), rng.random())
        for id_ in range(300)
        for model in rng.sample("cab", rng.randint(1, 3))
    ]
    stream += [Label(rng.randrange(300), START + HOUR + n, rng.randrange(2), 0) for n in range(400)]
    stream.append(Label(-1, START + 3 * HOUR, 0, 0))
    options = OPTIONS | {"missing_label": missing_label, "start": "2020-01-01"}
    simulation, model = Simulation(tmp_path, START + DAY, **options), Arrivals(HORIZON)
    for batch in in_batches(rng, rng.sample(stream, len(stream))):
        deliver(simulation, model, batch)
        simulation.evaluate()

    errors = defaultdict(dict)
    for row in model.rows():
        if row.label or missing_label == "negative":
            y = row.label.y if row.label else 0
            errors[row.prediction.model][row.prediction.id] = (y - row.prediction.p) ** 2
    pairs = simulation.task().windows["all"].pairs
    assert sorted(pairs) == [("a", "b"), ("a", "c"), ("b", "c")]
    for (first, second), table in pairs.items():
        shared = errors[first].keys() & errors[second].keys()
        e = np.array([errors[second][id_] - errors[first][id_] for id_ in shared])
        assert table.sum(axis=0) == pytest.approx([len(e), e.sum(), (e * e).sum()])


@pytest.mark.parametrize("seed", range(5))
def test_a_single_join_follows_the_same_rule(seed):
    stream = tangle(random.Random(seed), 200, hours=4, ids=60)
    predictions = [event for event in stream if isinstance(event, Prediction)]
    labels = [event for event in stream if isinstance(event, Label)]
    ids, models, times, p = zip(*predictions, strict=True)
    *columns, stamps = zip(*labels, strict=True)
    rows, y = join_once(events(ids, times, p, models=models), events(*columns, stamps=stamps))
    got = [(predictions[row], None if np.isnan(y) else y) for row, y in zip(rows, y, strict=True)]
    expected = standing_rows(predictions, labels, float("inf"))
    assert Counter(got) == Counter((row.prediction, row.label and row.label.y) for row in expected)


def test_large_runs_merge_in_slices_and_lose_nothing(tmp_path):
    random_numbers, count, batches = np.random.default_rng(0), 9_000, 14
    simulation = Simulation(tmp_path, START + DAY, **OPTIONS, start="2020-01-01")
    p = random_numbers.random(count * batches)
    y = random_numbers.random(len(p)) < p
    for ids in np.arange(len(p)).reshape(batches, count):
        simulation.predict(ids, np.full(count, START), p[ids])
        simulation.engine.tidy()  # One slice only, so that lookups meet merges under way.
        simulation.engine.commit()
    for ids in random_numbers.permutation(len(p)).reshape(batches, count):
        simulation.label(ids, np.full(count, START + 2 * HOUR), y[ids])
        simulation.engine.tidy()
        simulation.engine.commit()
    simulation.evaluate()
    task = simulation.task()
    assert task.series == (Series("model"),)
    assert task.windows["all"].values["brier_score"][0] == pytest.approx(np.mean((y - p) ** 2))
    assert simulation.snapshot().stored_events == 2 * len(p)
    files = list((tmp_path / "runs").iterdir())
    assert len(files) < batches
    assert sum(file.stat().st_size for file in files) <= 44.1 * 2 * len(p)


def test_delays_on_and_beside_every_edge_fall_in_their_buckets(tmp_path):
    rng = np.random.default_rng(0)
    spread = np.exp(rng.uniform(0, np.log(DELAY_EDGES[-1] * 1.05), 2_000)).astype(int)
    delays = np.concatenate([DELAY_EDGES - 1, DELAY_EDGES, DELAY_EDGES + 1, spread, [-DAY]])
    simulation = Simulation(tmp_path, START + 4_000 * DAY, settle_after="1h", horizon="4000d")
    ids = range(len(delays))
    simulation.predict(ids, [START] * len(ids), [0.5] * len(ids))
    simulation.label(ids, START + delays, [1] * len(ids))
    simulation.engine.commit()
    (pane,) = simulation.history.panes(TASK)
    expected = np.bincount(np.searchsorted(DELAY_EDGES, delays))
    assert pane.sums.delays().since_prediction[1].tolist() == expected.tolist()
