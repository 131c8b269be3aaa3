"""Quick readings of the times that programs write. Other text stays TEXT, for Python to judge."""

from datetime import UTC, datetime

import numpy as np

from monitor.arrays import Bytes, Ints
from monitor.decode.column import FLOAT, INSTANT, INTEGER, NULL, OTHER, TEXT, WALL_TIME, as_int
from monitor.jit import inline, kernel
from monitor.times import DAY, MINUTE, SECOND, from_datetime

# Outside these lie the values that systems write for "never" and "for ever".
EARLIEST = from_datetime(datetime(1800, 1, 1, tzinfo=UTC))
LATEST = from_datetime(datetime(2200, 1, 1, tzinfo=UTC))

_ZERO, _MINUS, _PLUS, _COLON, _POINT, _SPACE, _A, _C, _M, _P, _T, _U, _Z = b"0-+:. ACMPTUZ"
_MONTH_STARTS = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])


@kernel
def _two_digits(text: Bytes, at: int) -> int:
    """Far below zero if they are not digits."""
    tens, ones = text[np.uint64(at)] - _ZERO, text[np.uint64(at + 1)] - _ZERO
    return 10 * tens + ones if (0 <= tens <= 9) & (0 <= ones <= 9) else -100_000


@kernel
def _iso(text: Bytes, at: int, end: int) -> tuple[int, int]:
    if end - at < 10 or text[at + 4] != _MINUS or text[at + 7] != _MINUS:
        return TEXT, 0
    year = 100 * _two_digits(text, at) + _two_digits(text, at + 2)
    month, day = _two_digits(text, at + 5), _two_digits(text, at + 8)
    if year < 1 or not 1 <= month <= 12:
        return TEXT, 0
    leap = year & 3 == 0 and (year % 100 != 0 or year % 400 == 0)
    if not 1 <= day <= _MONTH_STARTS[month] - _MONTH_STARTS[month - 1] + (leap and month == 2):
        return TEXT, 0
    past = year - 1
    days = 365 * past + past // 4 - past // 100 + past // 400 - 719_163
    instant = (days + _MONTH_STARTS[month - 1] + (leap and month > 2) + day) * DAY
    if end - at == 10:
        return WALL_TIME, instant
    if end - at < 16 or text[at + 10] not in (_T, _SPACE):
        return TEXT, 0
    kind, clock = _clock(text, _two_digits(text, at + 11), at + 13, end)
    return kind, instant + clock if kind != TEXT else 0


@kernel
def _clock(text: Bytes, hour: int, at: int, end: int) -> tuple[int, int]:
    """The time since midnight, less any offset. `at` is just past the hour, and 3 before `end`."""
    minute, second, fraction = _two_digits(text, at + 1), 0, 0
    if text[at] != _COLON:
        return TEXT, 0
    at += 3
    if end - at >= 3 and text[at] == _COLON:
        second, at = _two_digits(text, at + 1), at + 3
        if end - at > 1 and text[at] == _POINT and 0 <= text[at + 1] - _ZERO <= 9:
            at, worth = at + 1, SECOND
            while at < end and 0 <= text[at] - _ZERO <= 9:
                worth //= 10
                fraction += worth * (text[at] - _ZERO)
                at += 1
    if end - at > 1 and text[at] == _SPACE:
        at += 1
    if end - at == 2 and text[at] in (_A, _P) and text[at + 1] == _M and 1 <= hour <= 12:
        hour, at = hour % 12 + 12 * (text[at] == _P), end
    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60):
        return TEXT, 0
    clock, left = (3600 * hour + 60 * minute + second) * SECOND + fraction, end - at
    if not left:
        return WALL_TIME, clock
    if left == 1 and text[at] == _Z:
        return INSTANT, clock
    if left == 3 and text[at] == _U and text[at + 1] == _T and text[at + 2] == _C:
        return INSTANT, clock
    if text[at] in (_PLUS, _MINUS) and (left in (3, 5) or (left == 6 and text[at + 3] == _COLON)):
        hour, minute = _two_digits(text, at + 1), _two_digits(text, end - 2) if left > 3 else 0
        if 0 <= hour < 24 and 0 <= minute < 60:
            offset = (60 * hour + minute) * MINUTE
            return INSTANT, clock - offset if text[at] == _PLUS else clock + offset
    return TEXT, 0


@inline
def _epoch(whole: int, fraction: float, unit: int) -> tuple[int, int]:
    """`unit` is in nanoseconds, or 0 to go by size: seconds from 1973, and so on."""
    if whole == 0 or (not unit and whole < 10**8):
        return OTHER, 0
    if not unit:
        unit = 10**9 if whole < 10**11 else 10**6 if whole < 10**14 else 1000
        unit = 1 if whole >= 10**17 else unit
    if unit == 1:
        return INSTANT, whole // 1000
    scale = unit // 1000
    if abs(float(whole)) * scale > LATEST:
        return OTHER, 0
    return INSTANT, whole * scale + as_int(fraction * scale + 0.5)


@kernel
def read_usual(
    kinds: Bytes, numbers: Ints, lengths: Ints, text: Bytes, unit: int
) -> tuple[Bytes, Ints]:
    read_kinds, instants = np.empty_like(kinds), np.empty_like(numbers)
    floats = numbers.view(np.float64)
    for row in range(len(kinds)):
        kind, number, fraction = as_int(kinds[row]), numbers[row], 0.0
        if kind == TEXT:
            start, end = number, number + lengths[row]
            kind, number = _iso(text, start, end)
            if kind == TEXT and 0 < end - start <= 18:
                while start < end and 0 <= text[start] - _ZERO <= 9:
                    number, start = 10 * number + text[start] - _ZERO, start + 1
                kind = INTEGER if start == end else TEXT
        elif kind == FLOAT and abs(floats[row]) < 9e18:
            kind, number, fraction = INTEGER, as_int(np.floor(floats[row])), floats[row] % 1
        elif kind == FLOAT and np.isnan(floats[row]):
            kind = NULL
        if kind == INTEGER:
            kind, number = _epoch(number, fraction, unit)
        read_kinds[row], instants[row] = kind, number
    return read_kinds, instants


@kernel
def split_clocks(
    kinds: Bytes, starts: Ints, lengths: Ints, text: Bytes
) -> tuple[Bytes, Ints, Ints]:
    """Of texts like `DATE 9:30`: the clock's kind, its value and the date's length."""
    clock_kinds, clocks, date_lengths = kinds.copy(), np.zeros_like(starts), lengths.copy()
    for row in range(len(kinds)):
        start, end = starts[row], starts[row] + lengths[row]
        colon = start
        while colon < end and text[colon] != _COLON:
            colon += 1
        if colon - start < 8 or end - colon < 3:
            continue
        space, hour = colon - 3, _two_digits(text, colon - 2)
        if hour < 0 and 0 <= text[colon - 1] - _ZERO <= 9:
            space, hour = colon - 2, text[colon - 1] - _ZERO
        if text[space] == _SPACE and 0 <= text[space - 1] - _ZERO <= 9:
            clock_kinds[row], clocks[row] = _clock(text, hour, colon, end)
            if clock_kinds[row] != TEXT:
                date_lengths[row] = space - start
    return clock_kinds, clocks, date_lengths
