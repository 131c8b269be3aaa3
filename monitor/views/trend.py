"""A series' statistics over time, and when it was alerting."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct

from monitor.views.plain import moment, number

if TYPE_CHECKING:
    from monitor.alerts.alert import Alert
    from monitor.engine.snapshot import Trend


class AlertPeriod(Struct):
    """In prediction time, like the trend: about `settle_after` behind the alert's own times."""

    rule: str
    start: datetime
    end: datetime


class TrendView(Struct):
    window: str
    ends: list[datetime]
    statistics: dict[str, list[float | None]]
    """Each over the window that ends at the same place in `ends`."""
    alerting: list[AlertPeriod]


def trend_view(trend: Trend, alerts: Iterable[Alert], settle_after: int) -> TrendView:
    ends = trend.ends.tolist()
    periods = []
    for alert in alerts:
        start = alert.evidence[1] if alert.evidence else alert.started - settle_after
        if alert.ended is None:
            end = max([start, *ends[-1:]])
        else:
            end = start + alert.ended - alert.started
        periods.append(AlertPeriod(alert.rule, moment(start), moment(end)))
    return TrendView(
        window=trend.window,
        ends=[moment(end) for end in ends],
        statistics={name: list(map(number, row.tolist())) for name, row in trend.values.items()},
        alerting=periods,
    )
