"""The spool gives every event back once, whole, and in its own step."""

import numpy as np
import pytest

from monitor.app.replay import spool
from monitor.events import Decoded, Events, Names, SourceKey

STEP = 1_000
COUNT = 6_000
ORDERS = {
    "sorted": np.sort,
    "reversed": lambda times: np.sort(times)[::-1],
    "shuffled": lambda times: times,
    "two sorted halves": lambda times: np.sort(times.reshape(2, -1)).ravel(),
    "nearly sorted": lambda times: np.sort(times) + times % (3 * STEP),
}
SPREADS = {
    "even": lambda rng: rng.integers(-20 * STEP, 20 * STEP, COUNT),
    "a crowd": lambda rng: rng.integers(0, STEP, COUNT) * rng.choice([1, 1, 1, -9, 9], COUNT),
    "far apart": lambda rng: rng.integers(0, 100, COUNT) * 10**12 + rng.integers(0, STEP, COUNT),
}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for name, size in {"_BATCH": 512, "_PIECE": 128, "_SAMPLE_EVERY": 16}.items():
        monkeypatch.setattr(spool, name, size)


def described(events):
    names = [np.array([*one.values, ""])[one.codes] for one in events.segments.values()]
    if events.models:
        names += [np.array(events.models.values)[events.models.codes], events.groups]
    columns = (*events.ids.T, events.times, events.values, events.stamps, *names)
    return list(zip(*(column.tolist() for column in columns), strict=True))


def make(rng, times, first_row, stream):
    count = len(times)
    ids = rng.integers(0, 2**64, (count, 2), np.uint64)
    rows = first_row + np.arange(count) * rng.choice([1, 1, 2])
    if stream == "labels":
        return Events(ids, times, 1.0 * (rng.random(count) < rng.choice([0, 0.5, 1])), rows, rows)
    models = Names(rng.integers(0, 2, count), rng.permutation(list("abc"))[:2].tolist())
    shops = Names(rng.integers(-1, 300, count), list(map(str, rng.permutation(300))))
    values = rng.random(count) if rng.random() < 0.7 else np.full(count, 0.25)
    groups = rng.integers(0, 64, count, np.uint8)
    return Events(ids, times, values, rows, rows, models, {"shop": shops}, groups)


@pytest.mark.parametrize("stream", ["predictions", "labels"])
@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("order", ORDERS)
def test_each_step_gets_exactly_its_events(tmp_path, order, spread, stream):
    rng = np.random.default_rng(0)
    times = ORDERS[order](SPREADS[spread](rng))
    one, written = spool.Spool(tmp_path / "spool", SourceKey("t", stream, "x"), STEP), []
    for number, part in enumerate(np.split(times, np.sort(rng.integers(0, COUNT, 40)))):
        events = make(rng, part, number * 10**5, stream)
        written += described(events)
        one.add(Decoded(events))
    one.finish()

    read = []
    for step in np.unique(times // STEP).tolist():
        assert one.next_time == step * STEP
        for delivery in one.before((step + 1) * STEP):
            assert set(delivery.decoded.events.times // STEP) == {step}
            read += described(delivery.decoded.events)
    assert one.next_time is None
    assert sorted(read) == sorted(written)
