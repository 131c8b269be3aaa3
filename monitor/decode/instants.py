"""What counts as a time: ISO 8601, an epoch number, a typed time or, in files, a usual date."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from monitor import times
from monitor.arrays import Bytes, Ints
from monitor.config.mapping import Mapping
from monitor.decode.column import FLOAT, INSTANT, INTEGER, NULL, OTHER, TEXT, WALL_TIME, Column
from monitor.decode.dates import read_date
from monitor.decode.reasons import BAD_TIME, MISSING_TIME
from monitor.decode.time_kernels import EARLIEST, LATEST, read_usual, split_clocks
from monitor.times import DAY, SECOND

_NANOSECONDS = {None: 0, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_EPOCH_TEXT = re.compile(r"[+-]?\d{1,19}(\.\d*)?([eE][+-]?\d{1,2})?", re.ASCII)


class TimeReader:
    def __init__(self, mapping: Mapping, from_file: bool) -> None:
        self._mapping = mapping
        self._from_file = from_file
        self._reads_dates = from_file or mapping.date_order is not None
        self._unit = _NANOSECONDS[mapping.time_unit]
        self._zone = ZoneInfo(mapping.time_zone)

    def read(self, column: Column) -> tuple[Ints, Bytes]:
        """Each row's instant, and its fault if any."""
        if self._mapping.time_format:
            kinds, instants = column.kinds.copy(), column.numbers.copy()
            kinds[np.isin(kinds, (INTEGER, FLOAT))] = TEXT
        else:
            kinds, instants = read_usual(*column, self._unit)
        if len(rows := np.flatnonzero(kinds == TEXT)):
            kinds[rows], instants[rows] = self._read_unusual(column.take(rows))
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

    def _read_unusual(self, column: Column) -> tuple[Bytes, Ints]:
        if not self._reads_dates or self._mapping.time_format:
            return self._read_distinct(column)
        # A file has few days but many times of day, so only the days take a Python step each.
        clock_kinds, clocks, lengths = split_clocks(*column)
        kinds, instants = self._read_distinct(column._replace(lengths=lengths))
        is_split = clock_kinds != TEXT
        is_day = (kinds == WALL_TIME) & (instants % DAY == 0)
        kinds[is_split] = np.where(is_day, clock_kinds, OTHER)[is_split]
        return kinds, instants + clocks

    def _read_distinct(self, column: Column) -> tuple[Bytes, Ints]:
        codes, cells = column.distinct()
        read = np.array([self._read_text(cell) for cell in cells], np.int64)
        spelled = Column.of_numbers(read[:, 0].astype(np.uint8), read[:, 1].copy())
        kinds, instants = read_usual(*spelled, self._unit)
        return kinds[codes], instants[codes]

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
            elif self._reads_dates:
                moment = read_date(text, self._mapping.date_order)
            else:
                moment = datetime.fromisoformat(text.upper())
            return INSTANT if moment.tzinfo else WALL_TIME, times.from_datetime(moment)
        except (ValueError, OverflowError, re.error):
            return OTHER, 0

    def _zone_offsets(self, wall_times: Ints) -> Ints:
        days, day_of = np.unique(wall_times // DAY * DAY, return_inverse=True)
        at_start, at_end = self._offsets_at(days), self._offsets_at(days + DAY)
        offsets: Ints = at_start[day_of]
        changing = (at_start != at_end)[day_of]
        seconds, second_of = np.unique(wall_times[changing] // SECOND, return_inverse=True)
        offsets[changing] = self._offsets_at(seconds * SECOND)[second_of]
        return offsets

    def _offsets_at(self, wall_times: Ints) -> Ints:
        """Of a wall time that happens twice, the earlier is taken."""
        moments = wall_times.astype("datetime64[us]").tolist()
        offsets: list[timedelta | None] = [self._zone.utcoffset(moment) for moment in moments]
        return np.array(offsets, "timedelta64[us]").astype(np.int64)
