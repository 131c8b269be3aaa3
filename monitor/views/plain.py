"""Views hold only what JSON can say: no NumPy scalars, no NaN and no microseconds."""

import math
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import overload

from monitor.arrays import Floats
from monitor.stats.documents import numbers
from monitor.times import SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

Figures = dict[str, float | None]
"""Statistics by their public names."""


def number(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def figures(values: Mapping[str, Floats], index: int, names: Iterable[str] = ()) -> Figures:
    """One series' statistics: those named, or else all."""
    return numbers({name: values[name].item(index) for name in names or values})


@overload
def moment(instant: int) -> datetime: ...
@overload
def moment(instant: int | None) -> datetime | None: ...
def moment(instant: int | None) -> datetime | None:
    return None if instant is None else _EPOCH + timedelta(microseconds=int(instant))


def seconds(duration: int | None) -> float | None:
    return None if duration is None else duration / SECOND
