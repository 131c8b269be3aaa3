"""Every alert that has fired, stored by its start."""

import msgspec

from monitor.alerts.alert import Alert
from monitor.state.entries import Shelf
from monitor.times import DAY

_KIND = "alert"
KEPT_FOR = 400 * DAY


def record(shelf: Shelf, alert: Alert) -> None:
    shelf.put(_KIND, alert.started, int(alert.id, 16), msgspec.json.encode(alert))


def read(shelf: Shelf) -> list[Alert]:
    return [msgspec.json.decode(entry.data, type=Alert) for entry in shelf.scan(_KIND)]


def follow(
    shelf: Shelf, changed: list[Alert], firing: list[Alert], now: int, *, forget: bool = True
) -> None:
    """Record what started or ended, and forget what is old."""
    for alert in changed:
        record(shelf, alert)
    if changed and forget:
        starts = (alert.started - 1 for alert in firing)
        shelf.delete(_KIND, last=min([now - KEPT_FOR, *starts]))
