"""Every alert that has fired, stored by its start."""

import msgspec

from monitor.alerts.alert import Alert
from monitor.state.entries import Shelf
from monitor.times import DAY

KIND = "alert"
KEPT_FOR = 400 * DAY


def record(shelf: Shelf, alert: Alert) -> None:
    shelf.put(KIND, alert.started, int(alert.id, 16), msgspec.json.encode(alert))


def read(shelf: Shelf) -> list[Alert]:
    return [msgspec.json.decode(entry.data, type=Alert) for entry in shelf.scan(KIND)]


def recently_ended(alerts: list[Alert], now: int) -> list[Alert]:
    return [one for one in alerts if one.ended and one.ended > now - DAY]


def follow(
    shelf: Shelf, changed: list[Alert], firing: list[Alert], now: int, *, forget: bool = True
) -> None:
    """Record what started or ended, and forget what is old."""
    for alert in changed:
        record(shelf, alert)
    if changed and forget:
        starts = (alert.started - 1 for alert in firing)
        shelf.delete(KIND, last=min([now - KEPT_FOR, *starts]))
