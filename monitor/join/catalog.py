"""Numbers for a task's models, series, pairs of models and cells. Entries are only ever appended.

A cell is the set of series that a prediction counts in: its model, whole, and one series for each
of its segment values. A stored prediction names its cell, so a later change of segments leaves it
in the series that it was first counted in.
"""

from itertools import repeat

import msgspec
import numpy as np
import xxhash

from monitor.arrays import Ints
from monitor.events import Events, Names, Series
from monitor.factorize import factorize
from monitor.join.rows import GROUP_BITS
from monitor.state.entries import Shelf

MAX_CELLS = 500_000
MAX_PAIRS = 480
REFUSED = -1
_KIND = "catalog"


class _Additions(msgspec.Struct):
    series: list[Series] = []
    cells: list[tuple[int, ...]] = []
    pairs: list[tuple[int, int]] = []


class Catalog:
    """A model's number is that of its whole series. Cell 0 is the labels' and has no series."""

    def __init__(self, shelf: Shelf) -> None:
        self.series: list[Series] = []
        self.pairs: list[tuple[int, int]] = []
        self._shelf = shelf
        self._series_numbers: dict[Series, int] = {}
        self._pair_numbers: dict[tuple[int, int], int] = {}
        self._cell_numbers: dict[tuple[int, ...], int] = {(): 0}
        self._new_cells: list[tuple[int, ...]] = []
        self._admitted: dict[tuple[str, ...], dict[tuple[str, ...], int]] = {}
        """Cells by their segment fields, and then by the model and those fields' values."""
        self._members = np.full((1, 1), -1)
        self._ranks = np.zeros(1, np.int64)
        self._unsaved = _Additions()
        self._entries = 0
        self.reread()

    def reread(self) -> None:
        """Learn what has been put on the shelf since. Nothing may be unsaved."""
        for entry in self._shelf.scan(_KIND, self._entries):
            additions = msgspec.json.decode(entry.data, type=_Additions)
            for series in additions.series:
                self.series_number(series)
            for members in additions.cells:
                self.cell_number(members)
            for pair in additions.pairs:
                self.pair_number(*pair)
            self._entries += 1
        self._unsaved = _Additions()

    @property
    def members(self) -> Ints:
        """Each cell's series, the whole model first, padded with -1."""
        self._tabulate()
        return self._members

    @property
    def ranks(self) -> Ints:
        """A hash of each cell's names, with room below it for a cluster group."""
        self._tabulate()
        return self._ranks

    def cells_of(self, events: Events, limit: int) -> tuple[Ints, int]:
        """Each prediction's cell or `REFUSED`, and how many lost a series to the limit."""
        assert events.models is not None
        fields = tuple(sorted(events.segments))
        codes, combinations = _combinations(events.models, *(events.segments[x] for x in fields))
        known = self._admitted.setdefault(fields, {})
        cells = np.fromiter(map(known.get, combinations, repeat(REFUSED)), np.int64)
        cut = np.zeros(len(cells), bool)
        for index in np.flatnonzero(cells == REFUSED).tolist():
            model, *values = combinations[index]
            segments = [
                f"{name}={value}" for name, value in zip(fields, values, strict=True) if value
            ]
            wanted = [Series(model, segment) for segment in ("all", *segments)]
            cells[index], cut[index] = self._admit(wanted, limit)
            if not cut[index]:
                known[combinations[index]] = int(cells[index])
        return cells[codes], int(cut[codes].sum()) if cut.any() else 0

    def series_number(self, series: Series) -> int:
        if series not in self._series_numbers:
            self._series_numbers[series] = len(self.series)
            self.series.append(series)
            self._unsaved.series.append(series)
        return self._series_numbers[series]

    def cell_number(self, members: tuple[int, ...]) -> int:
        if members not in self._cell_numbers:
            self._cell_numbers[members] = len(self._cell_numbers)
            self._new_cells.append(members)
            self._unsaved.cells.append(members)
        return self._cell_numbers[members]

    def pair_number(self, first: int, second: int) -> int:
        pair = first, second
        if pair not in self._pair_numbers and len(self.pairs) < MAX_PAIRS:
            self._pair_numbers[pair] = len(self.pairs)
            self.pairs.append(pair)
            self._unsaved.pairs.append(pair)
        return self._pair_numbers.get(pair, REFUSED)

    def save(self) -> None:
        if self._unsaved != _Additions():
            self._shelf.put(_KIND, self._entries, 0, msgspec.json.encode(self._unsaved))
            self._entries += 1
            self._unsaved = _Additions()

    def _admit(self, wanted: list[Series], limit: int) -> tuple[int, bool]:
        """The cell for as many of these series as fit, and whether any did not."""
        members = []
        for series in wanted:
            if series in self._series_numbers or len(self.series) < limit:
                members.append(self.series_number(series))
            elif series.whole:
                return REFUSED, True
        if tuple(members) not in self._cell_numbers and len(self._cell_numbers) >= MAX_CELLS:
            members = members[:1]
        return self.cell_number(tuple(members)), len(members) < len(wanted)

    def _tabulate(self) -> None:
        if not self._new_cells:
            return
        known, width = self._members.shape
        members = np.full((len(self._cell_numbers), max(width, *map(len, self._new_cells))), -1)
        members[:known, :width] = self._members
        ranks = []
        for cell, numbers in enumerate(self._new_cells, known):
            members[cell, : len(numbers)] = numbers
            names = msgspec.json.encode([self.series[number] for number in numbers])
            ranks.append(xxhash.xxh3_64_intdigest(names) >> 9 << GROUP_BITS)
        self._members, self._ranks = members, np.append(self._ranks, ranks)
        self._new_cells = []


def _combinations(*columns: Names) -> tuple[Ints, list[tuple[str, ...]]]:
    """Each row's code, and the distinct rows of names. A name that is absent is empty."""
    codes = np.zeros(len(columns[0].codes), np.int64)
    choices: list[Ints] = []
    for column in columns:
        width = len(column.values) + 1
        codes, distinct = factorize(codes * width + column.codes + 1)
        choices = [*(earlier[distinct // width] for earlier in choices), distinct % width]
    names = [
        np.array(["", *column.values], object)[chosen].tolist()
        for column, chosen in zip(columns, choices, strict=True)
    ]
    return codes, list(zip(*names, strict=True))
