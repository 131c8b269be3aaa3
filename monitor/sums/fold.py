"""Fold records into sums, at a cost that follows the records and not the number of series."""

from collections.abc import Iterable

import numpy as np

from monitor.arrays import Bytes, Floats, Ints, Mask
from monitor.jit import bare_kernel, inline, kernel, prefetch
from monitor.join.catalog import Catalog
from monitor.join.changes import (
    CODE_BITS,
    KIND_MASK,
    MARKED,
    PAIRED,
    POSITIVE,
    PREDICTED,
    cell_in,
    group_in,
    weight_of,
)
from monitor.stats.sums import (
    ERRORS,
    FIRST_GROUP,
    NO_GROUP,
    SLOTS,
    TRAFFIC,
    WIDTH,
    add_row,
    add_to_slot,
    bin_of,
    log_loss_of,
    widen,
)
from monitor.sums.delays import DELAY_BUCKETS
from monitor.sums.sparse import (
    EXTRA_ROWS,
    FIRST_PAIR_KEY,
    FIRST_SERIES_KEY,
    NO_SUMS,
    PAIR_SLOTS,
    SparseSums,
    Table,
    widest,
)

NO_RECORDS = np.empty((0, 2), np.int64)
_FOLDED_BYTES_PER_SERIES = 4_096
_UNSEEN, _UNWANTED = -1, -2
_ROWS_IN_CACHE, _AHEAD = 64, 8

Chunk = tuple[Ints, SparseSums]
"""Records, and sums to be added to them."""


class Folder:
    """A series has a row in the scratch table only while it is being folded, so the table's size
    follows what one fold holds, however many series the catalog has come to know."""

    def __init__(self, catalog: Catalog, negative: bool) -> None:
        self.dormant = 0
        """How many of the catalog's series are not expected in new records."""
        self._catalog = catalog
        self._negative = negative
        self._scratch = Table()
        self._marks = np.zeros(len(self._scratch.slots), np.uint8)
        self._keys = np.empty(len(self._marks) + 1, np.int64)
        self._touched = 0
        self._rows = np.empty(0, np.int64)
        """Each series' row in the scratch table, `_UNSEEN` or `_UNWANTED`."""
        self._series = np.empty(0, np.int64)
        """The first `_seated` are the series of those rows."""
        self._seated = 0

    def shrinks(self, records: Ints) -> bool:
        """Whether so many records are likely to be smaller once folded."""
        return records.nbytes > _FOLDED_BYTES_PER_SERIES * (
            len(self._catalog.series) - self.dormant
        )

    def fold(
        self, records: Ints, base: SparseSums = NO_SUMS, *, traffic_only: bool = False
    ) -> SparseSums:
        """The base plus the records, with each key listed once."""
        self._learn_series()
        ranges = self._add(records, base, not traffic_only)
        return SparseSums(*self._drain(), ranges)

    def compacted(self, records: Ints, sums: SparseSums) -> Chunk:
        """The content of several chunks, as small as one can be."""
        if self.shrinks(records):
            return NO_RECORDS, self.fold(records, sums)
        return records, self.fold(NO_RECORDS, sums) if len(sums.keys) else sums

    def total(
        self, panes: Iterable[Chunk], wanted: Mask | None = None
    ) -> tuple[SparseSums, list[Floats]]:
        """The sum of whole panes, and the ranges of each. Series not `wanted` are left out."""
        self._learn_series()
        if wanted is not None:
            self._rows[~wanted] = _UNWANTED
        try:
            ranges = [self._add(records, base, True) for records, base in panes]
        finally:
            keys, values = self._drain()
            self._rows[:] = _UNSEEN
        return SparseSums(keys, values, widest(ranges)), ranges

    def _learn_series(self) -> None:
        if len(self._rows) < (count := len(self._catalog.series)):
            self._rows, self._series = np.full(count, _UNSEEN), np.empty(count, np.int64)

    def _add(self, records: Ints, base: SparseSums, in_full: bool) -> Floats:
        """Returns the ranges of what was added."""
        scratch, members, rows = self._scratch, self._catalog.members, self._rows
        seats = (rows, self._series, self._seated)
        self._seated = _seat(records, members, base.keys, base.ranges, *seats)
        scratch.grow(self._seated)
        if missing := len(scratch.slots) - len(self._marks):
            self._marks = np.pad(self._marks, (0, missing))
            keys, self._keys = self._keys, np.empty(len(self._marks) + 1, np.int64)
            self._keys[: self._touched] = keys[: self._touched]
        marked = (rows, self._marks, self._keys)
        count = _add_sums(scratch.slots, base.keys, base.values, *marked, self._touched)
        rules = (members, self._negative, in_full, self._seated > _ROWS_IN_CACHE)
        self._touched = _add_records(
            scratch.rows, scratch.extremes, records, *rules, *marked, count
        )
        return _take_ranges(scratch.extremes, base.ranges, rows, self._series[: self._seated])

    def _drain(self) -> tuple[Ints, Floats]:
        keys, series = self._keys[: self._touched], self._series[: self._seated]
        self._touched = self._seated = 0
        return _drain(self._scratch.slots, self._marks, keys, self._rows, series)


