"""Each catalog has numbers of its own for series, cells and pairs, so names travel with them."""

from collections.abc import Callable

import numpy as np

from monitor.arrays import Ints, Mask
from monitor.factorize import factorize
from monitor.fleet.entries import Names
from monitor.join.catalog import REFUSED, Catalog
from monitor.join.changes import CELL_SHIFT, CODE_BITS, KIND_MASK, PAIRED
from monitor.join.rows import LABEL_CELL
from monitor.stats.sums import SLOTS
from monitor.sums.sparse import EXTRA_ROWS, FIRST_PAIR_KEY, FIRST_SERIES_KEY, PAIR_SLOTS, SparseSums

Cells = dict[int, list[int]]
"""The series of some cells."""


def cells_named(cells: Ints, catalog: Catalog) -> Cells:
    _, used = factorize(cells)
    members = catalog.members[used].tolist()
    return {
        cell: [number for number in numbers if number >= 0]
        for cell, numbers in zip(used.tolist(), members, strict=True)
    }


def cell_numbers(cells: Cells, series_number: Callable[[int], int], catalog: Catalog) -> Ints:
    """This catalog's number for each of another's cells."""
    numbers = np.full(max(cells, default=0) + 1, LABEL_CELL)
    for theirs, members in cells.items():
        numbers[theirs] = catalog.cell_number(tuple(map(series_number, members)))
    return numbers


def cells_and_pairs(records: Ints) -> tuple[Ints, Mask]:
    """The number that each record has, and whether it is a pair's rather than a cell's."""
    codes = np.ascontiguousarray(records[:, 1])
    return (codes & (1 << CODE_BITS) - 1) >> CELL_SHIFT, codes & KIND_MASK == PAIRED


class Renumbering:
    """From a partition's numbers to a catalog's, which learns new ones. A pair that the catalog
    has no room for is left out."""

    def __init__(self, names: Names, catalog: Catalog) -> None:
        self.series = np.array([catalog.series_number(one) for one in names.series], np.int64)
        pairs = [self.series[list(pair)].tolist() for pair in names.pairs]
        self._catalog = catalog
        self._pairs = np.array([catalog.pair_number(*sorted(pair)) for pair in pairs], np.int64)
        self._shifts = (self.series - np.arange(len(self.series))) * SLOTS
        self._signs = np.array([1.0 if first < second else -1.0 for first, second in pairs])
        self._same = np.array_equal(self.series, np.arange(len(self.series))) and np.array_equal(
            self._pairs, np.arange(len(pairs))
        )

    def of_records(self, records: Ints, cells: Cells) -> Mask:
        """In place. Returns which are to be kept."""
        old, paired = cells_and_pairs(records)
        numbers = cell_numbers(cells, self.series.tolist().__getitem__, self._catalog)
        new = numbers[old * ~paired]
        new[paired] = self._pairs[old[paired]]
        records.view(np.float64)[paired, 0] *= self._signs[old[paired]]
        records[:, 1] += new - old << CELL_SHIFT
        kept: Mask = new != REFUSED
        return kept

    def of_sums(self, sums: SparseSums) -> SparseSums:
        """It may overwrite the sums that it is given."""
        if self._same:
            return sums
        keys, values, ranges = sums.keys, sums.values, sums.ranges
        paired = np.flatnonzero((keys >= FIRST_PAIR_KEY) & (keys < FIRST_SERIES_KEY))
        own = keys >= FIRST_SERIES_KEY
        keys[own] += self._shifts[keys[own] // SLOTS - EXTRA_ROWS]
        ranges[:, 0] = self.series[ranges[:, 0].astype(np.int64)]
        pairs, groups = np.divmod(keys[paired] - FIRST_PAIR_KEY, PAIR_SLOTS)
        keys[paired] = FIRST_PAIR_KEY + self._pairs[pairs] * PAIR_SLOTS + groups
        values[paired, 1] *= self._signs[pairs]
        if len(refused := paired[self._pairs[pairs] == REFUSED]):
            keys, values = np.delete(keys, refused), np.delete(values, refused, axis=0)
        return SparseSums(keys, values, ranges)
