"""Bring a task's merged sums from some of the partitions' seals to later ones."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from monitor.arrays import Ints
from monitor.engine.progress import RECENT_REJECTS, Progress, SourceProgress
from monitor.fleet.entries import Names, Stored, stored
from monitor.join.catalog import Catalog
from monitor.stats.sums import SLOTS
from monitor.sums.book import Book
from monitor.sums.fold import NO_RECORDS, Folder
from monitor.sums.sparse import EXTRA_ROWS, FIRST_PAIR_KEY, FIRST_SERIES_KEY, PAIR_SLOTS, SparseSums
from monitor.sums.timeline import COLUMNS


class Renumbering:
    """From a partition's numbers for series and pairs to a catalog's, which learns new ones."""

    def __init__(self, names: Names, catalog: Catalog) -> None:
        self.series = np.array([catalog.series_number(one) for one in names.series], np.int64)
        pairs = [self.series[list(pair)].tolist() for pair in names.pairs]
        self._pairs = np.array([catalog.pair_number(*sorted(pair)) for pair in pairs], np.int64)
        self._shifts = (self.series - np.arange(len(self.series))) * SLOTS
        self._signs = np.array([1.0 if first < second else -1.0 for first, second in pairs])
        self._same = np.array_equal(self.series, np.arange(len(self.series))) and np.array_equal(
            self._pairs, np.arange(len(pairs))
        )

    def apply(self, sums: SparseSums) -> SparseSums:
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
        if len(refused := paired[self._pairs[pairs] < 0]):
            keys, values = np.delete(keys, refused), np.delete(values, refused, axis=0)
        return SparseSums(keys, values, ranges)


class Revision:
    """The changes to a book, pane by pane from the oldest."""

    def __init__(self, book: Book) -> None:
        self._book, self._folder = book, Folder(book.catalog, negative=False)
        self._counts: dict[int, Ints] = {}
        self._labels: dict[str, Counter[int]] = defaultdict(Counter)

    def revise(self, start: int, parts: Iterable[tuple[bytes | None, bytes, Renumbering]]) -> None:
        """Replace each old part of a pane, if it has one, with the new."""
        book, end = self._book, None
        alike: dict[Renumbering, list[SparseSums]] = defaultdict(list)
        added, removed = [], [[0] * COLUMNS]
        for old_data, new_data, renumbering in parts:
            old, new = stored(old_data) if old_data else None, stored(new_data)
            added.append(new.counts)
            removed += [old.counts] if old else []
            for source, count in new.labels.items():
                self._labels[source][start] += count - (old.labels.get(source, 0) if old else 0)
            if new.keys:
                alike[renumbering].append(_difference(old, new) if old else new.sums())
            end = end or new.end
        self._counts[start] = np.sum(added, axis=0) - np.sum(removed, axis=0)
        if not alike:
            return
        changes = [each.apply(SparseSums.joined(own)) for each, own in alike.items()]
        starts, ends = book.panes.bounds()
        holder = np.searchsorted(starts, start, "right") - 1
        if holder >= 0 and start < ends[holder]:
            start, end = int(starts[holder]), None
        book.add(start, NO_RECORDS, self._folder.fold(NO_RECORDS, SparseSums.joined(changes)))
        if end:
            book.add(end - book.pane, NO_RECORDS)
            book.roll_up(start, end - book.pane)

    def finish(self) -> None:
        if counts := {start: row for start, row in self._counts.items() if row.any()}:
            self._book.counts.add(np.array(list(counts)), np.array(list(counts.values())))
        for source, labels in self._labels.items():
            columns = np.array(list(labels)), np.array(list(labels.values()))[:, None]
            self._book.label_counts(source).add(*columns)


def _difference(old: Stored, new: Stored) -> SparseSums:
    """Folding keeps a part's keys in their order, so the old ones are the first of the new."""
    before, after = old.sums(), new.sums()
    if not bytes(new.keys).startswith(old.keys):
        return SparseSums.joined([after, SparseSums(before.keys, -before.values, before.ranges)])
    values = after.values.copy()
    values[: len(before.keys)] -= before.values
    return SparseSums(after.keys, values, after.ranges)


def total(parts: Iterable[Progress]) -> Progress:
    whole = Progress()
    for part in parts:
        for stream, outcomes in part.outcomes.items():
            for outcome, count in outcomes.items():
                whole.count(stream, outcome, count)
        for stream, sources in part.sources.items():
            known = whole.sources.setdefault(stream, {})
            for name, source in sources.items():
                _add_source(known.setdefault(name, SourceProgress()), source)
        whole.note_join(part.conflicts, part.shortest_delay)
        whole.series_overflow += part.series_overflow
        whole.losses += part.losses
        whole.recent_rejects += part.recent_rejects
    whole.losses.sort()
    whole.recent_rejects = whole.recent_rejects[-RECENT_REJECTS:]
    return whole


def _add_source(whole: SourceProgress, part: SourceProgress) -> None:
    if part.newest is not None and part.oldest is not None:
        whole.newest = part.newest if whole.newest is None else max(whole.newest, part.newest)
        whole.oldest = part.oldest if whole.oldest is None else min(whole.oldest, part.oldest)
    whole.rejects = dict(Counter(whole.rejects) + Counter(part.rejects))
    whole.losses += part.losses
    whole.lost_records += part.lost_records
    whole.oldest_by_truncated_partition |= part.oldest_by_truncated_partition
