"""What has arrived for a task, how late, and what was left out."""

from datetime import datetime

import numpy as np
from msgspec import Struct

from monitor.engine.snapshot import TaskSnapshot
from monitor.events import OUTCOMES, STREAMS
from monitor.feed.verdict import Exclusion
from monitor.sums.delays import DELAY_EDGES
from monitor.times import SECOND
from monitor.views.alerts import AlertView, alert_views
from monitor.views.plain import moment, seconds


class ClassDelay(Struct):
    label: int
    labels: int
    late_share: float | None
    median_seconds: float | None
    p90_seconds: float | None
    p99_seconds: float | None
    curve: list[tuple[float, float]]
    """Ages in seconds, each with the share of the class that had its label by then."""


class Excluded(Struct):
    """A run of panes that are in no window."""

    start: datetime
    end: datetime
    reason: str


class SourceView(Struct):
    stream: str
    source: str
    lag: int | None
    fault: str | None
    fault_since: datetime | None
    detail: str
    lost_records: int


class RejectCount(Struct):
    stream: str
    source: str
    reason: str
    events: int


class RejectView(Struct):
    stream: str
    source: str
    partition: str
    offset: int
    reason: str


class FeedView(Struct):
    alerts: list[AlertView]
    clock: datetime | None
    settled_until: datetime | None
    settle_after_seconds: float
    pending: int
    coverage: float | None
    match_rate: float | None
    delays: list[ClassDelay]
    excluded: list[Excluded]
    events: dict[str, dict[str, int]]
    """By stream and outcome."""
    conflicting_predictions: int
    never_joined_labels: int
    sources: list[SourceView]
    rejects: list[RejectCount]
    recent_rejects: list[RejectView]
    """Newest first."""


def feed_view(task: TaskSnapshot) -> FeedView:
    counts = task.counts
    rejects = sorted(counts.rejects.items(), key=lambda item: -item[1])
    return FeedView(
        alerts=alert_views(alert for alert in task.alerts if not alert.model),
        clock=moment(task.clock),
        settled_until=moment(task.settled_until),
        settle_after_seconds=task.config.settle_after / SECOND,
        pending=int(task.pending),
        coverage=_share(task.feed.coverage),
        match_rate=_share(task.feed.match_rate),
        delays=[_delay(task, label) for label in (0, 1)],
        excluded=_excluded(task),
        events={
            stream: {
                outcome: int(counts.outcomes.get((stream, outcome), 0)) for outcome in OUTCOMES
            }
            for stream in STREAMS
        },
        conflicting_predictions=int(counts.conflicting_predictions),
        never_joined_labels=int(counts.never_joined_labels),
        sources=[
            SourceView(
                stream=health.source.stream,
                source=health.source.name,
                lag=health.lag,
                fault=health.fault,
                fault_since=moment(health.fault_since),
                detail=health.detail,
                lost_records=int(counts.lost_records.get(health.source, 0)),
            )
            for health in task.sources
        ],
        rejects=[RejectCount(key.stream, key.name, why, int(n)) for (key, why), n in rejects],
        recent_rejects=[
            RejectView(one.source.stream, one.source.name, one.partition, one.offset, one.reason)
            for one in reversed(task.recent_rejects)
        ],
    )


def _share(share: float | None) -> float | None:
    return None if share is None else float(share)


def _delay(task: TaskSnapshot, label: int) -> ClassDelay:
    labels = task.delays.count(label)
    median, p90, p99 = (seconds(task.delays.quantile(label, share)) for share in (0.5, 0.9, 0.99))
    curve = []
    if labels:
        counts = task.delays.since_prediction[label]
        occupied = np.flatnonzero(counts > 0.5)
        shown = slice(max(occupied[0] - 1, 0), min(occupied[-1] + 1, len(DELAY_EDGES)))
        ages, shares = DELAY_EDGES[shown] / SECOND, np.cumsum(counts)[shown] / counts.sum()
        curve = list(zip(ages.tolist(), shares.tolist(), strict=True))
    return ClassDelay(label, labels, _share(task.feed.late_share[label]), median, p90, p99, curve)


def _excluded(task: TaskSnapshot) -> list[Excluded]:
    stretches, pane = list(task.feed.exclusions), task.pane
    predicted = task.timeline.starts[task.timeline.predictions > 0]
    if task.start is not None and len(predicted) and predicted[0] < task.start:
        reason = "They begin before the task's `start`, so some of their labels may never be seen."
        stretches.insert(0, Exclusion(predicted[0], task.start, reason))
    return [
        Excluded(
            moment(one.start - one.start % pane), moment(one.end + -one.end % pane), one.reason
        )
        for one in stretches
    ]
