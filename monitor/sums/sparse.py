"""Sums as a list of occupied slots, and the dense table that they are added into.

A table has `EXTRA_ROWS` rows for the task as a whole and then one row per series, each laid out as
`stats.sums` describes. A key is a slot's position in the flattened table. The extra rows hold
label delays (a count per histogram bucket) and, for each pair of models, n, Σe and Σe² per group.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.jit import kernel
from monitor.stats.grid import BINS
from monitor.stats.sums import NO_GROUP, SLOTS, TRAFFIC, WIDTH, Sums, bin_of
from monitor.sums.delays import DELAY_BUCKETS, Delays

EXTRA_ROWS = 64
FIRST_PAIR_KEY = SLOTS
PAIR_SLOTS = NO_GROUP + 1
FIRST_SERIES_KEY = EXTRA_ROWS * SLOTS
_DELAY_KEYS = 4 * DELAY_BUCKETS


@dataclass(frozen=True, slots=True)
class SparseSums:
    """Sums, or a change to them. A key or a series may be listed more than once."""

    keys: Ints
    values: Floats
    """Shape (keys, WIDTH)."""
    ranges: Floats
    """Shape (n, 3): a series, and the least and greatest probability that it was given."""

    @classmethod
    def joined(cls, parts: Sequence["SparseSums"]) -> "SparseSums":
        """The sum of the parts."""
        return cls(
            np.concatenate([np.empty(0, np.int64), *(part.keys for part in parts)]),
            np.concatenate([np.empty((0, WIDTH)), *(part.values for part in parts)]),
            np.concatenate([np.empty((0, 3)), *(part.ranges for part in parts)]),
        )

    def without_empty_slots(self) -> "SparseSums":
        occupied = self.values[:, 0] != 0
        if occupied.all():
            return self
        return SparseSums(self.keys[occupied], self.values[occupied], self.ranges)

    def renumbered(self, numbers: Ints) -> "SparseSums":
        """With each series given its new number, or left out if that is -1."""
        rows = self.keys // SLOTS
        series = np.flatnonzero(rows >= EXTRA_ROWS)
        old = rows[series] - EXTRA_ROWS
        keys = self.keys.copy()
        keys[series] = np.where(numbers[old] < 0, -1, keys[series] + (numbers[old] - old) * SLOTS)
        kept = np.flatnonzero(keys >= 0)
        ranges = renumbered_ranges(self.ranges, numbers)
        return SparseSums(keys[kept], self.values.take(kept, axis=0), ranges)

    def ascending(self) -> "SparseSums":
        order = np.argsort(self.keys)
        return SparseSums(self.keys[order], self.values.take(order, axis=0), self.ranges)

    def of_series_only(self) -> "SparseSums":
        """Without the rows of the task as a whole."""
        kept = self.keys >= FIRST_SERIES_KEY
        return SparseSums(self.keys[kept], self.values[kept], self.ranges)

    def stretch(self, series: range) -> Sums:
        """As `of`, and quicker. The keys must be ascending."""
        bounds = [(EXTRA_ROWS + bound) * SLOTS for bound in (series.start, series.stop)]
        part = slice(*np.searchsorted(self.keys, bounds))
        sums = Sums.empty(len(series))
        add_slots(
            sums.table.reshape(-1, WIDTH), self.keys[part] - bounds[0], self.values[part], 1.0
        )
        own = (self.ranges[:, 0] >= series.start) & (self.ranges[:, 0] < series.stop)
        widen_all(sums.extremes, self.ranges[own] - (series.start, 0, 0))
        return Sums(sums.table, within_bins(sums.table, sums.extremes))

    def occupied(self) -> Ints:
        """The series that have any prediction."""
        return np.unique(self.traffic()[0])

    def traffic(self) -> tuple[Ints, Floats]:
        """The series that are listed, and the `TRAFFIC` slot of each."""
        return _traffic(self.keys, self.values)

    def delays(self) -> Delays:
        own = self.keys < _DELAY_KEYS
        return _delays(np.bincount(self.keys[own], self.values[own, 0], _DELAY_KEYS))

    def of(self, series: Sequence[int] | Ints) -> Sums:
        """Dense sums of the given series, in the given order. No key may be listed twice."""
        wanted, order = np.unique(np.asarray(series, np.int64), return_inverse=True)
        sums = Sums.empty(len(wanted))
        rows = self.keys // SLOTS - EXTRA_ROWS
        listed = np.flatnonzero(np.isin(rows, wanted))
        keys = np.searchsorted(wanted, rows[listed]) * SLOTS + self.keys[listed] % SLOTS
        add_slots(sums.table.reshape(-1, WIDTH), keys, self.values[listed], 1.0)
        ranges = self.ranges[np.isin(self.ranges[:, 0], wanted)]
        ranges[:, 0] = np.searchsorted(wanted, ranges[:, 0])
        widen_all(sums.extremes, ranges)
        table = sums.table if np.array_equal(wanted, series) else sums.table[order]
        return Sums(table, within_bins(sums.table, sums.extremes)[order])


NO_SUMS = SparseSums.joined([])


def widest(parts: Sequence[Floats]) -> Floats:
    """The ranges that cover all the parts', with each series listed once."""
    count = max((int(part[:, 0].max(initial=-1)) for part in parts), default=-1) + 1
    extremes = np.tile([np.inf, -np.inf], (count, 1))
    for part in parts:
        widen_all(extremes, part)
    return np.column_stack([np.arange(count), extremes])[extremes[:, 0] < np.inf]


