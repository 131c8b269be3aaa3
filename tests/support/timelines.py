"""What can befall a task's feeds, played through the engine with a sound and a broken model.

Both score every id. The broken one predicts too low, so lost positives would make it look right
just as they make the sound one look wrong.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logit

from monitor.events import SourceKey
from monitor.sources.reader import SourceHealth
from tests.support.simulation import TASK, Simulation
from tests.support.traffic import (
    Traffic,
    after_weekend,
    every,
    instant,
    on_weekdays,
    traffic,
)

STALE, DOWN = "CalibrationFeedStale", "CalibrationSourceDown"
MISSING, LATE = "CalibrationLabelsMissing", "CalibrationLabelsLate"
UNMATCHED = "CalibrationLabelsUnmatched"
SHIFT = 0.5
TICK = 15 / 86_400
"""The daemon's own pace, which is kept while the engine waits for a quiet evaluation."""
LOAD = 4 * TICK
"""A batch takes a minute to load, and is evaluated at each quarter."""


@dataclass(frozen=True)
class Scenario:
    history: Callable[[Callable[..., Traffic]], Traffic]
    """Given `traffic` with its seed and volume filled in."""
    feed_alerts: set[str] = field(default_factory=set)
    """These must fire, and no others but those in `possible`."""
    settings: dict = field(default_factory=dict)
    possible: set[str] = field(default_factory=set)
    begins: float = 0.0
    """The day of the first start."""
    batches: float | None = None
    """The days between batches that are caught while they load."""
    broker_down: tuple[float, float] = (0, 0)
    daemon_down: tuple[float, float] = (0, 0)
    restarts: tuple[float, ...] = ()
    pace: float = 1.0
    """Stretches the time between evaluations, and thins the traffic to match."""


def _slow_positives(random, y):
    return np.where(y, random.uniform(0.5, 0.95, len(y)), random.uniform(0, 0.05, len(y)))


def _late_positives(random, y):
    return _slow_positives(random, y) + 0.8 * y * (random.random(len(y)) < 0.3)


def _in_batches(feed, period, stamped):
    return feed.released(every(period), stamped=stamped).loading_over(LOAD)


_MONTHLY = {"pane": "1d", "windows": ["7d", "30d"], "stale_after": "45d"}
SCENARIOS = {
    "positives slower than negatives": Scenario(lambda make: make(8, delays=_slow_positives)),
    "positives slower than settle_after": Scenario(
        lambda make: make(8, delays=_late_positives), {LATE}
    ),
    "first start on 30 days of predictions and 7 of labels": Scenario(
        lambda make: make(32, delays=_slow_positives).retained(labels=23), begins=30
    ),
    "first start on 7 days of predictions and 30 of labels": Scenario(
        lambda make: make(32, delays=_slow_positives).retained(predictions=23), begins=30
    ),
    "labels stall, then come with their own times": Scenario(
        lambda make: make(12).stalled(5, 8, stamped=False), {STALE}
    ),
    "labels stall, then trickle in with new times": Scenario(
        lambda make: make(14).stalled(5, 6.5, draining=1),
        {STALE, MISSING},
        {"horizon": "4d"},
        {LATE},
    ),
    "labels lose three days": Scenario(lambda make: make(13).losing(5, 8), {STALE, MISSING}),
    "labels lose three days, settling in a week": Scenario(
        lambda make: make(36, delays=(0.3, 1.4)).losing(17, 20.5),
        {STALE, MISSING},
        {"settle_after": "7d"},
        begins=14,
        pace=2,
    ),
    "labels lose 80% of three days": Scenario(lambda make: make(13).losing(5, 8, 0.8), {MISSING}),
    "labels that barely settle in time lose 60% of three days": Scenario(
        lambda make: make(13, delays=_slow_positives).losing(5, 8, 0.6), {MISSING}
    ),
    "labels change their id format": Scenario(
        lambda make: make(13).renaming(5, 8), {MISSING, UNMATCHED}
    ),
    "a daily batch of labels, caught half loaded": Scenario(
        lambda make: _in_batches(make(8), 1, True), settings={"settle_after": "2d"}, batches=1
    ),
    "a daily batch of labels with their own times, caught half loaded": Scenario(
        lambda make: _in_batches(make(8), 1, False),
        {MISSING},
        {"stale_after": "36h"},
        batches=1,
    ),
    "a monthly batch of labels, caught half loaded": Scenario(
        lambda make: _in_batches(make(152), 30, True),
        settings={"settle_after": "32d", **_MONTHLY},
        batches=30,
        pace=8,
    ),
    "a monthly batch of labels with their own times, caught half loaded": Scenario(
        lambda make: _in_batches(make(122), 30, False),
        {MISSING},
        {"settle_after": "2d", "horizon": "4d", **_MONTHLY},
        batches=30,
        pace=8,
    ),
    "daily batch scoring": Scenario(lambda make: make(10, scoring=every(1))),
    "a weekday-only feed": Scenario(
        lambda make: make(23, volume=on_weekdays).released(after_weekend),
        settings={"settle_after": "4d"},
        pace=2,
    ),
    "labels re-sent unchanged": Scenario(lambda make: make(9).resending(0, 6, at=6.1)),
    "labels re-sent unchanged but for their record timestamps": Scenario(
        lambda make: make(9).resending(0, 6, at=6.1, stamped=True), settings={"horizon": "7d"}
    ),
    "a broker outage": Scenario(lambda make: make(11), {DOWN}, broker_down=(5, 8)),
    "a restart": Scenario(lambda make: make(11), daemon_down=(5, 8), restarts=(3, 4.5, 8, 9)),
    "restarts during a label gap": Scenario(
        lambda make: make(13).losing(5, 8), {STALE, MISSING}, restarts=(5.5, 7, 8.5, 10)
    ),
}


