"""A report or a replay as one HTML file that needs nothing else."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from monitor.report.result import ModelReport, Report, Result
from monitor.stats import documents
from monitor.views.diagram import Diagram, diagram
from monitor.views.html.render import Link, render
from monitor.views.plain import moment
from monitor.views.trend import TrendView

if TYPE_CHECKING:
    from monitor.engine.history import History
    from monitor.engine.snapshot import Snapshot, TaskSnapshot

_MOST_IN_FULL = 20
"""There may be thousands of series, and each takes some 50 kB in full."""
_OVER_TIME = ("spiegelhalter_z", "brier_score", "reliability", "resolution", "uncertainty")

_Name = tuple[str, str, str]


def report_html(report: Report) -> str:
    """Every model has a row. Of very many, the worst are shown in full."""
    worst = sorted(report.models, key=lambda model: model.whole.reading.rank)[:_MOST_IN_FULL]
    names = {model.model for model in worst}
    in_full = [model for model in report.models if model.model in names]
    return render(
        "report.html",
        report=report,
        models=[(model, _diagram(model.whole), _periods(model)) for model in in_full],
        comparisons=[one for one in report.comparisons if one.challenger in names],
        documents=documents,
        link=_anchors(("", model.model, "all") for model in in_full),
    )


def replay_html(snapshot: Snapshot, history: History) -> str:
    """The alerts, the overview, and in full the whole models and the segments that alerted."""
    # A report has no use for these, nor for the config and the engine that they bring in.
    from monitor.config.task import ALL
    from monitor.views.alerts import alert_views
    from monitor.views.overview import overview
    from monitor.views.series import SeriesView, series_view

    def in_detail(task: TaskSnapshot, index: int) -> SeriesView:
        # The whole history would water down a fault that is still firing at its end.
        firing = any((alert.model, alert.segment) == task.series[index] for alert in task.alerts)
        return series_view(task, index, history, None if firing else ALL)

    alerts = history.alerts()
    alerted = {(alert.task, alert.model, alert.segment) for alert in alerts}
    indexes = {
        (task.name, *series): index
        for task in snapshot.tasks.values()
        for index, series in enumerate(task.series)
    }
    wanted = [name for name in indexes if name[2] == "all" or name in alerted]
    in_full = sorted(wanted, key=lambda name: (name[2] != "all", name not in alerted))[
        :_MOST_IN_FULL
    ]
    return render(
        "replay.html",
        now=moment(snapshot.evaluated),
        alerts=sorted(alert_views(alerts), key=lambda alert: alert.started),
        overview=overview(snapshot, ALL),
        detailed=[in_detail(snapshot.tasks[name[0]], indexes[name]) for name in in_full],
        left_out=len(indexes) - len(in_full),
        link=_anchors(in_full),
    )


def _diagram(result: Result) -> Diagram:
    return diagram(result.sums, result.bins, result.design_effect)


def _periods(model: ModelReport) -> TrendView:
    return TrendView(
        window="",
        ends=[moment((period.start + period.end) // 2) for period in model.periods],
        statistics={name: [period.result[name] for period in model.periods] for name in _OVER_TIME},
        alerting=[],
    )


def _anchors(names: Iterable[_Name]) -> Link:
    anchors = {name: f"#series-{place}" for place, name in enumerate(names, 1)}
    return lambda *name: anchors.get(name)
