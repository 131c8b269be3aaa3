"""What one ledger partition's join adds to a task's sums between two seals.

As in a stored pane, many records are folded into sums and a few stay as they are. So its size
follows the events, however many panes and series they reach.
"""

from collections import Counter, defaultdict

import msgspec
import numpy as np

from monitor.arrays import Ints
from monitor.engine.settings import Settings
from monitor.factorize import factorize
from monitor.fleet.renumbering import Cells, cells_and_pairs, cells_named
from monitor.join.catalog import Catalog
from monitor.stats.sums import WIDTH
from monitor.sums.fold import NO_RECORDS, Folder
from monitor.sums.routing import Routed
from monitor.sums.sparse import NO_SUMS, SparseSums
from monitor.times import NEVER


class Folded(msgspec.Struct, array_like=True):
    keys: memoryview
    values: memoryview
    ranges: memoryview

    @classmethod
    def of(cls, sums: SparseSums) -> "Folded":
        return cls(
            sums.keys.astype(np.int32).data, sums.values.ravel().data, sums.ranges.ravel().data
        )

    def sums(self) -> SparseSums:
        """Read-only and unaligned, with narrow keys: for `SparseSums.joined`, not for a kernel."""
        return SparseSums(
            np.frombuffer(self.keys, np.int32),
            np.frombuffer(self.values).reshape(-1, WIDTH),
            np.frombuffer(self.ranges).reshape(-1, 3),
        )


class Change(msgspec.Struct):
    """Panes are known by their starts, and series and pairs by the partition's numbers."""

    task: str
    starts: list[int]
    counts: memoryview
    """What each of those panes adds to the timeline."""
    records: memoryview
    lengths: dict[int, int]
    """How many of the records each pane has, in their order."""
    cells: Cells
    folded: dict[int, Folded]
    newest: dict[int, int]
    """The time of each series' newest prediction."""
    labels: dict[str, dict[int, int]]
    """How many of each source's were accepted in each pane."""


class Draft:
    """The change that has not been published yet."""

    def __init__(self, task: str, catalog: Catalog, settings: Settings) -> None:
        self._task, self._catalog, self._pane = task, catalog, settings.pane
        self._folder = Folder(catalog, settings.negative)
        self._newest = np.empty(0, np.int64)
        self._begin()

    def add(self, routed: Routed) -> None:
        bounds = routed.bounds.tolist()
        for index, start in enumerate(routed.starts.tolist()):
            self._counts[start] = self._counts.get(start, 0) + routed.counts[index]
            if bounds[index] < bounds[index + 1]:
                self._add_records(start, routed.records[bounds[index] : bounds[index + 1]])
        self.size = sum(records.nbytes for records in self._records.values())
        self.size += sum(sums.values.nbytes for sums in self._sums.values())
        newest = np.full(len(self._catalog.series), NEVER)
        newest[: len(self._newest)] = self._newest
        np.maximum.at(newest, *routed.series_times(self._catalog))
        self._newest = newest

    def add_labels(self, source: str, times: Ints) -> None:
        codes, numbers = factorize(times // self._pane)
        starts, counts = (numbers * self._pane).tolist(), np.bincount(codes).tolist()
        self._labels[source].update(dict(zip(starts, counts, strict=True)))

    def finish(self) -> Change:
        records = np.concatenate([NO_RECORDS, *self._records.values()])
        numbers, paired = cells_and_pairs(records)
        change = Change(
            task=self._task,
            starts=list(self._counts),
            counts=np.array(list(self._counts.values()), np.int64).ravel().data,
            records=records.ravel().data,
            lengths={start: len(own) for start, own in self._records.items()},
            cells=cells_named(numbers[~paired], self._catalog),
            folded={start: Folded.of(sums) for start, sums in self._sums.items()},
            newest={one: time for one, time in enumerate(self._newest.tolist()) if time != NEVER},
            labels={source: dict(counts) for source, counts in self._labels.items() if counts},
        )
        self._begin()
        return change

    def _begin(self) -> None:
        self.size = 0
        """In bytes."""
        self._counts: dict[int, Ints] = {}
        self._records: dict[int, Ints] = {}
        self._sums: dict[int, SparseSums] = {}
        self._newest = self._newest[:0]
        self._labels: dict[str, Counter[int]] = defaultdict(Counter)

    def _add_records(self, start: int, new: Ints) -> None:
        records = np.concatenate([self._records.pop(start, NO_RECORDS), new])
        if self._folder.shrinks(records):
            self._sums[start] = self._folder.fold(records, self._sums.get(start, NO_SUMS))
        else:
            self._records[start] = records
