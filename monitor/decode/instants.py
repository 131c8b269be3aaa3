"""What counts as a time: ISO 8601, an epoch number, a typed time or, in files, a usual date."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from monitor import times
from monitor.arrays import Bytes, Ints
from monitor.config.mapping import Mapping
from monitor.decode.column import FLOAT, INSTANT, INTEGER, NULL, OTHER, TEXT, WALL_TIME, Column
from monitor.decode.dates import read_date
from monitor.decode.reasons import BAD_TIME, MISSING_TIME
from monitor.jit import inline, kernel

# Outside these lie the values that systems write for "never" and "for ever".
EARLIEST = times.from_datetime(datetime(1800, 1, 1, tzinfo=UTC))
LATEST = times.from_datetime(datetime(2200, 1, 1, tzinfo=UTC))

_NANOSECONDS = {None: 0, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_EPOCH_TEXT = re.compile(r"[+-]?\d{1,19}(\.\d*)?([eE][+-]?\d{1,2})?", re.ASCII)
_ZERO, _MINUS, _PLUS, _COLON, _POINT, _SPACE, _T, _Z = b"0-+:. TZ"
_MONTH_STARTS = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_DAY, _MINUTE, _SECOND = times.DAY, times.MINUTE, times.SECOND


class TimeReader:
    def __init__(self, mapping: Mapping, from_file: bool) -> None:
        self._mapping = mapping
        self._from_file = from_file
        self._unit = _NANOSECONDS[mapping.time_unit]
        self._zone = ZoneInfo(mapping.time_zone)

    def read(self, column: Column) -> tuple[Ints, Bytes]:
        """Each row's instant, and its fault if any."""
        if self._mapping.time_format:
            kinds, instants = column.kinds.copy(), column.numbers.copy()
            kinds[np.isin(kinds, (INTEGER, FLOAT))] = TEXT
        else:
            kinds, instants = _read_usual(*column, self._unit)
        if len(rows := np.flatnonzero(kinds == TEXT)):
            codes, cells = column.take(rows).distinct()
            cell_kinds, numbers = zip(*map(self._read_text, cells), strict=True)
            spelled = Column.of_numbers(np.array(cell_kinds, np.uint8), np.array(numbers, np.int64))
            cell_kinds, numbers = _read_usual(*spelled, self._unit)
            kinds[rows], instants[rows] = cell_kinds[codes], numbers[codes]
        valid = (kinds == INSTANT) | (kinds == WALL_TIME)
        valid &= (instants >= EARLIEST) & (instants < LATEST)
        if not self._from_file:
            # A producer's unset time, whereas a file of history may well include that day.
            valid &= instants != 0
        if self._zone.key != "UTC" and len(rows := np.flatnonzero(valid & (kinds == WALL_TIME))):
            instants[rows] -= self._zone_offsets(instants[rows])
        faults = ~valid * np.uint8(BAD_TIME)
        faults[kinds == NULL] = MISSING_TIME
        return instants, faults

    def _read_text(self, cell: object) -> tuple[int, int]:
        text = str(cell).strip() if isinstance(cell, str) else repr(cell).removesuffix(".0")
        pattern = self._mapping.time_format
        if text in ("", "NaN"):
            return NULL, 0
        if not pattern and (match := _EPOCH_TEXT.fullmatch(text)):
            if match[1] or match[2] or abs(int(text)) >= 2**63:
                return FLOAT, int(np.float64(text).view(np.int64))
            return INTEGER, int(text)
        try:
            if pattern:
                moment = datetime.strptime(text, pattern)  # noqa: DTZ007 (the zone comes later)
            elif self._from_file or self._mapping.date_order:
                moment = read_date(text, self._mapping.date_order)
            else:
                moment = datetime.fromisoformat(text.upper())
            return INSTANT if moment.tzinfo else WALL_TIME, times.from_datetime(moment)
        except (ValueError, OverflowError, re.error):
            return OTHER, 0

    def _zone_offsets(self, wall_times: Ints) -> Ints:
        days, day_of = np.unique(wall_times // _DAY * _DAY, return_inverse=True)
        at_start, at_end = self._offsets_at(days), self._offsets_at(days + _DAY)
        offsets: Ints = at_start[day_of]
        changing = (at_start != at_end)[day_of]
        seconds, second_of = np.unique(wall_times[changing] // _SECOND, return_inverse=True)
        offsets[changing] = self._offsets_at(seconds * _SECOND)[second_of]
        return offsets

    def _offsets_at(self, wall_times: Ints) -> Ints:
        """Of a wall time that happens twice, the earlier is taken."""
        moments = wall_times.astype("datetime64[us]").tolist()
        offsets: list[timedelta | None] = [self._zone.utcoffset(moment) for moment in moments]
        return np.array(offsets, "timedelta64[us]").astype(np.int64)


@kernel
def _two_digits(text: Bytes, at: int) -> int:
    """Far below zero if they are not digits."""
    tens, ones = text[np.uint64(at)] - _ZERO, text[np.uint64(at + 1)] - _ZERO
    return 10 * tens + ones if (0 <= tens <= 9) & (0 <= ones <= 9) else -100_000


@kernel
def _iso(text: Bytes, at: int, end: int) -> tuple[int, int]:
    """Read the forms that programs write. Any other text stays TEXT, for `datetime` to judge."""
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
    instant = (days + _MONTH_STARTS[month - 1] + (leap and month > 2) + day) * _DAY
    at += 10
    if at == end:
        return WALL_TIME, instant
    if end - at < 9 or text[at] not in (_T, _SPACE) or not text[at + 3] == text[at + 6] == _COLON:
        return TEXT, 0
    hour, minute = _two_digits(text, at + 1), _two_digits(text, at + 4)
    second = _two_digits(text, at + 7)
    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60):
        return TEXT, 0
    instant += (3600 * hour + 60 * minute + second) * _SECOND
    at += 9
    if end - at > 1 and text[at] == _POINT and 0 <= text[at + 1] - _ZERO <= 9:
        at, worth = at + 1, _SECOND
        while at < end and 0 <= text[at] - _ZERO <= 9:
            worth //= 10
            instant += worth * (text[at] - _ZERO)
            at += 1
    if at == end:
        return WALL_TIME, instant
    if end - at == 1 and text[at] == _Z:
        return INSTANT, instant
    if end - at == 6 and text[at] in (_PLUS, _MINUS) and text[at + 3] == _COLON:
        hour, minute = _two_digits(text, at + 1), _two_digits(text, at + 4)
        if 0 <= hour < 24 and 0 <= minute < 60:
            return INSTANT, instant + (60 * hour + minute) * (text[at] - 44) * _MINUTE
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
    return INSTANT, whole * scale + np.int64(fraction * scale + 0.5)


@kernel
def _read_usual(
    kinds: Bytes, numbers: Ints, lengths: Ints, text: Bytes, unit: int
) -> tuple[Bytes, Ints]:
    read_kinds, instants = np.empty_like(kinds), np.empty_like(numbers)
    floats = numbers.view(np.float64)
    for row in range(len(kinds)):
        kind, number, fraction = np.int64(kinds[row]), numbers[row], 0.0
        if kind == TEXT:
            start, end = number, number + lengths[row]
            kind, number = _iso(text, start, end)
            if kind == TEXT and 0 < end - start <= 18:
                while start < end and 0 <= text[start] - _ZERO <= 9:
                    number, start = 10 * number + text[start] - _ZERO, start + 1
                kind = INTEGER if start == end else TEXT
        elif kind == FLOAT and abs(floats[row]) < 9e18:
            kind, number, fraction = INTEGER, np.int64(np.floor(floats[row])), floats[row] % 1
        elif kind == FLOAT and np.isnan(floats[row]):
            kind = NULL
        if kind == INTEGER:
            kind, number = _epoch(number, fraction, unit)
        read_kinds[row], instants[row] = kind, number
    return read_kinds, instants
