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


def forget_old(shelf: Shelf, firing: list[Alert], now: int) -> None:
    shelf.delete(_KIND, last=min([now - KEPT_FOR, *(alert.started - 1 for alert in firing)]))
