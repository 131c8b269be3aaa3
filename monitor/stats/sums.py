"""The sums from which every statistic derives. They add and subtract.

A series is a table of `SLOTS` by 5. The first column of a slot counts the rows in it, so a slot
that empties can be zeroed, and rounding never makes an undefined statistic defined. With
v = p(1−p) and c = 1−2p, the slots are:

| slot          | rows counted       | then                                                  |
|---------------|--------------------|-------------------------------------------------------|
| a fine bin    | in the bin         | Σy, Σp, Σp², Σpy                                      |
| `ERRORS`      | all                | Σ(y−p)c, squared error, log loss, certain misses      |
| `VARIANCE`    | with c²v > 0       | Σc²v, Σ abs(c)v, Σc⁴v                                 |
| `INFORMATION` | with v > 0         | Σv, rows within 0.45–0.55                             |
| `TRAFFIC`     | labelled or not    | Σp, rows with a label, positives, Σp of rows scored   |
| a cluster     | in the group       | Σ(y−p)c, Σc²v, Σ(y−p), Σv                             |
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.arrays import Bytes, Floats, Ints
from monitor.events import CLUSTER_GROUPS
from monitor.jit import inline, kernel
from monitor.stats.grid import BINS, EDGES

ERRORS, VARIANCE, INFORMATION, TRAFFIC, FIRST_GROUP = range(BINS, BINS + 5)
SLOTS = FIRST_GROUP + CLUSTER_GROUPS
WIDTH = 5
NO_GROUP = CLUSTER_GROUPS
_LEAST_LIKELIHOOD = 2.0**-52


@dataclass(frozen=True, slots=True)
class Sums:
    """The sums of many series."""

    table: Floats
    """Shape (series, SLOTS, WIDTH)."""
    extremes: Floats
    """Shape (series, 2): the least and greatest probability, or +inf and -inf with no rows."""

    @classmethod
    def empty(cls, series: int) -> "Sums":
        return cls(np.zeros((series, SLOTS, WIDTH)), np.tile([np.inf, -np.inf], (series, 1)))

    @classmethod
    def of_rows(cls, count: int, series: Ints, p: Floats, y: Floats, groups: Bytes) -> "Sums":
        """Sum rows into `count` series. Without a cluster key, every group is `NO_GROUP`."""
        sums = cls.empty(count)
        _add_rows(sums.table, sums.extremes, series, p, y, groups)
        return sums

    @classmethod
    def stacked(cls, parts: Sequence["Sums"]) -> "Sums":
        """The series of all the parts, in order."""
        tables, extremes = [part.table for part in parts], [part.extremes for part in parts]
        return cls(np.concatenate(tables), np.concatenate(extremes))

    def __len__(self) -> int:
        return len(self.table)

    @property
    def bins(self) -> Floats:
        return self.table[:, :BINS]

    @property
    def groups(self) -> Floats:
        return self.table[:, FIRST_GROUP:]


@inline
def add_to_slot(
    table: Floats, row: int, slot: int, weight: float, a: float, b: float, c: float, d: float
) -> None:
    # Unsigned indexes spare the test for one that counts from the end.
    i, j = np.uint64(row), np.uint64(slot)
    table[i, j, 0] += weight
    table[i, j, 1] += weight * a
    table[i, j, 2] += weight * b
    table[i, j, 3] += weight * c
    table[i, j, 4] += weight * d


def _lowest_bins() -> Ints:
    """For p up to 0.5 and above it: the lowest bin that each cell of `bin_of` touches."""
    last = np.float64(0.5).view(np.int64) >> _CELL_SHIFT
    bounds = (np.arange(_FIRST_CELL, last + 2) << _CELL_SHIFT).view(np.float64)
    return np.searchsorted(EDGES[1:], [bounds[:-1], 1 - bounds[1:]])


_CELL_SHIFT = 46
_NEAREST = 2.0**-20
_FIRST_CELL = int(np.float64(_NEAREST).view(np.int64)) >> _CELL_SHIFT
_LOWEST_BINS = _lowest_bins()


@inline
def bin_of(p: float) -> int:
    """The leading bits of p's distance from 0 or 1 name a cell, too narrow to hold two edges."""
    near = min(p, 1 - p)
    bits = np.float64(near if near > _NEAREST else _NEAREST).view(np.int64)
    lowest = _LOWEST_BINS[np.uint64(p > 0.5), np.uint64((bits >> _CELL_SHIFT) - _FIRST_CELL)]
    return int(lowest + (EDGES[np.uint64(lowest + 1)] < p))


@inline
def log_loss_of(p: float, y: float) -> float:
    likelihood = y * p + (1 - y) * (1 - p)
    return -math.log(min(max(likelihood, _LEAST_LIKELIHOOD), 1 - _LEAST_LIKELIHOOD))


@inline
def add_row(
    table: Floats,
    series: int,
    p: float,
    y: float,
    group: int,
    weight: float,
    bin_: int,
    loss: float,
) -> None:
    """Put one labelled row in, or with a weight of -1 take it out. Its bin and its log loss are
    given, since they are the same for every series that it counts in."""
    v, c, error = p * (1 - p), 1 - 2 * p, y - p
    certain_miss = 1.0 if p == 1 - y else 0.0
    add_to_slot(table, series, bin_, weight, y, p, p * p, p * y)
    add_to_slot(table, series, ERRORS, weight, error * c, error * error, loss, certain_miss)
    if v > 0:
        add_to_slot(
            table, series, INFORMATION, weight, v, 1.0 * ((p >= 0.45) & (p <= 0.55)), 0.0, 0.0
        )
    if c * c * v > 0:
        add_to_slot(table, series, VARIANCE, weight, c * c * v, abs(c) * v, c * c * c * c * v, 0.0)
    if group != NO_GROUP:
        add_to_slot(table, series, FIRST_GROUP + group, weight, error * c, c * c * v, error, v)


@inline
def widen(extremes: Floats, series: int, p: float) -> None:
    extremes[series, 0] = min(extremes[series, 0], p)
    extremes[series, 1] = max(extremes[series, 1], p)


@kernel
def _add_rows(
    table: Floats, extremes: Floats, series: Ints, p: Floats, y: Floats, groups: Bytes
) -> None:
    for row in range(len(p)):
        bin_, loss = bin_of(p[row]), log_loss_of(p[row], y[row])
        add_row(table, series[row], p[row], y[row], groups[row], 1.0, bin_, loss)
        widen(extremes, series[row], p[row])
