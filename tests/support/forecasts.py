"""Forecasts for tests of the statistics: public files, simulated models and awkward inputs."""

import json

import numpy as np
import pandas as pd
from scipy.special import expit

from monitor.stats.sums import NO_GROUP, Sums
from tests.support.shared import SHARED, shared_file

_EXPECTED = SHARED / "data/expected.json"
EXPECTED = json.loads(_EXPECTED.read_text()) if _EXPECTED.exists() else []
_QUERIES = {
    "ASSA, MCEVOL and MCSTAT all not NA and >= 0": "ASSA >= 0 and MCEVOL >= 0 and MCSTAT >= 0",
    "p24_rain and obs_rain both non-empty": "p24_rain >= 0 and obs_rain >= 0",
    "p48_rain and obs_rain both non-empty": "p48_rain >= 0 and obs_rain >= 0",
}


def case_name(case):
    return f"{case['file']}-{case['probability']}-{case['n']}-{case['positives']}"


def public_table(name):
    return pd.read_csv(shared_file(f"data/{name}"))


def public_rows(case):
    table = public_table(case["file"])
    if case["filter"]:
        table = table.query(_QUERIES.get(case["filter"], case["filter"]))
    return table[case["probability"]].to_numpy(float), table[case["label"]].to_numpy(float)


def simulated(count, *, seed=0, mean=0.0, sd=1.2, truth=lambda x: x):
    """`truth` gives the true log-odds from the predicted ones."""
    generator = np.random.default_rng(seed)
    x = generator.normal(mean, sd, count)
    return expit(x), (generator.random(count) < expit(truth(x))).astype(float)


def tallied(*groups):
    """Rows from (probability, rows, positives)."""
    p = np.concatenate([np.full(rows, float(value)) for value, rows, _ in groups])
    return p, np.concatenate([np.arange(rows) < ones for _, rows, ones in groups]).astype(float)


def sums_of(p, y, groups=None):
    groups = np.full(len(p), NO_GROUP) if groups is None else groups
    p, y = np.array(p, float), np.array(y, float)
    return Sums.of_rows(1, np.zeros(len(p), np.int64), p, y, np.array(groups, np.uint8))


AWKWARD = {
    "only negatives": (simulated(200)[0], np.zeros(200)),
    "only positives": (simulated(200)[0], np.ones(200)),
    "one row": tallied((0.3, 1, 1)),
    "exact 0 and 1": tallied((0, 50, 2), (0.2, 40, 9), (0.5, 41, 20), (0.7, 30, 22), (1, 40, 37)),
    "nothing but 0 and 1": tallied((0, 60, 6), (1, 40, 31)),
    "three values": tallied((0.1, 1000, 160), (0.3, 1000, 330), (0.7, 1001, 650)),
    "constant": tallied((0.3, 100, 20)),
    "separated": tallied((0.1, 10, 0), (0.4, 10, 0), (0.6, 11, 11)),
    "base rate of 0.1%": simulated(60_000, mean=-7.9, sd=1.4),
}
