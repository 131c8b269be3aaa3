"""Metrics of the feeds and of the daemon itself."""

from collections.abc import Iterator
from functools import cache
from importlib.metadata import version

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from monitor.alerts.alert import STATUSES
from monitor.engine.snapshot import Snapshot, TaskSnapshot
from monitor.events import OUTCOMES, STREAMS, SourceKey
from monitor.serve.metrics.columns import PREFIX
from monitor.serve.view import View
from monitor.views.plain import seconds

HELP = {
    "task_status": "1 for the task's status: its feed's, or else its worst series'.",
    "alert_started_timestamp_seconds": "When a firing alert started.",
    "clock_timestamp_seconds": "The label time up to which every source has been read.",
    "settled_timestamp_seconds": "The end of the newest settled pane, where windows end.",
    "settle_after_seconds": "The task's settle_after.",
    "series": "Series that are not retired.",
    "pending_predictions": "Predictions that have no label and may still get one.",
    "coverage_ratio": "The share of recently settled predictions that have a label.",
    "match_ratio": "The share of recent labels that found a prediction.",
    "late_label_ratio": "The share of a class's labels that came after their pane settled.",
    "label_delay_seconds": "The age by which this percentile of a class had its label.",
    "events_total": "Events by their outcome on arrival.",
    "rejects_total": "Rejected events by reason.",
    "lost_records_total": "Records that were deleted before they were read.",
    "conflicting_predictions_total": "Predictions whose id and model had been used before.",
    "never_joined_labels_total": "Labels that found no prediction within the horizon.",
    "series_overflow_total": "Predictions that lost a segment or were rejected at max_series.",
    "source_lag_records": "Records or files that are waiting to be read.",
    "source_up": "0 while a source is unreachable, missing or blocked.",
    "state_size_bytes": "The size of the state directory.",
    "stored_events": "Predictions and labels in the join store.",
    "disk_free_bytes": "Free space on the state's disk.",
    "disk_size_bytes": "The size of the state's disk.",
    "reading_paused": "1 while reading is paused, as near a full disk.",
    "evaluation_timestamp_seconds": "When the latest evaluation ran.",
    "evaluation_duration_seconds": "How long the latest evaluation took.",
    "commit_duration_seconds": "How long the latest commit took.",
    "config_last_reload_successful": "1 if the config file was sound when it was last read.",
    "config_last_reload_success_timestamp_seconds": "When the config in force was read.",
    "pushing": "1 if any Alertmanager is configured.",
    "pushes_total": "Requests to an Alertmanager, by result.",
    "build_info": "Always 1, with the version as a label.",
}

_Sample = tuple[str, dict[str, str], float | None]


def snapshot_families(snapshot: Snapshot) -> list[Metric]:
    return _families(_snapshot_samples(snapshot))


def live_families(view: View) -> list[Metric]:
    """Those that change between evaluations, and exist before the first."""
    return _families(_live_samples(view))


def _families(samples: Iterator[_Sample]) -> list[Metric]:
    families: dict[str, Metric] = {}
    for name, labels, value in samples:
        if value is None:
            continue
        if name not in families:
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            families[name] = kind(PREFIX + name, HELP[name])
        families[name].add_sample(PREFIX + name, labels, value)
    return list(families.values())


def _live_samples(view: View) -> Iterator[_Sample]:
    yield "build_info", {"version": _version()}, 1
    yield "commit_duration_seconds", {}, view.commit_seconds
    yield "config_last_reload_successful", {}, view.reload_ok
    yield "config_last_reload_success_timestamp_seconds", {}, seconds(view.reloaded_at)
    pushes = view.pushes()
    yield "pushing", {}, bool(pushes)
    for push in pushes:
        yield "pushes_total", {"alertmanager": push.url, "result": "success"}, push.successes
        yield "pushes_total", {"alertmanager": push.url, "result": "failure"}, push.failures


def _snapshot_samples(snapshot: Snapshot) -> Iterator[_Sample]:
    for task in snapshot.tasks.values():
        for samples in (_task_samples, _event_samples, _source_samples):
            for name, labels, value in samples(task):
                yield name, {"task": task.name, **labels}, value
    yield "state_size_bytes", {}, snapshot.state_bytes
    yield "stored_events", {}, snapshot.stored_events
    yield "disk_free_bytes", {}, snapshot.disk_free_bytes
    yield "disk_size_bytes", {}, snapshot.disk_size_bytes
    yield "reading_paused", {}, snapshot.paused is not None
    yield "evaluation_timestamp_seconds", {}, seconds(snapshot.evaluated)
    yield "evaluation_duration_seconds", {}, snapshot.evaluation_seconds


def _task_samples(task: TaskSnapshot) -> Iterator[_Sample]:
    for status in STATUSES:
        yield "task_status", {"status": status}, status == task.status
    for alert in task.alerts:
        labels = {key: getattr(alert, key) for key in ("model", "segment", "rule", "severity")}
        yield "alert_started_timestamp_seconds", labels, seconds(alert.started)
    yield "clock_timestamp_seconds", {}, seconds(task.clock)
    yield "settled_timestamp_seconds", {}, seconds(task.settled_until)
    yield "settle_after_seconds", {}, seconds(task.config.settle_after)
    yield "series", {}, int((~task.retired).sum())
    yield "pending_predictions", {}, task.pending
    yield "coverage_ratio", {}, task.feed.coverage
    yield "match_ratio", {}, task.feed.match_rate
    for label in (0, 1):
        of_class = {"class": str(label)}
        yield "late_label_ratio", of_class, task.feed.late_share[label]
        for percentile in (50, 90, 99):
            delay = seconds(task.delays.quantile(label, percentile / 100))
            yield "label_delay_seconds", of_class | {"percentile": str(percentile)}, delay


def _event_samples(task: TaskSnapshot) -> Iterator[_Sample]:
    counts = task.counts
    for stream in STREAMS:
        for outcome in OUTCOMES:
            events = counts.outcomes.get((stream, outcome), 0)
            yield "events_total", {"stream": stream, "outcome": outcome}, events
    for (source, reason), rejects in counts.rejects.items():
        yield "rejects_total", _source_labels(source) | {"reason": reason}, rejects
    yield "conflicting_predictions_total", {}, counts.conflicting_predictions
    yield "never_joined_labels_total", {}, counts.never_joined_labels
    yield "series_overflow_total", {}, counts.series_overflow


def _source_samples(task: TaskSnapshot) -> Iterator[_Sample]:
    lost = {SourceKey(task.name, stream, source.name): 0 for stream, source in task.config.sources}
    for source, records in {**lost, **task.counts.lost_records}.items():
        yield "lost_records_total", _source_labels(source), records
    for health in task.sources:
        yield "source_lag_records", _source_labels(health.source), health.lag
        yield "source_up", _source_labels(health.source), health.fault is None


def _source_labels(source: SourceKey) -> dict[str, str]:
    return {"stream": source.stream, "source": source.name}


@cache
def _version() -> str:
    return version("calmon")
