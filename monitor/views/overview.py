"""Every series of every task, worst first."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime

import numpy as np
from msgspec import Struct

from monitor.alerts.alert import STATUSES
from monitor.config.task import ALL
from monitor.engine.snapshot import Snapshot, TaskSnapshot
from monitor.times import NEVER
from monitor.views.alerts import AlertView, alert_views
from monitor.views.feed import FeedView, feed_view
from monitor.views.plain import Figures, figures, moment, number

RETIRED = "retired"
_WORST_FIRST = (*STATUSES, RETIRED)
_ROW_STATISTICS = (
    "samples",
    "positives",
    "spiegelhalter_z",
    "cluster_z",
    "guarded_z",
    "observed_expected_ratio",
    "slope",
    "brier_score",
)
_ENOUGH_ROWS = 100


class SeriesRow(Struct):
    model: str
    segment: str
    status: str
    """One of the statuses, or `retired`."""
    firing: list[str]
    """The names of the rules."""
    newest_prediction: datetime | None
    drift_score: float | None
    statistics: Figures


class TaskOverview(Struct):
    task: str
    status: str
    statuses: dict[str, int]
    """How many series have each."""
    window: str
    windows: list[str]
    alerts: list[AlertView]
    """The calibration alerts that are firing. The feed has its own."""
    series: list[SeriesRow]
    feed: FeedView


class Overview(Struct):
    evaluated: datetime
    tasks: list[TaskOverview]


def overview(snapshot: Snapshot, window: str | None = None) -> Overview:
    """A task that has no such window shows its usual one."""
    tasks = sorted(snapshot.tasks.values(), key=lambda task: STATUSES.index(task.status))
    return Overview(moment(snapshot.evaluated), [_task(task, window) for task in tasks])


def usual_window(task: TaskSnapshot, index: int | None = None) -> str:
    """The shortest window with enough rows to read, of one series or of the largest."""
    for name, window in task.windows.items():
        samples = window.values["samples"]
        if (samples.max(initial=0) if index is None else samples[index]) >= _ENOUGH_ROWS:
            return name
    return ALL


def status_of(task: TaskSnapshot, index: int) -> str:
    return RETIRED if task.retired[index] else task.statuses[index]


def newest_prediction(task: TaskSnapshot, index: int) -> datetime | None:
    instant = task.newest_prediction[index]
    return None if instant == NEVER else moment(instant)


def series_rows(task: TaskSnapshot, window: str, indexes: Iterable[int]) -> list[SeriesRow]:
    """By status, then by how near the default rules are to firing."""
    values = task.windows[window].values
    firing = defaultdict(list)
    for alert in task.alerts:
        firing[alert.model, alert.segment].append(alert.rule)
    nearness = np.nan_to_num(np.fmax(values["guarded_z"] / 5, task.drift_score / 16), nan=-1)

    def rank(index: int) -> tuple[int, bool, float]:
        status = _WORST_FIRST.index(status_of(task, index))
        return status, task.series[index] not in firing, -nearness[index]

    return [
        SeriesRow(
            model=task.series[index].model,
            segment=task.series[index].segment,
            status=status_of(task, index),
            firing=sorted(firing.get(task.series[index], ())),
            newest_prediction=newest_prediction(task, index),
            drift_score=number(task.drift_score[index]),
            statistics=figures(values, index, _ROW_STATISTICS),
        )
        for index in sorted(indexes, key=rank)
    ]


def dormant_rows(task: TaskSnapshot, model: str | None = None) -> list[SeriesRow]:
    """Newest first. Their figures are on disk, and are read only for their own pages."""
    unknown: Figures = dict.fromkeys(_ROW_STATISTICS)
    return [
        SeriesRow(*series, RETIRED, [], moment(newest), None, unknown)
        for series, newest in sorted(task.dormant.items(), key=lambda item: -item[1])
        if model in (None, series.model)
    ]


def _task(task: TaskSnapshot, window: str | None) -> TaskOverview:
    shown = window if window and window in task.windows else usual_window(task)
    rows = series_rows(task, shown, range(len(task.series))) + dormant_rows(task)
    return TaskOverview(
        task=task.name,
        status=task.status,
        statuses=dict(Counter(row.status for row in rows)),
        window=shown,
        windows=list(task.windows),
        alerts=alert_views(alert for alert in task.alerts if alert.model),
        series=rows,
        feed=feed_view(task),
    )
