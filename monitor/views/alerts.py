"""Alerts, firing or ended."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from monitor.alerts.alert import Alert
from monitor.views.plain import moment


class AlertView(Struct):
    id: str
    rule: str
    task: str
    model: str
    segment: str
    severity: str
    started: datetime
    ended: datetime | None
    evidence_start: datetime | None
    evidence_end: datetime | None
    annotations: dict[str, str]


def alert_views(alerts: Iterable[Alert]) -> list[AlertView]:
    """Those that are firing first, and the newest first."""
    ordered = sorted(alerts, key=lambda alert: (alert.ended is not None, -alert.started))
    return [_view(alert) for alert in ordered]


def _view(alert: Alert) -> AlertView:
    start, end = alert.evidence or (None, None)
    return AlertView(
        id=alert.id,
        rule=alert.rule,
        task=alert.task,
        model=alert.model,
        segment=alert.segment,
        severity=alert.severity,
        started=moment(alert.started),
        ended=moment(alert.ended),
        evidence_start=moment(start),
        evidence_end=moment(end),
        annotations=alert.annotations,
    )
