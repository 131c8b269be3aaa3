"""One series in full: what is wrong with it, if anything, since when, and where."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct

from monitor.alerts.evidence import unseen_share
from monitor.config.task import ALL
from monitor.engine.snapshot import TaskSnapshot
from monitor.events import Series
from monitor.stats import documents
from monitor.stats.comparison import brier_change, recalibration
from monitor.stats.documents import Document
from monitor.stats.reading import reading
from monitor.stats.statistics import Statistics
from monitor.views.alerts import AlertView, alert_views
from monitor.views.diagram import Diagram, diagram
from monitor.views.feed import FeedView, feed_view
from monitor.views.overview import (
    SeriesRow,
    dormant_rows,
    newest_prediction,
    series_rows,
    status_of,
    usual_window,
)
from monitor.views.plain import Figures, figures, moment, number
from monitor.views.rivals import Rival, rivals
from monitor.views.trend import TrendView, trend_view

if TYPE_CHECKING:
    from monitor.engine.history import History


class SeriesView(Struct):
    task: str
    model: str
    segment: str
    status: str
    newest_prediction: datetime | None
    window: str
    windows: list[str]
    start: datetime | None
    end: datetime | None
    """Of the window, once it holds rows of this series."""
    cluster: bool
    """Whether tests and intervals allow for clusters."""
    reading: Document
    statistics: Figures
    drift_score: float | None
    provisional: Figures
    """Of panes that have not settled. No default rule reads these."""
    binning: str
    bins: list[Document]
    thresholds: list[Document]
    diagram: Diagram
    recalibration: Document | None
    change: Document | None
    """Why the Brier score differs from the preceding window's."""
    rivals: list[Rival]
    segments: list[SeriesRow]
    """The model's other series, worst first."""
    trend: TrendView
    alerts: list[AlertView]
    feed: FeedView


def series_view(
    task: TaskSnapshot, index: int, history: History, window_name: str | None = None
) -> SeriesView:
    series = task.series[index]
    name = window_name or _alerting_window(task, index) or usual_window(task, index)
    window = task.windows[name]
    sums = window.sums.of([index])
    preceding = window.preceding.of([index]) if window.preceding is not None else None
    unseen = unseen_share(task.config, task.feed)
    least = task.least_inflation[[index]]
    statistics = Statistics(
        sums, task.config, preceding=preceding, least_inflation=least, unseen=unseen
    )
    effect = float(statistics.clusters.effect[0])
    has_rows = bool(statistics["samples"][0])

    # The snapshot's alerts come last: their text is the newest, and they agree with its status.
    ended = (alert for alert in history.alerts() if alert.ended is not None)
    recorded = {
        alert.id: alert
        for alert in (*ended, *task.alerts)
        if (alert.task, alert.model, alert.segment) == (task.name, *series)
    }
    return SeriesView(
        task=task.name,
        model=series.model,
        segment=series.segment,
        status=status_of(task, index),
        newest_prediction=newest_prediction(task, index),
        window=name,
        windows=list(task.windows),
        # A young task's windows reach back further than its panes do.
        start=moment(max(window.start, task.windows[ALL].start)) if has_rows else None,
        end=moment(window.end) if has_rows else None,
        cluster=bool(statistics.clusters.present[0]),
        reading=documents.reading_document(reading(statistics)),
        statistics=figures(window.values, index),
        drift_score=number(task.drift_score[index]),
        provisional=figures(window.provisional, index),
        binning=statistics.bins.rule,
        bins=documents.bins_document(statistics.bins, 0, effect),
        thresholds=documents.thresholds_document(statistics.thresholds),
        diagram=diagram(sums, statistics.bins, effect),
        recalibration=documents.recalibration_document(recalibration(statistics)),
        change=documents.change_document(brier_change(preceding, sums) if preceding else None),
        rivals=rivals(task, window, series.model, history) if series.whole else [],
        segments=siblings(task, name, series),
        trend=trend_view(
            history.trend(task.name, series), recorded.values(), task.config.settle_after
        ),
        alerts=alert_views(recorded.values()),
        feed=feed_view(task),
    )


def siblings(task: TaskSnapshot, window: str, series: Series) -> list[SeriesRow]:
    indexes = [index for index, one in enumerate(task.series) if one.model == series.model]
    rows = series_rows(task, window, indexes) + dormant_rows(task, series.model)
    return [row for row in rows if row.segment != series.segment]


def _alerting_window(task: TaskSnapshot, index: int) -> str | None:
    """The shortest window that covers what a firing alert was judged on."""
    spans = [
        alert.evidence[1] - alert.evidence[0]
        for alert in task.alerts
        if alert.evidence and (alert.model, alert.segment) == task.series[index]
    ]
    covering = (name for name, length in task.config.window_lengths.items() if length >= min(spans))
    return next(covering, None) if spans else None
