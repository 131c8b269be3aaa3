"""Every instant and duration in calmon is a whole number of microseconds; instants are UTC."""

import re
import time
from datetime import UTC, datetime, timedelta

MILLISECOND = 1_000
SECOND = 1_000 * MILLISECOND
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
NEVER = -(1 << 62)
"""Before every instant: the time of something that has not happened."""

_CLOCK_OFFSET = (time.time_ns() - time.monotonic_ns()) // 1_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": MILLISECOND}
_PART = r"(\d+(?:\.\d+)?) ?(ms|[wdhms]) ?"


def now() -> int:
    return time.time_ns() // 1_000


def or_never(instant: int | None) -> int:
    """Unlike `or 0`, this orders a missing instant before those of history before 1970."""
    return NEVER if instant is None else instant


def set_back() -> int:
    """How far the system clock has been set back since this process began.

    Add it to `now()` before refusing an event as too far ahead: a clock that is wrong for a while
    must not cost the events that came meanwhile.
    """
    return max(_CLOCK_OFFSET - (now() - time.monotonic_ns() // 1_000), 0)


def from_datetime(moment: datetime) -> int:
    """A moment with no zone is taken as UTC."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def iso(instant: int) -> str:
    """
    >>> iso(DAY)
    '1970-01-02T00:00:00Z'
    """
    return (_EPOCH + timedelta(microseconds=int(instant))).isoformat().replace("+00:00", "Z")


def parse_duration(text: str) -> int:
    """
    >>> parse_duration("1h30m") == 90 * MINUTE
    True
    """
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError("expected a duration with a unit, such as 30s, 5m, 12h or 7d")
    return round(sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text)))


def duration_text(duration: int) -> str:
    """The exact duration in the largest unit that divides it.

    >>> duration_text(WEEK), duration_text(90 * MINUTE), duration_text(0)
    ('7d', '90m', '0s')
    """
    for unit in ("d", "h", "m"):
        if duration and duration % _UNITS[unit] == 0:
            return f"{duration // _UNITS[unit]}{unit}"
    return f"{duration / SECOND:.15g}s"


def rough_duration(duration: float) -> str:
    """A duration for a sentence.

    >>> rough_duration(100 * HOUR), rough_duration(45 * SECOND)
    ('4.2d', '45s')
    """
    unit = next((unit for unit in "dhm" if abs(duration) >= 2 * _UNITS[unit]), "s")
    amount = duration / _UNITS[unit]
    return f"{amount:.0f}{unit}" if abs(amount) >= 10 else f"{amount:.2g}{unit}"
