"""The leader's shelves, and how a replica brings its copy of one up to date."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from monitor.fleet.entries import LEADER, Key, Value
from monitor.state.directory import State
from monitor.state.entries import LEAST, MOST, Entry, Shelf
from monitor.sums.book import Book, Pause
from monitor.sums.fold import Folder
from monitor.sums.panes import CHUNK, SPAN, decode
from monitor.sums.sparse import SparseSums

Values = Iterable[tuple[Key, bytes | None]]


class SharedShelf(Shelf):
    """Notes what is written, for the leader to publish."""

    def __init__(self, state: State, task: str) -> None:
        super().__init__(state.database, task)
        self.changes: dict[Key, bytes | None] = {}
        self.written = 0
        """Bytes, since the changes were last taken."""
        self._deleted_lengths: dict[Key, int] = {}

    def put(self, kind: str, major: int, minor: int, data: bytes) -> None:
        super().put(kind, major, minor, data)
        self.changes[Key(self.task, kind, major, minor)] = data
        self.written += len(data)

    def delete(
        self,
        kind: str,
        first: int = LEAST,
        last: int = MOST,
        least_minor: int = LEAST,
        greatest_minor: int = MOST,
    ) -> None:
        for entry in self.scan(kind, first, last, (least_minor, greatest_minor)):
            key = Key(self.task, kind, entry.major, entry.minor)
            self.changes[key] = None
            self._deleted_lengths.setdefault(key, len(entry.data))
        super().delete(kind, first, last, least_minor, greatest_minor)

    @property
    def current_digest(self) -> int:
        return self._database.seal.digests.get(self.task, 0)

    def take_changes(self) -> list[Value]:
        changes, lengths = self.changes, self._deleted_lengths
        self.changes, self._deleted_lengths, self.written = {}, {}, 0
        return [Value(LEADER, key, data, lengths.get(key, 0)) for key, data in changes.items()]

    def copy_in(self, values: Values) -> None:
        for (_, kind, major, minor), data in values:
            self._saved.pop(kind, None)
            if data is None:
                super().delete(kind, major, major, minor, minor)
            else:
                super().put(kind, major, minor, data)


class Copier:
    """For a shelf whose book is open. Its windows get the difference between the old chunks and
    the new, so the cost follows what the leader wrote."""

    def __init__(self, shelf: SharedShelf, book: Book, negative: bool) -> None:
        self._shelf, self._book, self._negative = shelf, book, negative

    def copy_in(self, keys: list[Key], value: Callable[[Key], bytes | None], pause: Pause) -> None:
        shelf, book = self._shelf, self._book
        shelf.copy_in((key, value(key)) for key in keys if key.kind not in (CHUNK, SPAN))
        book.catalog.reread()
        book.read_counts()
        book.grow()
        spans = [(key, value(key)) for key in keys if key.kind == SPAN]
        rolled_up = [range(key.major, key.minor) for key, data in spans if data is not None]
        for span in rolled_up:
            self._leave_windows(span, pause)
        shelf.copy_in(spans)
        chunks: dict[int, list[Key]] = defaultdict(list)
        for key in sorted(key for key in keys if key.kind == CHUNK):
            chunks[key.major].append(key)
        if not chunks:
            return
        folder = Folder(book.catalog, self._negative)
        for start, own in chunks.items():
            values = [(key, value(key)) for key in own]
            if any(start in span for span in rolled_up):
                shelf.copy_in(values)
            else:
                change = self._difference(start, values, folder)
                book.revise(start, change, partial(shelf.copy_in, values))
            pause()
        book.panes.reread()

    def _leave_windows(self, span: range, pause: Pause) -> None:
        """The span enters them at the next evaluation."""
        windows = self._book.windows.values()
        outside = {one: (one.panes < span.start) | (one.panes >= span.stop) for one in windows}
        self._book.slide({one: one.panes[kept] for one, kept in outside.items()}, pause)

    def _difference(self, start: int, values: Values, folder: Folder) -> SparseSums:
        new = {key.minor: data for key, data in values}
        stored = self._shelf.scan(CHUNK, start, start, (min(new), max(new)))
        old = [entry for entry in stored if entry.minor in new]
        records, sums = decode(Entry(start, minor, data) for minor, data in new.items() if data)
        traffic_only = not self._book.holders(start)
        if old:
            gone = folder.fold(*decode(old), traffic_only=traffic_only)
            sums = SparseSums.joined([sums, SparseSums(gone.keys, -gone.values, np.empty((0, 3)))])
        return folder.fold(records, sums, traffic_only=traffic_only)
