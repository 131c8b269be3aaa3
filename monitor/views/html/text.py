"""How figures are written on a page. An unknown one is a dash, never a zero."""

import math
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import wraps
from typing import TypeVar

from markupsafe import Markup, escape

from monitor.phrases import counted
from monitor.stats.names import COUNTS
from monitor.times import SECOND, rough_duration

UNKNOWN = "–"
_Value = TypeVar("_Value")


def _dashed(write: Callable[[_Value], str]) -> Callable[[_Value | None], str]:
    @wraps(write)
    def dashed(value: _Value | None) -> str:
        return UNKNOWN if value is None else write(value)

    return dashed


@_dashed
def count(value: float) -> str:
    return f"{value:,.0f}"


@_dashed
def figure(value: float) -> str:
    """
    >>> [figure(value) for value in (0.16, -7.161, 0.0000312, 2.5e-9, 12345.6, 0)]
    ['0.160', '−7.16', '0.0000312', '2.5e−09', '12,346', '0']
    """
    if value == 0:
        return "0"
    size = math.floor(math.log10(abs(value)))
    text = f"{value:.1e}" if not -6 < size < 12 else f"{value:,.{max(2 - size, 0)}f}"
    return text.replace("-", "−")


@_dashed
def fixed(value: float) -> str:
    """Two decimals, for scores that are compared down a column."""
    return f"{value:z,.2f}".replace("-", "−") if abs(value) < 1e4 else figure(value)


@_dashed
def signed(value: float) -> str:
    return "+" * (value > 0) + figure(value)


@_dashed
def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%.

    >>> [percent(share) for share in (0.256, 0.00012, 0.99996, 1, 0)]
    ['25.6%', '0.012%', '99.996%', '100%', '0%']
    """
    edge = 100 * min(share, 1 - share)
    if edge < 1e-10:
        return f"{100 * share:z.0f}%"
    return (
        f"{100 * share:.{max(1 - math.floor(math.log10(edge)), 1)}f}".rstrip("0").rstrip(".") + "%"
    )


@_dashed
def p_value(value: float) -> str:
    return "< 1e−300" if value < 1e-300 else f"{value:.2g}".replace("-", "−")


def statistic(value: float | None, name: str) -> str:
    if name in COUNTS:
        return count(value)
    return p_value(value) if name.endswith("p_value") else figure(value)


@_dashed
def duration(seconds: float) -> str:
    return rough_duration(seconds * SECOND)


@_dashed
def when(moment: datetime) -> str:
    clock = f"{moment:%H:%M:%S}".removesuffix(":00")
    return Markup(f'<time datetime="{moment.isoformat()}">{moment:%Y-%m-%d} {clock}</time>')


def ago(moment: datetime | None, now: datetime) -> str:
    if moment is None:
        return UNKNOWN
    age = now - moment
    return "just now" if age < timedelta(seconds=1) else f"{duration(age.total_seconds())} ago"


def prose(text: str) -> Markup:
    """A message in which backticks mark keys and names."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text)))


FILTERS = {
    write.__name__: write
    for write in (
        count,
        figure,
        fixed,
        signed,
        percent,
        p_value,
        statistic,
        duration,
        when,
        ago,
        counted,
        prose,
    )
}
