"""Calendar periods."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from monitor.arrays import Ints
from monitor.errors import InputError
from monitor.times import DAY, HOUR, WEEK, from_datetime, iso

ROUGH_LENGTHS = {
    "hour": HOUR,
    "day": DAY,
    "week": WEEK,
    "month": 31 * DAY,
    "quarter": 92 * DAY,
    "year": 366 * DAY,
}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_MOST_PERIODS = 20_000
_USUAL_PERIODS = 24


class Calendar(NamedTuple):
    names: list[str]
    edges: Ints
    """Period k runs from edges[k] until edges[k + 1]."""

    @classmethod
    def spanning(cls, first: int, last: int, unit: str, zone: str) -> "Calendar":
        """With the unit `auto`, the shortest of which about two dozen cover the span."""
        if unit == "auto":
            fitting = (
                u for u, size in ROUGH_LENGTHS.items() if last - first < _USUAL_PERIODS * size
            )
            unit = next(fitting, "year")
        if unit not in ROUGH_LENGTHS:
            raise InputError(f"the period is {unit!r}; expected auto, {', '.join(ROUGH_LENGTHS)}")
        span = f"the times run from {iso(first)} to {iso(last)}"
        if last - first > _MOST_PERIODS * ROUGH_LENGTHS[unit]:
            raise InputError(f"{span}, which is too many {unit}s; choose a longer period")
        names, edges = [], []
        try:
            moment = datetime.fromisoformat(iso(first)).astimezone(ZoneInfo(zone))
            for start in _starts(moment, unit):
                edges.append(from_datetime(start))
                if edges[-1] > last:
                    break
                names.append(_name(start, unit))
        except (OverflowError, ValueError):
            raise InputError(f"{span}, which is too near the calendar's end") from None
        return cls(names, np.array(edges))

    def codes(self, times: Ints) -> Ints:
        codes = self.edges.searchsorted(times, "right")
        codes -= 1
        return codes


def _starts(moment: datetime, unit: str) -> Iterator[datetime]:
    """The start of the period that holds `moment`, and of each later one."""
    start = moment.replace(minute=0, second=0, microsecond=0)
    if unit != "hour":
        start = start.replace(hour=0, fold=0)
    if unit == "week":
        start -= timedelta(days=start.weekday())
    if months := _MONTHS.get(unit):
        start = start.replace(month=start.month - (start.month - 1) % months, day=1)
    while True:
        yield start
        if months:
            year, month = divmod(12 * start.year + start.month - 1 + months, 12)
            start = start.replace(year=year, month=month + 1)
        elif unit == "hour":
            start = (start.astimezone(UTC) + timedelta(hours=1)).astimezone(moment.tzinfo)
        else:
            start += timedelta(microseconds=ROUGH_LENGTHS[unit])


def _name(start: datetime, unit: str) -> str:
    if unit == "quarter":
        return f"{start.year}-Q{(start.month + 2) // 3}"
    patterns = {"hour": "%Y-%m-%d %H:%M", "day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
    return start.strftime(patterns.get(unit, "%Y"))
