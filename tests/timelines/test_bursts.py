"""Bursts of predictions whose labels take different times."""

from contextlib import closing

import numpy as np
import pytest

from monitor.times import DAY, HOUR, MINUTE
from tests.support.simulation import Simulation

T0, ROWS = 20_000 * DAY, 1_000
SETTINGS = {"settle_after": "1d", "start": "2020-01-01"}
BURSTS = {
    # Each burst's start, length and label delay.
    "slow, then quick": [(0, 0, 20 * HOUR), (5 * DAY, 0, MINUTE)],
    "quick, then slow": [(0, 2 * HOUR, MINUTE), (3 * DAY, 2 * HOUR, 9 * HOUR)],
    "labels that slip into the next pane": [(40 * MINUTE, HOUR, 25 * MINUTE)],
    "a feed that slows for good": [(0, 4 * DAY, HOUR), (4 * DAY, 2 * DAY, 20 * HOUR)],
}
SPARSE_TOO = ("slow, then quick", "labels that slip into the next pane")


def assess(path, bursts, missing_label, lost=slice(0)):
    at = T0 + np.concatenate([start + np.arange(ROWS) * span // ROWS for start, span, _ in bursts])
    known = at + np.repeat([delay for *_, delay in bursts], ROWS)
    ids = np.arange(len(at))
    y = ids % 4 == 0
    sent = y.copy() if missing_label == "negative" else ids >= 0
    sent[lost] = False
    with closing(Simulation(path, T0 + 20 * DAY, missing_label=missing_label, **SETTINGS)) as run:
        run.predict(ids, at, np.full(len(at), 0.25))
        run.label(ids[sent], known[sent], y[sent])
        run.label(["closing"], [at[-1] + 2 * DAY], [0])
        run.evaluate()
        return run.evaluate()


@pytest.mark.parametrize(
    ("name", "missing_label"),
    [*((name, "ignore") for name in BURSTS), *((name, "negative") for name in SPARSE_TOO)],
)
def test_delays_that_differ_are_no_gap(name, missing_label, tmp_path):
    assessment = assess(tmp_path, BURSTS[name], missing_label)
    assert assessment.windows["all"].statistics["samples"][0] == ROWS * len(BURSTS[name])
    assert (assessment.verdict.status, assessment.verdict.firing) == ("ok", [])


@pytest.mark.parametrize("missing_label", ["ignore", "negative"])
def test_a_burst_that_loses_its_labels_is_a_gap(missing_label, tmp_path):
    bursts = [(day * DAY, 0, delay * HOUR) for day, delay in ((0, 1), (3, 5), (7, 3), (12, 1))]
    assessment = assess(tmp_path, bursts, missing_label, lost=slice(2 * ROWS, 3 * ROWS))
    statistics = assessment.windows["all"].statistics
    assert (statistics["samples"][0], statistics["base_rate"][0]) == (3 * ROWS, 0.25)
