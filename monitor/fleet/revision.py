"""The leader's merge of the partitions' changes into one task's book."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from monitor.arrays import Ints
from monitor.fleet.change import Change
from monitor.fleet.renumbering import Renumbering
from monitor.sums.book import Book, Pause
from monitor.sums.fold import NO_RECORDS, Chunk, Folder
from monitor.sums.sparse import NO_SUMS, SparseSums
from monitor.sums.timeline import COLUMNS


class Revision:
    """Gathers them, so that each pane gets one new chunk."""

    def __init__(self, book: Book, negative: bool) -> None:
        self._book, self._folder = book, Folder(book.catalog, negative)
        self._chunks: dict[int, Chunk] = {}
        self._records: dict[int, list[Ints]] = defaultdict(list)
        self._sums: dict[int, dict[Renumbering, list[SparseSums]]] = defaultdict(dict)
        self._starts: list[int] = []
        self._counts: list[Ints] = []
        self._labels: dict[str, Counter[int]] = defaultdict(Counter)

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(records.nbytes + sums.values.nbytes for records, sums in self._chunks.values())

    def gather(self, changes: Iterable[tuple[Change, Renumbering]], pause: Pause) -> None:
        for change, renumbering in changes:
            self._sort(change, renumbering)
        for start in self._records.keys() | self._sums.keys():
            known_records, known_sums = self._chunks.get(start, (NO_RECORDS, NO_SUMS))
            records = np.concatenate([known_records, *self._records.pop(start, ())])
            alike = self._sums.pop(start, {}).items()
            sums = (renumbering.of_sums(SparseSums.joined(own)) for renumbering, own in alike)
            self._chunks[start] = self._folder.compacted(
                records, SparseSums.joined([known_sums, *sums])
            )
            pause()

    def finish(self, pause: Pause) -> None:
        book = self._book
        starts, ends = book.panes.bounds()
        for start in sorted(self._chunks):
            # The frontier reaches the owners late, so after a leap their pane may be in a span.
            holder = np.searchsorted(starts, start, "right") - 1
            spanned = holder >= 0 and start < ends[holder]
            book.add(int(starts[holder]) if spanned else start, *self._chunks.pop(start))
            pause()
        if self._starts:
            distinct, places = np.unique(self._starts, return_inverse=True)
            counts = np.zeros((len(distinct), COLUMNS), np.int64)
            np.add.at(counts, places, np.concatenate(self._counts))
            book.counts.add(distinct, counts)
        for source, labels in self._labels.items():
            columns = np.array(list(labels)), np.array(list(labels.values()))[:, None]
            book.label_counts(source).add(*columns)
        book.activity.save()

    def _sort(self, change: Change, renumbering: Renumbering) -> None:
        records = np.frombuffer(change.records, np.int64).reshape(-1, 2).copy()
        kept, first = renumbering.of_records(records, change.cells), 0
        whole = kept.all()
        for start, length in change.lengths.items():
            own = slice(first, first := first + length)
            self._records[start].append(records[own] if whole else records[own][kept[own]])
        for start, folded in change.folded.items():
            self._sums[start].setdefault(renumbering, []).append(folded.sums())
        self._starts += change.starts
        self._counts.append(np.frombuffer(change.counts, np.int64).reshape(-1, COLUMNS))
        for source, counts in change.labels.items():
            self._labels[source].update(counts)
        series, times = np.array(list(change.newest.items()), np.int64).reshape(-1, 2).T
        self._book.grow()
        self._book.activity.saw_times(renumbering.series[series], times)
