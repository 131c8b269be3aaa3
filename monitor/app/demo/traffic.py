"""Two simulated models that score the same payments, whose labels come hours later."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit

from monitor import times
from monitor.events import CLUSTER_GROUPS, Decoded, Delivery, Events, Names, SourceKey
from monitor.sources.reader import BarrierState, SourceHealth
from monitor.times import HOUR

TASK = "payments"
HEALTHY, DRIFTING = "champion", "challenger"
PREDICTIONS = SourceKey(TASK, "predictions", "predictions")
LABELS = SourceKey(TASK, "labels", "labels")
_REGIONS = ["americas", "asia", "europe"]
_PAYMENTS_PER_HOUR = 1_800


class Traffic:
    """A feed for the history, and then a reader for the daemon.

    From `drift` on, the challenger is overconfident and too low.
    """

    def __init__(self, first: int, drift: int) -> None:
        self.next_time = first
        self._drift = drift
        self._random = np.random.default_rng(0)
        self._generated_until = first
        self._waiting: list[tuple[SourceKey, Events]] = []

    def before(self, time: int) -> Iterator[Delivery]:
        while self._generated_until < time:
            self._generate_hour()
        self.next_time = time
        waiting, self._waiting = self._waiting, []
        for source, events in waiting:
            due = events.times < time
            if not due.all():
                self._waiting.append((source, events.select(~due)))
            if due.any():
                yield Delivery(source, "0", Decoded(events.select(due)))

    def poll(self) -> list[Delivery]:
        return list(self.before(times.now()))

    def positions(self) -> dict[SourceKey, Any]:
        return {}

    def committed(self) -> None:
        """Simulated payments are never read again."""

    def barrier(self, task: str) -> "Traffic":
        return self

    def state(self) -> BarrierState:
        """Each poll returns everything up to the present."""
        return "reached"

    def health(self) -> list[SourceHealth]:
        return [SourceHealth(source, lag=0) for source in (PREDICTIONS, LABELS)]

    def close(self) -> None:
        """It holds nothing open."""

    def _generate_hour(self) -> None:
        random, count = self._random, _PAYMENTS_PER_HOUR
        at = self._generated_until + random.integers(0, HOUR, count)
        self._generated_until += HOUR
        ids = random.integers(0, 1 << 64, (count, 2), np.uint64)
        rows, log_odds = np.arange(count), random.normal(-1.2, 1.3, count)
        regions = {"region": Names(random.integers(0, len(_REGIONS), count), _REGIONS)}
        customers = random.integers(0, CLUSTER_GROUPS, count, np.uint8)
        noise = random.normal(0, 0.05, count)
        drifted = np.where(at < self._drift, log_odds + noise, 1.35 * log_odds - 0.15)
        for model, scores in ((HEALTHY, log_odds), (DRIFTING, drifted)):
            models = Names(np.zeros(count, np.int64), [model])
            events = Events(ids, at, expit(scores), at, rows, models, regions, customers)
            self._waiting.append((PREDICTIONS, events))
        y = random.random(count) < expit(log_odds)
        known = at + (random.gamma(2, np.where(y, 1.0, 0.4)) * HOUR).astype(np.int64)
        self._waiting.append((LABELS, Events(ids, known, y.astype(float), known, rows)))
