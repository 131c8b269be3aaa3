"""The stretches of time that each series spent in each status."""

from collections.abc import Sequence
from dataclasses import dataclass

from monitor.alerts.alert import Status
from monitor.events import Series


@dataclass(slots=True)
class Period:
    series: Series
    status: Status
    started: int
    ended: int | None = None


class StatusLog:
    def __init__(self) -> None:
        self.periods: list[Period] = []
        self._open: dict[Series, Period] = {}
        self._last: Sequence[Status] = ()

    def note(self, now: int, series: Sequence[Series], statuses: Sequence[Status]) -> None:
        if statuses == self._last:
            return
        self._last = statuses
        for one, status in zip(series, statuses, strict=True):
            current = self._open.get(one)
            if current is None or current.status != status:
                if current:
                    current.ended = now
                self._open[one] = Period(one, status, now)
                self.periods.append(self._open[one])
