"""The sums topic's values on disk, which can be read as of any seal that is still needed."""

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from monitor.fleet import entries
from monitor.fleet.entries import CLAIM, LEADER, SEAL, Key, Piece, Ruling, Seal
from monitor.fleet.tail import Record, Stretch
from monitor.state.database import DamageError
from monitor.state.directory import State
from monitor.state.entries import Entry, Shelf

Shape = TypeVar("Shape")
_JOURNAL, _BOOKMARK = "journal", "bookmark"
_PRESENT = b"+"
"""Begins each version that is not a deletion."""
_pages = msgspec.msgpack.Decoder(list[tuple[Key, int]])


class _Bookmark(msgspec.Struct):
    topic_id: str = ""
    position: int = 0
    seals: dict[int, int] = {}
    released: dict[int, int] = {}


class _Unfinished(NamedTuple):
    offset: int
    pieces: list[Piece]


class Mirror:
    """Each writer has a shelf. A version's minor number is its offset, negated, so that the newest
    comes first, and a journal lists the keys by offset, with a page that ends at each seal."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._open()
        except DamageError:
            shutil.rmtree(path)
            self._open()

    def _open(self) -> None:
        self.state = State(self._path)
        self._bookmarks = self.state.shelf("mirror")
        self._mark = self._bookmarks.load(_BOOKMARK, _Bookmark) or _Bookmark()
        self.position = self._mark.position
        self._unfinished: dict[tuple[int, Key], _Unfinished] = {}
        self._unlisted: dict[int, list[tuple[Key, int]]] = {}

    def continues(self, topic_id: str, adopted: int) -> bool:
        """Whether it can bring a copy of the leader's state, as of this ruling, up to date."""
        mark = self._mark
        return (
            mark.topic_id == topic_id
            and adopted >= mark.released.get(LEADER, -1)
            and (adopted < 0 or any(self._versions(LEADER, SEAL, adopted, adopted)))
        )

    def start_over(self, topic_id: str) -> None:
        self.state.close()
        shutil.rmtree(self._path)
        self._open()
        self._mark.topic_id = topic_id

    def take(self, stretch: Stretch) -> None:
        for record in stretch.records:
            with entries.from_calmon(record.offset):
                self._take(record)
        self.position = stretch.end

    def sealed(self, writer: int) -> int:
        """The offset of the writer's latest seal, or -1."""
        return self._mark.seals.get(writer, -1)

    def get(self, writer: int, key: Key, cut: int | None = None) -> bytes | None:
        """The value as of a seal, by default the latest."""
        cut = self.sealed(writer) if cut is None else cut
        newest = next(self._versions(writer, key, 0, cut), None)
        return newest.data[len(_PRESENT) :] if newest and newest.data else None

    def load(
        self, writer: int, key: Key, shape: type[Shape], cut: int | None = None
    ) -> Shape | None:
        data = self.get(writer, key, cut)
        return None if data is None else msgspec.msgpack.decode(data, type=shape)

    def seal(self, partition: int, cut: int | None = None) -> Seal:
        return self.load(partition, SEAL, Seal, cut) or Seal()

    def ruling(self) -> Ruling | None:
        return self.load(LEADER, SEAL, Ruling)

    def keys(self, writer: int, task: str) -> Iterator[Key]:
        """All that it has any version of."""
        shelf = self._shelf(writer)
        for listed in shelf.kinds():
            if listed.startswith(f"{task} "):
                kind, minor = listed.removeprefix(f"{task} ").rsplit(" ", 1)
                for major in sorted({major for major, _, _ in shelf.sizes(listed)}):
                    yield Key(task, kind, major, int(minor))

    def changed(self, writer: int, after: int, until: int) -> dict[Key, int]:
        """The keys that were written between two seals, each with its last offset there."""
        journal = self._shelf(writer).scan(_JOURNAL, after + 1, until)
        return {key: offset for page in journal for key, offset in _pages.decode(page.data)}

    def commit(self) -> None:
        for writer in list(self._unlisted):
            self._list(writer)
        offsets = (entry.offset for entry in self._unfinished.values())
        self._mark.position = min(offsets, default=self.position)
        self._bookmarks.save(_BOOKMARK, self._mark)
        self.state.commit()

    def release(self, cuts: Mapping[int, int]) -> None:
        """Nothing will be read as of an earlier seal, nor what the leader wrote before its own."""
        for writer, cut in cuts.items():
            if self._mark.released.get(writer) == cut:
                continue
            shelf = self._shelf(writer)
            for key, offset in self.changed(writer, -1, cut).items():
                kept = writer != LEADER or key == SEAL
                shelf.delete(_kind(key), key.major, key.major, -offset + kept)
            shelf.delete(_JOURNAL, last=cut)
            self._mark.released[writer] = cut

    def close(self) -> None:
        self.state.close()

    def _shelf(self, writer: int) -> Shelf:
        return self.state.shelf(str(writer))

    def _versions(self, writer: int, key: Key, first: int, last: int) -> Iterator[Entry]:
        return self._shelf(writer).scan(_kind(key), key.major, key.major, (-last, -first))

    def _take(self, record: Record) -> None:
        writer, key, number = entries.read_address(record.key or b"")
        # After a restart, the stretch from an unfinished entry on is read again.
        if key == CLAIM or record.value is None or record.offset <= self.sealed(writer):
            return
        entry = self._unfinished.pop((writer, key), None)
        if number == 0:
            entry = _Unfinished(record.offset, [])
        piece = entries.read_piece(record.value)
        # Compaction leaves the last pieces of a longer version behind.
        if not entry or number != len(entry.pieces):
            return
        entry.pieces.append(piece)
        if piece.digest != entry.pieces[0].digest:
            return
        if len(entry.pieces) < piece.count:
            self._unfinished[writer, key] = entry
            return
        parts = [each.data for each in entry.pieces if each.data is not None]
        value = b"".join([_PRESENT, *parts] if parts else [])
        self._shelf(writer).put(_kind(key), key.major, -record.offset, value)
        self._unlisted.setdefault(writer, []).append((key, record.offset))
        if key == SEAL:
            self._list(writer)
            self._mark.seals[writer] = record.offset

    def _list(self, writer: int) -> None:
        page = self._unlisted.pop(writer)
        self._shelf(writer).put(_JOURNAL, page[-1][1], page[0][1], msgspec.msgpack.encode(page))


def _kind(key: Key) -> str:
    return f"{key.task} {key.kind} {key.minor}"
