"""The whole fleet's sums and verdicts, kept in the state's own database as a single replica's are.

It moves only from one set of seals to another, so every replica shows the sums that the leader
judged. The leader's shelves travel too: series order, clock, alert state, drift and trends.
"""

from collections import defaultdict
from collections.abc import Mapping

import msgspec
import numpy as np
import xxhash

from monitor.config.root import Config
from monitor.engine import settings
from monitor.engine.assessor import Assessor
from monitor.engine.portrait import Portraitist
from monitor.engine.progress import Progress
from monitor.engine.settings import Settings
from monitor.errors import InputError
from monitor.events import Series
from monitor.fleet.difference import Renumbering, Revision, total
from monitor.fleet.entries import LEADER, NAMES, PANE, SEAL, TALLY, Key, Names, Tally
from monitor.fleet.ledger import Checkpoint
from monitor.fleet.mirror import Mirror
from monitor.fleet.topics import Topics
from monitor.join.catalog import Catalog
from monitor.state.directory import State
from monitor.state.entries import FLEET, Shelf, task_names
from monitor.sums.activity import Activity
from monitor.sums.book import Book, Pause

SERIES = "series"
_BOOKMARK, _PROGRESS = "bookmark", "progress part"
_LEAST, _MOST = -(1 << 63), (1 << 63) - 1


class _Bookmark(msgspec.Struct):
    cuts: dict[int, int] = {}
    tasks: list[str] = []


class SharedShelf(Shelf):
    """Notes what is written, for the leader to publish."""

    def __init__(self, state: State, task: str) -> None:
        super().__init__(state.database, task)
        self.changes: dict[Key, bytes | None] = {}

    def put(self, kind: str, major: int, minor: int, data: bytes) -> None:
        super().put(kind, major, minor, data)
        self.changes[Key(self.task, kind, major, minor)] = data

    def delete(
        self, kind: str, first: int = _LEAST, last: int = _MOST, least_minor: int = _LEAST
    ) -> None:
        for entry in self.scan(kind, first, last, (least_minor, _MOST)):
            self.changes[Key(self.task, kind, entry.major, entry.minor)] = None
        super().delete(kind, first, last, least_minor)

    def copy_in(self, key: Key, data: bytes | None) -> None:
        self._saved.pop(key.kind, None)
        if data is not None:
            super().put(key.kind, key.major, key.minor, data)
            return
        later = list(self.scan(key.kind, key.major, key.major, (key.minor + 1, _MOST)))
        super().delete(key.kind, key.major, key.major, key.minor)
        for entry in later:
            super().put(key.kind, *entry)


