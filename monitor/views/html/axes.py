"""Where the ticks of an axis go, and what they say."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from monitor.times import DAY, HOUR, MINUTE, SECOND, duration_text

_MOST_TICKS = 6
_LARGEST = 1e12
"""A miss at a probability of 1e-300 gives a Z that would overflow the drawing."""
_TIME_STEPS = [
    *(SECOND * n for n in (1, 2, 5, 10, 15, 30)),
    *(MINUTE * n for n in (1, 2, 5, 10, 15, 30)),
    *(HOUR * n for n in (1, 2, 3, 6, 12)),
    *(DAY * n for n in (1, 2, 4, 7, 14, 28, 56)),
]
_MONTH_STEPS = (2, 3, 6, *(12 * years for years in (1, 2, 5, 10, 20, 50, 100, 500, 2_000)))
_DELAY_TICKS = (SECOND, 10 * SECOND, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY)


@dataclass(frozen=True, slots=True)
class Axis:
    low: float
    high: float
    ticks: dict[float, str]
    transform: Callable[[float], float] = float
    """From a value to its position, in which the ends and ticks are given."""

    def place(self, value: float) -> float:
        """A value beyond the axis is drawn at its end."""
        return min(max(self.transform(value), self.low), self.high)


def _tick_text(value: float) -> str:
    return f"{value:.5f}".rstrip("0") if 1e-5 <= abs(value) < 1e-4 else f"{value:.3g}"


def linear(low: float, high: float, text: Callable[[float], str] = _tick_text) -> Axis:
    """From round number to round number.

    >>> list(linear(-3.2, 8.1).ticks.values())
    ['−5', '0', '5', '10']
    """
    low, high = max(low, -_LARGEST), min(high, _LARGEST)
    span = max(high - low or abs(high) or 1.0, 1 / _LARGEST)
    decade = 10.0 ** math.floor(math.log10(span / 5))
    step = next(decade * n for n in (1, 2, 5, 10) if decade * n * 5 >= span * (1 - 1e-9))
    first = math.floor(low / step + 1e-9)
    last = max(math.ceil(high / step - 1e-9), first + 1)
    ticks = {n * step: text(n * step).replace("-", "−") for n in range(first, last + 1)}
    return Axis(first * step, last * step, ticks)


def percent(share: float) -> str:
    return f"{round(100 * share, 6):g}%"


def log_odds(low: float, high: float) -> Axis:
    """Decades of probability, mirrored above a half.

    >>> list(log_odds(0.002, 0.3).ticks.values())
    ['0.1%', '1%', '10%', '50%']
    """
    decades = [10.0**-digits for digits in range(6, 0, -1)]
    marks = [*decades, 0.5, *(1 - mark for mark in reversed(decades))]
    first = max((i for i, mark in enumerate(marks[:-1]) if mark <= low), default=0)
    beyond = (i for i, mark in enumerate(marks) if mark >= high and i > first)
    shown = marks[first : min(beyond, default=len(marks) - 1) + 1]
    ticks = {_logit(mark): percent(mark) for mark in shown[:: math.ceil(len(shown) / _MOST_TICKS)]}
    return Axis(_logit(shown[0]), _logit(shown[-1]), ticks, _logit)


def _logit(p: float) -> float:
    p = min(max(p, 1e-9), 1 - 1e-9)
    return math.log(p / (1 - p))


def delay(low: float, high: float) -> Axis:
    """Durations, on a logarithmic scale."""

    def position(duration: float) -> float:
        return math.log(max(duration, SECOND))

    start, end = position(low) - 0.2, position(high) + 0.5
    marks = [mark for mark in (*_DELAY_TICKS, 365 * DAY) if start <= position(mark) <= end]
    marks = marks[:: math.ceil(len(marks) / 8)] if marks else [round(high)]
    return Axis(start, end, {position(mark): duration_text(mark) for mark in marks}, position)


def calendar(start: float, end: float) -> Axis:
    """Instants, in UTC.

    >>> list(calendar(0, 3 * DAY).ticks.values())
    ['1 Jan', '2 Jan', '3 Jan', '4 Jan']
    """
    end = max(end, start + SECOND)
    step = next((step for step in _TIME_STEPS if (end - start) / step <= 5), None)
    if step is None:
        return Axis(start, end, _months(start, end))
    instants = range(math.ceil(start / step) * step, int(end) + 1, step)
    return Axis(start, end, {instant: _moment_text(instant, step) for instant in instants})


def _moment_text(instant: int, step: int) -> str:
    moment = datetime.fromtimestamp(instant / SECOND, UTC)
    if instant % DAY == 0:
        return f"{moment.day} {moment:%b}"
    return f"{moment:%H:%M}" if step >= MINUTE else f"{moment:%H:%M:%S}"


def _months(start: float, end: float) -> dict[float, str]:
    first, last = (datetime.fromtimestamp(instant / SECOND, UTC) for instant in (start, end))
    months = range(12 * first.year + first.month, 12 * last.year + last.month)
    step = next(step for step in _MONTH_STEPS if len(months) <= 5 * step)
    firsts = [datetime(m // 12, m % 12 + 1, 1, tzinfo=UTC) for m in months if m % step == 0]
    return {
        day.timestamp() * SECOND: f"{day:%b %Y}" if step < 12 else f"{day:%Y}" for day in firsts
    }
