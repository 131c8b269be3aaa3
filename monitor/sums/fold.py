"""Fold records into sums, at a cost that follows the records and not the number of series."""

import numpy as np

from monitor.arrays import Bytes, Floats, Ints
from monitor.jit import bare_kernel, inline, kernel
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
    widen_all,
)

NO_RECORDS = np.empty((0, 2), np.int64)
_FOLDED_BYTES_PER_SERIES = 4_096


class Folder:
    def __init__(self, catalog: Catalog, negative: bool) -> None:
        self._catalog = catalog
        self._negative = negative
        self._scratch = Table()
        self._marks = np.zeros(0, np.uint8)
        self._keys = np.empty(0, np.int64)

    def shrinks(self, records: Ints) -> bool:
        """Whether so many records are likely to be smaller once folded."""
        return records.nbytes > _FOLDED_BYTES_PER_SERIES * len(self._catalog.series)

    def fold(
        self, records: Ints, base: SparseSums = NO_SUMS, *, traffic_only: bool = False
    ) -> SparseSums:
        """The base plus the records, with each key listed once."""
        scratch = self._scratch
        scratch.grow(len(self._catalog.series))
        if len(self._marks) != len(scratch.slots):
            self._marks = np.zeros(len(scratch.slots), np.uint8)
            self._keys = np.empty(len(scratch.slots) + 1, np.int64)
        touched = (self._marks, self._keys)
        widen_all(scratch.extremes, base.ranges)
        count = _add_sums(scratch.slots, base.keys, base.values, *touched)
        rules = (self._catalog.members, self._negative, not traffic_only)
        count = _add_records(scratch.rows, scratch.extremes, records, *rules, *touched, count)
        return SparseSums(*_drain(scratch.slots, scratch.extremes, *touched, count))


@inline
def _touch(marks: Bytes, keys: Ints, count: int, key: int) -> int:
    keys[count] = key
    count += int(marks[key] == 0)
    marks[key] = 1
    return count


@kernel
def _add_sums(slots: Floats, listed: Ints, values: Floats, marks: Bytes, keys: Ints) -> int:
    count = 0
    for index in range(len(listed)):
        count = _touch(marks, keys, count, listed[index])
        for column in range(WIDTH):
            slots[listed[index], column] += values[index, column]
    return count


@bare_kernel
def _add_records(
    table: Floats,
    extremes: Floats,
    records: Ints,
    members: Ints,
    negative: bool,
    in_full: bool,
    marks: Bytes,
    keys: Ints,
    count: int,
) -> int:
    for record in range(len(records)):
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
        for column in range(members.shape[1]):
            series = members[cell, column]
            if series < 0:
                break
            row = EXTRA_ROWS + series
            if kind == PREDICTED:
                add_to_slot(table, row, TRAFFIC, weight, p, 0.0, 0.0, p * enters)
            else:
                table[row, TRAFFIC, 2] += weight
                table[row, TRAFFIC, 3] += weight * y
                table[row, TRAFFIC, 4] += weight * p * enters
            count = _touch(marks, keys, count, row * SLOTS + TRAFFIC)
            if in_full and (enters or replaces):
                for step in range(1 + replaces):
                    add_row(table, row, p, 0.0 if step else y, group, -weight if step else weight)
                widen(extremes, series, p)
                count = _touch(marks, keys, count, row * SLOTS + bin_of(p))
                if not marks[row * SLOTS + ERRORS]:
                    for slot in range(ERRORS, TRAFFIC):
                        count = _touch(marks, keys, count, row * SLOTS + slot)
                if group != NO_GROUP:
                    count = _touch(marks, keys, count, row * SLOTS + FIRST_GROUP + group)
    return count


@kernel
def _drain(
    slots: Floats, extremes: Floats, marks: Bytes, touched: Ints, count: int
) -> tuple[Ints, Floats, Floats]:
    """Move the touched slots out, leaving the table empty."""
    keys = touched[:count].copy()
    values = np.empty((count, WIDTH))
    ranges = np.empty((min(count, len(extremes)), 3))
    listed = 0
    for index in range(count):
        key = keys[index]
        marks[key] = 0
        for column in range(WIDTH):
            values[index, column], slots[key, column] = slots[key, column], 0.0
        if key >= FIRST_SERIES_KEY and key % SLOTS == TRAFFIC:
            series = key // SLOTS - EXTRA_ROWS
            if extremes[series, 0] <= extremes[series, 1]:
                ranges[listed, 0] = series
                ranges[listed, 1], ranges[listed, 2] = extremes[series, 0], extremes[series, 1]
                extremes[series, 0], extremes[series, 1] = np.inf, -np.inf
                listed += 1
    return keys, values, ranges[:listed].copy()
