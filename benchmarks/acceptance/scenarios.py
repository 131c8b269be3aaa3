"""The streams and faults, with the median delay in hours that the default rules must keep."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit

from benchmarks.acceptance.streams import Stream, Truth, discrete, normal
from monitor.times import HOUR, MINUTE

FAULTS: dict[str, Truth] = {
    "x + 0.3": lambda x: x + 0.3,
    "x − 0.3": lambda x: x - 0.3,
    "x + 0.1": lambda x: x + 0.1,
    "0.7x": lambda x: 0.7 * x,
    "x + 0.3 sin 2x": lambda x: x + 0.3 * np.sin(2 * x),
    "x + 0.8 for p in 0.50–0.55": lambda x: x + 0.8 * ((x > 0) & (expit(x) <= 0.55)),
}

BALANCED = Stream("balanced, 1,000", normal(0, 1.2), 1_000)
RARE = Stream("rare, 10,000", normal(-5.6, 1.5), 10_000)
CONFIDENT = Stream("confident, 1,000", normal(0, 3), 1_000)


@dataclass(frozen=True)
class Scenario:
    stream: Stream
    months: int
    """Healthy series-months at scale 1."""
    targets: dict[str, float | None] = field(default_factory=dict)
    """By fault."""


def within_tolerance(hours: float, target: float, stream: Stream) -> bool:
    return hours <= target + max(0.25 * target, stream.pane / HOUR)


HOURLY = [
    Scenario(
        BALANCED,
        3_000,
        {"x + 0.3": 2, "x − 0.3": 2, "0.7x": 2}
        | {"x + 0.3 sin 2x": 6, "x + 0.8 for p in 0.50–0.55": 17},
    ),
    Scenario(RARE, 3_000, {"x + 0.3": 3, "x + 0.1": 33}),
    Scenario(
        replace(BALANCED, name="balanced, 20", rows_per_hour=20), 3_000, {"x + 0.3": 81, "0.7x": 79}
    ),
    Scenario(
        Stream("three values, 200", discrete({0.02: 0.7, 0.2: 0.2, 0.7: 0.1}), 200),
        3_000,
        {"x + 0.3": 24},
    ),
    Scenario(
        replace(BALANCED, name="balanced, 300, clusters of 10", rows_per_hour=300, cluster_rows=10),
        1_000,
        {"x + 0.3": 72},
    ),
]

SHORT_PANES = Scenario(
    Stream("balanced, 12,000, 5m panes", BALANCED.scores, 12_000, 5 * MINUTE, ("1h", "1d", "7d")),
    100,
    {"0.7x": 10 / 60},
)

HARMLESS = [
    Scenario(Stream("rare, 1,000,000, x + 0.03", RARE.scores, 1e6, truth=lambda x: x + 0.03), 200),
    Scenario(replace(CONFIDENT, name="confident, 1,000, two decimals", decimals=2), 200),
    Scenario(replace(BALANCED, name="balanced, 1,000, one decimal", decimals=1), 200),
]

RECOVERIES = {"x + 0.3": 16, "0.7x": 138}


def late(stream: Stream, missing: float, unseen: float) -> Stream:
    told = f"{unseen:.1%} measured" if unseen else "no allowance"
    name = f"{stream.name}, {missing:.0%} late, {told}"
    return replace(stream, name=name, missing=missing, unseen=unseen)


_COSTS = dict.fromkeys(["x + 0.3", "x − 0.3", "0.7x"])
LATE_POSITIVES = [
    Scenario(CONFIDENT, 100, _COSTS),
    Scenario(late(CONFIDENT, 0.01, 0), 20),
    Scenario(late(CONFIDENT, 0.01, 0.01), 600, _COSTS),
    Scenario(late(CONFIDENT, 0.01, 0.005), 600, _COSTS),
    Scenario(late(CONFIDENT, 0.02, 0.02), 200, _COSTS),
    Scenario(late(Stream("confident, 100,000", CONFIDENT.scores, 1e5), 0.01, 0.01), 200),
    Scenario(RARE, 100, _COSTS),
    Scenario(late(RARE, 0.01, 0.01), 200, _COSTS),
]