@inline
def _give_row(one: int, rows: Ints, series: Ints, seated: int) -> int:
    if rows[one] == _UNSEEN:
        rows[one], series[seated] = seated, one
        seated += 1
    return seated


@bare_kernel
def _seat(
    records: Ints, members: Ints, keys: Ints, ranges: Floats, rows: Ints, series: Ints, seated: int
) -> int:
    """Give a row to each series that is named and has none."""
    for index in range(len(ranges)):
        seated = _give_row(int(ranges[index, 0]), rows, series, seated)
    for index in range(len(keys)):
        if keys[index] >= FIRST_SERIES_KEY:
            seated = _give_row(keys[index] // SLOTS - EXTRA_ROWS, rows, series, seated)
    for record in range(len(records)):
        if seated == len(rows):
            break
        if records[record, 1] & KIND_MASK != PAIRED:
            cell = cell_in(records[record, 1])
            for column in range(members.shape[1]):
                if members[cell, column] >= 0:
                    seated = _give_row(members[cell, column], rows, series, seated)
    return seated


@inline
def _touch(marks: Bytes, keys: Ints, count: int, key: int) -> int:
    keys[np.uint64(count)] = key
    count += int(marks[np.uint64(key)] == 0)
    marks[np.uint64(key)] = 1
    return count


@bare_kernel
def _add_sums(
    slots: Floats, listed: Ints, values: Floats, rows: Ints, marks: Bytes, keys: Ints, count: int
) -> int:
    for index in range(len(listed)):
        key = listed[index]
        if key >= FIRST_SERIES_KEY:
            series = key // SLOTS - EXTRA_ROWS
            if rows[series] < 0:
                continue
            key += (rows[series] - series) * SLOTS
        count = _touch(marks, keys, count, key)
        for column in range(WIDTH):
            slots[key, column] += values[index, column]
    return count


@inline
def _fetch_slots(table: Floats, records: Ints, record: int, members: Ints, rows: Ints) -> None:
    p, code = np.int64(records[record, 0]).view(np.float64), records[record, 1]
    if code & KIND_MASK == PAIRED:
        return
    # Most predictions touch no bin, and fetching one for nothing costs more than it saves.
    slot = TRAFFIC if code & KIND_MASK == PREDICTED else bin_of(p)
    for column in range(1, members.shape[1]):
        row = (EXTRA_ROWS + rows[max(members[cell_in(code), column], 0)]) * SLOTS
        prefetch(table, (row + slot) * WIDTH)
        prefetch(table, (row + slot) * WIDTH + WIDTH - 1)
        if slot != TRAFFIC:
            for word in range(ERRORS * WIDTH, FIRST_GROUP * WIDTH + 7, 8):
                prefetch(table, row * WIDTH + word)


@bare_kernel
def _add_records(
    table: Floats,
    extremes: Floats,
    records: Ints,
    members: Ints,
    negative: bool,
    in_full: bool,
    fetch_ahead: bool,
    rows: Ints,
    marks: Bytes,
    keys: Ints,
    count: int,
) -> int:
    for record in range(len(records)):
        if in_full and fetch_ahead and record + _AHEAD < len(records):
            _fetch_slots(table, records, record + _AHEAD, members, rows)
        p, code = np.int64(records[record, 0]).view(np.float64), records[record, 1]
        kind, cell, group = code & KIND_MASK, cell_in(code), group_in(code)
        weight, y = float(weight_of(code)), 1.0 * (kind == POSITIVE)
        if kind == PAIRED:
            key = FIRST_PAIR_KEY + cell * PAIR_SLOTS + group
            add_to_slot(table, key // SLOTS, key % SLOTS, weight, p, p * p, 0.0, 0.0)
            count = _touch(marks, keys, count, key)
            continue
        if in_full and code & MARKED:
            for origin in range(2):
                bucket = code >> (CODE_BITS + 8 * origin) & 255
                key = (2 * origin + (kind == POSITIVE)) * DELAY_BUCKETS + bucket
                table[0, key, 0] += weight
                count = _touch(marks, keys, count, key)
        # Under `negative` a prediction is scored as a 0 at once, and a 1 then takes its place.
        enters = (kind == PREDICTED) == negative
        replaces = negative and kind == POSITIVE
        scored = in_full and (enters or replaces)
        bin_, loss = (bin_of(p), log_loss_of(p, y)) if scored else (0, 0.0)
        old_loss = log_loss_of(p, 0.0) if scored and replaces else 0.0
        for column in range(members.shape[1]):
            series = members[cell, column]
            if series < 0:
                break
            if rows[series] < 0:
                continue
            row = EXTRA_ROWS + rows[series]
            if kind == PREDICTED:
                add_to_slot(table, row, TRAFFIC, weight, p, 0.0, 0.0, p * enters)
            else:
                table[row, TRAFFIC, 2] += weight
                table[row, TRAFFIC, 3] += weight * y
                table[row, TRAFFIC, 4] += weight * p * enters
            count = _touch(marks, keys, count, row * SLOTS + TRAFFIC)
            if scored:
                add_row(table, row, p, y, group, weight, bin_, loss)
                if replaces:
                    add_row(table, row, p, 0.0, group, -weight, bin_, old_loss)
                widen(extremes, rows[series], p)
                count = _touch(marks, keys, count, row * SLOTS + bin_)
                if not marks[row * SLOTS + ERRORS]:
                    for slot in range(ERRORS, TRAFFIC):
                        count = _touch(marks, keys, count, row * SLOTS + slot)
                if group != NO_GROUP:
                    count = _touch(marks, keys, count, row * SLOTS + FIRST_GROUP + group)
    return count


@kernel
def _take_ranges(extremes: Floats, base: Floats, rows: Ints, series: Ints) -> Floats:
    """Move the extremes out, widened by those of the base."""
    for index in range(len(base)):
        row = rows[int(base[index, 0])]
        if row >= 0:
            extremes[row, 0] = min(extremes[row, 0], base[index, 1])
            extremes[row, 1] = max(extremes[row, 1], base[index, 2])
    ranges, listed = np.empty((len(series), 3)), 0
    for row in range(len(series)):
        if extremes[row, 0] <= extremes[row, 1]:
            ranges[listed, 0] = series[row]
            ranges[listed, 1], ranges[listed, 2] = extremes[row, 0], extremes[row, 1]
            extremes[row, 0], extremes[row, 1] = np.inf, -np.inf
            listed += 1
    return ranges[:listed].copy()


@kernel
def _drain(
    slots: Floats, marks: Bytes, touched: Ints, rows: Ints, series: Ints
) -> tuple[Ints, Floats]:
    """Move the touched slots out, leaving the table empty and its rows free."""
    keys, values = touched.copy(), np.empty((len(touched), WIDTH))
    for index in range(len(keys)):
        key = keys[index]
        marks[key] = 0
        for column in range(WIDTH):
            values[index, column], slots[key, column] = slots[key, column], 0.0
        if key >= FIRST_SERIES_KEY:
            row = key // SLOTS - EXTRA_ROWS
            keys[index] += (series[row] - row) * SLOTS
    for row in range(len(series)):
        rows[series[row]] = _UNSEEN
    return keys, values