def renumbered_ranges(ranges: Floats, numbers: Ints) -> Floats:
    new = numbers[ranges[:, 0].astype(np.int64)]
    moved = ranges.compress(new >= 0, axis=0)
    moved[:, 0] = new[new >= 0]
    return moved


class Table:
    """Dense sums of a growing number of series."""

    def __init__(self) -> None:
        self.count = 0
        self.rows = np.zeros((EXTRA_ROWS, SLOTS, WIDTH))
        self.extremes = np.empty((0, 2))

    @property
    def slots(self) -> Floats:
        return self.rows.reshape(-1, WIDTH)

    @property
    def series_rows(self) -> Floats:
        return self.rows[EXTRA_ROWS : EXTRA_ROWS + self.count]

    def grow(self, count: int) -> None:
        if count > len(self.extremes):
            self._allocate(count, *occupied_slots(self.slots))
        self.count = max(self.count, count)

    def rearrange(self, places: Ints, count: int) -> None:
        """Move each series to its place among `count`, or drop it if that is -1."""
        sums = self.sparse().renumbered(places)
        self.count, self.extremes = count, self.extremes[:0]
        self._allocate(count, sums.keys, sums.values)
        widen_all(self.extremes, sums.ranges)

    def forget_extremes(self) -> None:
        self.extremes[:] = np.inf, -np.inf

    def sums(self) -> Sums:
        """A view, which changes with the table."""
        return Sums(self.series_rows, within_bins(self.series_rows, self.extremes))

    def sparse(self) -> SparseSums:
        ranges = np.column_stack([np.arange(self.count), self.extremes[: self.count]])
        return SparseSums(*occupied_slots(self.slots), ranges)

    def delays(self) -> Delays:
        return _delays(self.slots[:_DELAY_KEYS, 0])

    def pair(self, number: int) -> Floats:
        first = FIRST_PAIR_KEY + number * PAIR_SLOTS
        return self.slots[first : first + PAIR_SLOTS, :3].copy()

    def _allocate(self, count: int, keys: Ints, values: Floats) -> None:
        """Slots that were never written take no memory, so only those listed are filled."""
        room = count + count // 8
        self.rows = np.zeros((EXTRA_ROWS + room, SLOTS, WIDTH))
        add_slots(self.slots, keys, values, 1.0)
        fresh = np.tile([np.inf, -np.inf], (room - len(self.extremes), 1))
        self.extremes = np.concatenate([self.extremes, fresh])


def _delays(counts: np.ndarray) -> Delays:
    return Delays(*np.maximum(counts, 0.0).reshape(2, 2, DELAY_BUCKETS))


@kernel
def _traffic(keys: Ints, values: Floats) -> tuple[Ints, Floats]:
    series, traffic, count = np.empty_like(keys), np.empty_like(values), 0
    for index in range(len(keys)):
        if keys[index] >= FIRST_SERIES_KEY and keys[index] % SLOTS == TRAFFIC:
            series[count] = keys[index] // SLOTS - EXTRA_ROWS
            for column in range(WIDTH):
                traffic[count, column] = values[index, column]
            count += 1
    return series[:count], traffic[:count]


@kernel
def add_slots(slots: Floats, keys: Ints, values: Floats, weight: float) -> None:
    """Each key must be listed once. A slot left with no rows is zeroed, rounding and all."""
    for index in range(len(keys)):
        key = keys[index]
        emptied = slots[key, 0] + weight * values[index, 0] == 0
        for column in range(WIDTH):
            total = slots[key, column] + weight * values[index, column]
            slots[key, column] = 0.0 if emptied else total


@kernel
def widen_all(extremes: Floats, ranges: Floats) -> None:
    for index in range(len(ranges)):
        series = int(ranges[index, 0])
        extremes[series, 0] = min(extremes[series, 0], ranges[index, 1])
        extremes[series, 1] = max(extremes[series, 1], ranges[index, 2])


def occupied_slots(slots: Floats) -> tuple[Ints, Floats]:
    keys = np.flatnonzero(slots[:, 0] != 0)
    return keys, slots.take(keys, axis=0)


@kernel
def within_bins(table: Floats, extremes: Floats) -> Floats:
    """The extremes, corrected where the row that set one has since been taken out.

    A least or greatest value cannot be subtracted, but the outermost occupied bin bounds it.
    """
    result = extremes[: len(table)].copy()
    for series in range(len(table)):
        for side in range(2):
            if not np.isfinite(result[series, side]):
                continue
            outermost = bin_of(result[series, side])
            for step in range(outermost + 1 if side else BINS - outermost):
                bin_ = outermost - step if side else outermost + step
                if table[series, bin_, 0] > 0:
                    if step:
                        result[series, side] = table[series, bin_, 2] / table[series, bin_, 0]
                    break
    return result