class Merged:
    def __init__(
        self, config: Config, state: State, topics: Topics, mirror: Mirror, pause: Pause
    ) -> None:
        self.config, self.state = config, state
        self._topics, self._mirror, self._pause = topics, mirror, pause
        mark = state.shelf(FLEET).load(_BOOKMARK, _Bookmark) or _Bookmark()
        intact = all(state.shelf(task).read(settings.KIND) for task in mark.tasks)
        if not (intact and mirror.continues(topics.sums_id, mark.cuts)):
            # All of it came from Kafka.
            for task in task_names(state.database):
                state.shelf(task).clear()
            state.shelf(FLEET).save(_BOOKMARK, _Bookmark())
            state.commit()
            state.sweep()
            mirror.start_over(topics.sums_id)
        self._load()

    def _load(self) -> None:
        self._bookmarks = self.state.shelf(FLEET)
        mark = self._bookmarks.load(_BOOKMARK, _Bookmark) or _Bookmark()
        self.cuts = mark.cuts
        """The seal of each writer that has been merged."""
        self._recorded = mark.tasks
        self.shelves: dict[str, SharedShelf] = {}
        self.books: dict[str, Book] = {}
        self.assessors: dict[str, Assessor] = {}
        """For the tasks that both the config and the leader have."""
        self.portraitists: dict[str, Portraitist] = {}
        for task in mark.tasks:
            self._open(task)

    @property
    def agreed(self) -> set[str]:
        """The configured tasks whose settings the fleet has on record."""
        return self.assessors.keys() & self._recorded

    @property
    def unpublished(self) -> bool:
        """Whether it holds work that this replica did as the leader, after its last ruling."""
        return any(shelf.changes for shelf in self.shelves.values())

    def check(self, config: Config) -> None:
        for name, task in config.tasks.items():
            settings.settings_of(task, self.state.shelf(name))

    def configure(self, config: Config) -> None:
        self.config, self.assessors, self.portraitists = config, {}, {}
        for task in self.books:
            self._open(task)

    def record_tasks(self) -> None:
        """As the leader, fix the settings of the tasks that are new."""
        for name, task in self.config.tasks.items():
            if name not in self.books:
                shelf = self._shelf(name)
                shelf.save(settings.KIND, settings.settings_of(task, shelf))
                self._open(name)

    def adopt(self) -> bool:
        """Take over the leader's latest state. False if there is nothing new."""
        mirror, offset = self._mirror, self._mirror.sealed(LEADER)
        if offset <= self.cuts.get(LEADER, -1) or not (ruling := mirror.ruling()):
            return False
        self.check_ledger()
        for key in mirror.changed(LEADER, self.cuts.get(LEADER, -1), offset):
            if key != SEAL:
                self._shelf(key.task).copy_in(key, mirror.get(LEADER, key))
        self.cuts[LEADER] = offset
        for task in ruling.tasks:
            self._open(task)
            book, shelf = self.books[task], self.shelves[task]
            for series in (shelf.load(SERIES, list[Series]) or [])[len(book.catalog.series) :]:
                book.catalog.series_number(series)
            book.activity = Activity(self.state.shelf(task))
            book.grow()
            if task in self.assessors:
                self.assessors[task].restore()
        if all(mirror.has_seal(writer, cut) for writer, cut in ruling.cuts.items()):
            self.advance(ruling.cuts)
        return True

    def check_ledger(self) -> None:
        ruling, topics = self._mirror.ruling(), self._topics
        if ruling and ruling.ledger_id != topics.ledger_id:
            raise InputError(
                f"{topics.names.sums} was built from the topic {ruling.ledger_id}, but "
                f"{topics.names.ledger} is now {topics.ledger_id}. It was deleted or given more "
                "partitions, and pending predictions would not join. Start afresh under a new "
                "`scale_out.group`"
            )

    def advance(self, cuts: Mapping[int, int]) -> None:
        changed: dict[str, dict[Key, list[int]]] = defaultdict(lambda: defaultdict(list))
        for writer, cut in cuts.items():
            for key in self._mirror.changed(writer, self.cuts.get(writer, -1), cut):
                changed[key.task][key].append(writer)
        for task in changed.keys() - {SEAL.task}:
            self._advance(task, changed[task], cuts)
        self.cuts |= cuts

    def commit(self) -> None:
        for book in self.books.values():
            book.catalog.save()
        self._recorded = list(self.books)
        self._bookmarks.save(_BOOKMARK, _Bookmark(self.cuts, self._recorded))
        self._mirror.commit()
        self.state.commit()
        self._mirror.release(self.cuts)

    def rollback(self) -> None:
        self.state.rollback()
        self._load()

    def series(self, task: str) -> list[Series]:
        return self.books[task].catalog.series

    def settings(self, task: str) -> Settings:
        recorded = self._shelf(task).load(settings.KIND, Settings)
        assert recorded is not None
        return recorded

    def blank_catalog(self) -> Catalog:
        return Catalog(self._bookmarks)

    def label_times(self, now: int) -> dict[str, int]:
        noted = {task: self.assessors[task].label_time(now) for task in self.agreed}
        return {task: time for task, time in noted.items() if time is not None}

    def frontiers(self) -> dict[str, int]:
        found = {task: one.memory.clock.frontier for task, one in self.assessors.items()}
        return {task: time for task, time in found.items() if time is not None}

    def _shelf(self, task: str) -> SharedShelf:
        if task not in self.shelves:
            self.shelves[task] = SharedShelf(self.state, task)
        return self.shelves[task]

    def _open(self, name: str) -> None:
        """A task that this config lacks is merged all the same, since it may be given it later."""
        if name not in self.books:
            shelf, recorded = self.state.shelf(name), self.settings(name)
            self.books[name] = Book(shelf, Catalog(shelf), recorded.pane, recorded.negative)
        if name not in self.assessors and (task := self.config.tasks.get(name)):
            shared, url = self._shelf(name), self.config.http.url
            recorded, progress = settings.settings_of(task, shared), self._progress(name)
            assessor = Assessor(shared, task, url, recorded, self.books[name], progress)
            self.assessors[name], self.portraitists[name] = assessor, Portraitist(assessor)

    def _progress(self, task: str) -> Progress:
        parts = self.state.shelf(task).scan(_PROGRESS)
        return total(msgspec.msgpack.decode(part.data, type=Progress) for part in parts)

    def _advance(self, task: str, changed: dict[Key, list[int]], cuts: Mapping[int, int]) -> None:
        book, mirror, numberings = self.books[task], self._mirror, {}
        known: dict[bytes | None, Renumbering] = {}
        for writer in sorted({writer for writers in changed.values() for writer in writers}):
            data = mirror.get(writer, Key(task, NAMES), cuts[writer])
            if data not in known:
                names = msgspec.msgpack.decode(data, type=Names) if data else Names()
                known[data] = Renumbering(names, book.catalog)
            numberings[writer] = known[data]
        book.grow()
        revision = Revision(book)
        for key, writers in sorted(changed.items()):
            if key.kind == PANE:
                parts = (
                    (
                        mirror.get(writer, key, self.cuts.get(writer, -1)),
                        mirror.get(writer, key, cuts[writer]) or b"",
                        numberings[writer],
                    )
                    for writer in writers
                )
                revision.revise(key.major, parts)
                self._pause()
            elif key.kind != NAMES:
                for writer in writers:
                    self._take_progress(writer, key, cuts[writer], numberings[writer])
        revision.finish()
        if task in self.assessors:
            self.assessors[task].progress = self._progress(task)

    def _take_progress(self, writer: int, key: Key, cut: int, numbering: Renumbering) -> None:
        data = self._mirror.get(writer, key, cut) or b""
        if key.kind == TALLY:
            tally = msgspec.msgpack.decode(data, type=Tally)
            series = numbering.series[np.array(list(tally.newest), np.int64)]
            newest = np.array(list(tally.newest.values()), np.int64)
            self.books[key.task].activity.saw_times(series, newest)
            progress = tally.progress
        else:
            progress = msgspec.msgpack.decode(data, type=Checkpoint).progress
        place = xxhash.xxh3_64_intdigest(msgspec.json.encode(key)) >> 1
        self.state.shelf(key.task).put(_PROGRESS, writer, place, msgspec.msgpack.encode(progress))