@dataclass(frozen=True)
class Outcome:
    changes: list
    """Every alert as it started, and again as it ended."""
    statuses: dict[float, dict[str, str]]
    """By day and model."""

    def started(self, model):
        """The rules that fired. Feed alerts have the model ``""``."""
        return [one.rule for one in self.changes if one.model == model and one.ended is None]

    def ended(self, model):
        return [one.rule for one in self.changes if one.model == model and one.ended is not None]

    def firing(self, model):
        return set(Counter(self.started(model)) - Counter(self.ended(model)))

    @property
    def last(self):
        return self.statuses[max(self.statuses)]


def play(scenario, path, missing_label, *, seed=1, per_hour=100, pane="3h", step=0.25):
    """Evaluate every `step` days. Under `negative`, only positives are reported."""
    feed = scenario.history(
        lambda days, **more: traffic(seed, days, per_hour / scenario.pace, **more)
    )
    if missing_label == "negative":
        feed = feed.positives_only()
    settings = {"settle_after": "1d", "pane": pane, "windows": ["1d", "7d"], **scenario.settings}
    run = Simulation(path, instant(scenario.begins), missing_label=missing_label, **settings)
    restarts, read, statuses = list(scenario.restarts), -1.0, {}
    try:
        planned = _evaluations(scenario, feed.days, step * scenario.pace)
        while planned:
            day = planned.pop(0)
            run.now = instant(day)
            if restarts and restarts[0] <= day:
                restarts.pop(0)
                run.restart()
            reachable = not scenario.broker_down[0] < day < scenario.broker_down[1]
            if reachable:
                _deliver(run, feed, read, day)
                read = day
            health = [_health(stream, scenario, reachable) for stream in ("predictions", "labels")]
            found = run.evaluate(caught_up=reachable, health=health)
            models = [series.model for series in found.evidence.series]
            statuses[day] = dict(zip(models, found.verdict.statuses, strict=True))
            if found.evidence.unsteady and min(planned[:1], default=np.inf) > day + 2 * TICK:
                planned.insert(0, day + TICK)
    finally:
        run.close()
    return Outcome(run.changes, statuses)


def _evaluations(scenario, days, step):
    times = np.arange(scenario.begins, days + step / 2, step)
    if scenario.batches:
        runs = np.arange(every(scenario.batches)(0), days, scenario.batches)
        times = np.union1d(times, runs[:, None] + TICK * np.arange(6))
    down, up = scenario.daemon_down
    return times[(times <= down) | (times >= up)].tolist()


def _deliver(run, feed, after, until):
    predictions, labels = (
        rows[(rows.arrivals > after) & (rows.arrivals <= until)]
        for rows in (feed.predictions, feed.labels)
    )
    for model, shift in (("sound", 0), ("broken", SHIFT)):
        p = expit(logit(predictions.values) - shift)
        run.predict(predictions.ids, instant(predictions.times), p, models=model)
    run.label(labels.ids, instant(labels.times), labels.values)


def _health(stream, scenario, reachable):
    source = SourceKey(TASK, stream, stream)
    if reachable:
        return SourceHealth(source, lag=0)
    since = int(instant(scenario.broker_down[0]))
    return SourceHealth(source, fault="unreachable", fault_since=since)
