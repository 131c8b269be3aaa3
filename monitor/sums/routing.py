"""Sort the join's changes into panes, and count them for the timeline."""

from typing import NamedTuple

import numpy as np

from monitor.arrays import Ints
from monitor.factorize import factorize
from monitor.jit import inline, kernel
from monitor.join.catalog import Catalog
from monitor.join.changes import (
    CELL_SHIFT,
    CODE,
    CODE_BITS,
    CONFLICT,
    GIVEN,
    KIND_MASK,
    LABEL,
    MARKED,
    NEGATIVE,
    PAIRED,
    POSITIVE,
    PREDICTED,
    TIME,
    VALUE,
    cell_in,
    weight_of,
)
from monitor.sums.delays import DELAY_EDGES
from monitor.sums.timeline import COLUMNS
from monitor.times import NEVER

_PREDICTIONS, _LABELLED, _POSITIVES, _CONFLICTS, _LABELS, _MATCHED, _JOINED = range(COLUMNS)
_EDGES = np.append(DELAY_EDGES, -NEVER)
_LONGEST = int(DELAY_EDGES[-1]) + 1
_CELL_SHIFT = 46
_FIRST_CELL, _LAST_CELL = (np.array([1.0, _LONGEST]).view(np.int64) >> _CELL_SHIFT).tolist()
_CELLS = (np.arange(_FIRST_CELL, _LAST_CELL + 1) << _CELL_SHIFT).view(np.float64)
_LOWEST_BUCKETS = np.searchsorted(DELAY_EDGES, np.append(0, _CELLS[1:])).astype(np.uint8)


class Routed(NamedTuple):
    starts: Ints
    """The panes that were touched, in no order."""
    counts: Ints
    """What each adds to the timeline."""
    records: Ints
    """Shape (n, 2): the changes that bear on the sums, as VALUE and CODE. The two bytes above
    `CODE_BITS` hold a label's delay buckets, and a pair's number takes the place of the cell."""
    bounds: Ints
    """Where each pane's records begin."""
    newest: Ints
    """Per cell, the time of the newest prediction, or `NEVER`."""
    shortest_delay: int | None

    @property
    def conflicts(self) -> int:
        return int(self.counts[:, _CONFLICTS].sum())

    def series_times(self, catalog: Catalog) -> tuple[Ints, Ints]:
        """`newest` by series. One may be listed more than once."""
        cells = np.flatnonzero(self.newest != NEVER)
        members = catalog.members[cells]
        times = np.broadcast_to(self.newest[cells, None], members.shape)
        return members[members >= 0], times[members >= 0]


def route(changes: Ints, pane: int, catalog: Catalog) -> Routed:
    numbers, paired = _pane_numbers(changes, pane)
    if paired:
        changes = _number_pairs(changes, catalog)
        numbers, _ = _pane_numbers(changes, pane)
    codes, distinct = factorize(numbers)
    newest = np.full(len(catalog.members), NEVER)
    counts, records, bounds, shortest = _route(changes, codes, distinct * pane + pane, newest)
    delay = None if shortest == -NEVER else shortest
    return Routed(distinct * pane, counts, records, bounds, newest, delay)


def _number_pairs(changes: Ints, catalog: Catalog) -> Ints:
    rows = np.flatnonzero(changes[:, CODE] & KIND_MASK == PAIRED)
    codes = changes[rows, CODE]
    pairs, distinct = factorize(codes >> CELL_SHIFT << 32 | changes[rows, GIVEN])
    numbers = np.array([catalog.pair_number(*divmod(key, 1 << 32)) for key in distinct.tolist()])
    changes[rows, CODE] = codes & ((1 << CELL_SHIFT) - 1) | numbers[pairs] << CELL_SHIFT
    return changes if numbers.min() >= 0 else np.delete(changes, rows[numbers[pairs] < 0], axis=0)


@inline
def _is_labelled(kind: int) -> bool:
    return (kind == NEGATIVE) | (kind == POSITIVE)


@kernel
def _pane_numbers(changes: Ints, pane: int) -> tuple[Ints, bool]:
    """The pane of every change, and after those the pane in which each label was given."""
    numbers = np.empty(2 * len(changes), np.int64)
    count, paired = len(changes), False
    for row in range(len(changes)):
        kind = changes[row, CODE] & KIND_MASK
        numbers[row] = changes[row, TIME] // pane
        paired |= kind == PAIRED
        if _is_labelled(kind):
            numbers[count] = changes[row, GIVEN] // pane
            count += 1
    return numbers[:count], paired


@inline
def _delay_bucket(delay: int) -> int:
    """The leading bits of the delay, as a float, name a cell too narrow to hold two edges."""
    bits = np.float64(min(max(delay, 1), _LONGEST)).view(np.int64)
    lowest = _LOWEST_BUCKETS[np.uint64((bits >> _CELL_SHIFT) - _FIRST_CELL)]
    return int(lowest + (_EDGES[np.uint64(lowest)] < delay))


@kernel
def _route(changes: Ints, panes: Ints, ends: Ints, newest: Ints) -> tuple[Ints, Ints, Ints, int]:
    counts = np.zeros((len(ends), COLUMNS), np.int64)
    bounds = np.zeros(len(ends) + 2, np.int64)
    for row in range(len(changes)):
        bounds[panes[row] + 2] += changes[row, CODE] & KIND_MASK <= PAIRED
    for pane in range(2, len(bounds)):
        bounds[pane] += bounds[pane - 1]
    records = np.empty((bounds[-1], 2), np.int64)
    given, shortest = len(changes), -NEVER
    for row in range(len(changes)):
        time, code, pane = changes[row, TIME], changes[row, CODE], panes[row]
        kind, weight = code & KIND_MASK, weight_of(code)
        if kind == LABEL:
            counts[pane, _LABELS] += weight
            counts[pane, _MATCHED] += weight * (code & MARKED != 0)
            continue
        if kind in (PREDICTED, CONFLICT):
            counts[pane, _CONFLICTS if kind == CONFLICT else _PREDICTIONS] += weight
            newest[cell_in(code)] = max(newest[cell_in(code)], time)
        elif _is_labelled(kind):
            counts[pane, _LABELLED] += weight
            counts[pane, _POSITIVES] += weight * (kind == POSITIVE)
            counts[panes[given], _JOINED] += weight
            given += 1
            known = changes[row, GIVEN]
            shortest = min(shortest, known - time)
            buckets = _delay_bucket(known - time) | _delay_bucket(known - ends[pane]) << 8
            code |= buckets << CODE_BITS
        if kind != CONFLICT:
            place = bounds[pane + 1]
            records[place, 0], records[place, 1] = changes[row, VALUE], code
            bounds[pane + 1] += 1
    return counts, records, bounds[:-1], shortest
