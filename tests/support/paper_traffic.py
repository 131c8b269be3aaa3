"""Days of traffic for a paper fleet, and the comparison with a single replica."""

import numpy as np

from monitor.events import Decoded
from monitor.times import DAY, HOUR, iso
from tests.support.paper_fleet import PaperFleet
from tests.support.simulation import TASK, Simulation, events

BEGAN = 20_000 * DAY
STEP = 12 * HOUR
SOURCES = ("labels", "chargebacks")


def task(missing_label="ignore", **more):
    return {
        "labels": [{"topic": name} for name in SOURCES],
        "settle_after": "12h",
        "windows": ["1d"],
        "pane": "3h",
        "start": iso(BEGAN),
        "missing_label": missing_label,
        **more,
    }


def traffic(step):
    """Twelve hours of predictions by up to three models, and labels for the twelve before."""

    def block(number):
        random = np.random.default_rng(number)
        at = BEGAN + number * STEP + random.integers(STEP - HOUR, size=150)
        return np.arange(150) + 1000 * number, at, random.uniform(0.05, 0.95, 150), random

    ids, at, p, random = block(step)
    for model in random.permutation(["a", "b", "c"][: 2 + (step > 2)]).tolist():
        shops = [f"shop {(id_ + step) % (2 + step)}" for id_ in ids % 4]
        columns = {"models": model, "segments": {"shop": shops}, "groups": ids % 64}
        made = events(ids, at, p ** (1 + "abc".index(model) / 10), **columns)
        yield "predictions", "predictions", made
    yield "predictions", "predictions", made.select(slice(5))
    if step > 9:
        # The frontier has long passed these.
        yield "predictions", "predictions", events(-ids[:3], at[:3] - 4 * DAY, p[:3], models="a")
    for age in (1, 2)[:step]:
        ids, at, p, random = block(step - age)
        y = random.random(150) < p
        if age == 1:
            for source, part in zip(SOURCES, (slice(0, None, 2), slice(1, None, 2)), strict=True):
                yield "labels", source, events(ids[part], at[part] + 6 * HOUR, y[part])
        else:
            yield "labels", "labels", events(ids[:6], at[:6] + 11 * HOUR, ~y[:6])


def advance(step, single, fleet=None):
    now = single.now = BEGAN + (step + 1) * STEP
    for stream, source, made in traffic(step):
        single.deliver(stream, Decoded(made), source)
        if fleet:
            fleet.produce(stream, made, source)
    single.evaluate()
    single.evaluate()
    if fleet:
        fleet.now = now


def begun(tmp_path, monkeypatch, steps=3, **settings):
    """A single replica and a fleet that have both counted the first steps."""
    single = Simulation(tmp_path / "single", BEGAN, **task(**settings))
    fleet = PaperFleet(tmp_path, single.config, BEGAN, monkeypatch)
    for step in range(steps):
        advance(step, single, fleet)
    fleet.settle()
    return single, fleet


def assert_same(snapshot, wanted):
    ours, theirs = snapshot.tasks[TASK], wanted.tasks[TASK]
    assert sorted(ours.series) == sorted(theirs.series)
    order = [ours.series.index(series) for series in theirs.series]
    assert (ours.clock, ours.settled_until) == (theirs.clock, theirs.settled_until)
    assert ours.counts.outcomes == theirs.counts.outcomes
    assert ours.counts.rejects == theirs.counts.rejects
    np.testing.assert_array_equal(ours.newest_prediction[order], theirs.newest_prediction)
    for column in ("starts", "predictions", "labelled", "positives", "labels", "matched", "joined"):
        np.testing.assert_array_equal(*(getattr(one.timeline, column) for one in (ours, theirs)))
    for name, window in theirs.windows.items():
        own = ours.windows[name]
        for statistic, values in window.values.items():
            np.testing.assert_allclose(
                own.values[statistic][order], values, rtol=1e-7, atol=1e-9, err_msg=statistic
            )
        assert own.pairs.keys() == window.pairs.keys()
        for pair, sums in window.pairs.items():
            np.testing.assert_allclose(own.pairs[pair], sums, atol=1e-9)
