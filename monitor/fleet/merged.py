"""The whole fleet's sums and verdicts, kept in the state's own database as a single replica's are.

The leader merges the partitions' changes into them, and publishes all that it writes. The others
copy that from one ruling to the next, so every replica shows the sums that the leader judged.
"""

from collections.abc import Iterator
from functools import partial

import msgspec
import structlog

from monitor.config.root import Config
from monitor.engine import progress, settings
from monitor.engine.assessor import Assessor
from monitor.engine.portrait import Portraitist
from monitor.engine.progress import Progress
from monitor.engine.settings import Settings
from monitor.errors import InputError
from monitor.events import Series
from monitor.fleet import entries
from monitor.fleet.change import Change
from monitor.fleet.copying import Copier, SharedShelf
from monitor.fleet.entries import LEADER, NAMES, SEAL, Extent, Key, Names, Ruling, Value
from monitor.fleet.inbox import Inbox
from monitor.fleet.mirror import Mirror
from monitor.fleet.renumbering import Renumbering
from monitor.fleet.revision import Revision
from monitor.fleet.tallies import progress_of
from monitor.fleet.topics import Topics
from monitor.join.catalog import Catalog
from monitor.state.directory import State
from monitor.state.entries import FLEET, task_names
from monitor.sums.book import Book, Pause

log = structlog.get_logger()

_BOOKMARK = "bookmark"
_INSTALMENT_BYTES = 128 << 20
"""So much of merged changes is published without waiting for the rest."""
_RULING_BYTES = 256 << 20
"""Past this, a pane is not compacted until it next changes, since all that is written is sent."""


class _Bookmark(msgspec.Struct):
    adopted: int = -1
    extent: Extent = msgspec.field(default_factory=Extent)
    tasks: list[str] = []


class Merged:
    def __init__(
        self, config: Config, state: State, topics: Topics, mirror: Mirror, pause: Pause
    ) -> None:
        self.config, self.state = config, state
        self._topics, self._mirror, self._pause = topics, mirror, pause
        mark = state.shelf(FLEET).load(_BOOKMARK, _Bookmark) or _Bookmark()
        intact = all(state.shelf(task).read(settings.KIND) for task in mark.tasks)
        if not (intact and mirror.continues(topics.sums_id, mark.adopted)):
            # All of it came from Kafka.
            for task in task_names(state.database):
                state.shelf(task).clear()
            state.shelf(FLEET).save(_BOOKMARK, _Bookmark())
            state.commit()
            state.sweep()
            mirror.start_over(topics.sums_id)
        self._passed_over = -1
        self._load()

    def _load(self) -> None:
        self._bookmarks = self.state.shelf(FLEET)
        mark = self._bookmarks.load(_BOOKMARK, _Bookmark) or _Bookmark()
        self.adopted = mark.adopted
        """The offset of the ruling that it holds."""
        self.extent, self._recorded = mark.extent, mark.tasks
        self._revisions: dict[str, Revision] = {}
        self._spent: list[Value] = []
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
    def outdated(self) -> bool:
        """Whether there is a ruling that it has not tried to adopt."""
        return self._mirror.sealed(LEADER) > max(self.adopted, self._passed_over)

    @property
    def gathering(self) -> bool:
        """Whether it has taken changes out of an inbox since its last ruling."""
        return bool(self._spent)

    @property
    def unpublished(self) -> bool:
        """Whether it holds work that this replica did as the leader, after its last ruling."""
        return self.gathering or any(shelf.changes for shelf in self.shelves.values())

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
        """Take over the leader's latest state. False if that is not whole, as when Kafka has
        compacted some of it in favour of a ruling that has not been read yet."""
        mirror, offset = self._mirror, self._mirror.sealed(LEADER)
        if not (self.outdated and (ruling := mirror.ruling())):
            return offset == self.adopted
        self.check_ledger()
        changed = mirror.changed(LEADER, self.adopted, offset)
        for task in ruling.tasks:
            self._copy(task, [key for key in changed if key.task == task])
        if any(self.shelves[task].current_digest != own for task, own in ruling.digests.items()):
            log.warning("waiting for the next ruling, since this one is not whole", offset=offset)
            self._passed_over = offset
            self.rollback()
            return False
        for task in ruling.tasks:
            self._open(task)
            if task in self.assessors:
                self.assessors[task].progress = self._progress(task)
                self.assessors[task].restore()
        self.adopted, self.extent = offset, ruling.extent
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

    def gather(self, wanted: Extent, inbox: Inbox) -> None:
        """As the leader, take in what the inbox has of the changes that are owed."""
        if wanted.cuts != self.extent.cuts:
            self._count_progress(wanted.cuts)
        changes, reach = inbox.take_out(wanted)
        for task in {change.task for _, change in changes}:
            if task not in self._revisions:
                self._revisions[task] = Revision(self.books[task], self.settings(task).negative)
            self._revisions[task].gather(self._renumbered(task, changes), self._pause)
        owed = {
            writer: count for writer, count in wanted.owed.items() if reach.get(writer) != count
        }
        self.extent = Extent(wanted.cuts, wanted.merged | reach, owed, inbox.resume)
        for writer, end in reach.items():
            numbers = range(wanted.merged.get(writer, 0), end)
            self._spent += [Value(writer, entries.change_key(number), None) for number in numbers]

    def merge(self, *, hurry: bool) -> bool:
        """Add what is gathered to the books. False if it can wait for more."""
        size = sum(revision.size for revision in self._revisions.values())
        if self.extent.owed and size < _INSTALMENT_BYTES and not hurry:
            return False
        while self._revisions:
            self._revisions.popitem()[1].finish(self._pause)
        return True

    def publication(self, ruling: Ruling) -> list[Value]:
        """As the leader: the deletion of what it merged, all that it wrote, and the ruling."""
        for book in self.books.values():
            book.catalog.save()
        values, self._spent = self._spent, []
        for task, shelf in self.shelves.items():
            values += shelf.take_changes()
            ruling.digests[task] = shelf.current_digest
        return [*values, Value(LEADER, SEAL, entries.encode(ruling))]

    def commit(self) -> None:
        self._recorded = list(self.books)
        self._bookmarks.save(_BOOKMARK, _Bookmark(self.adopted, self.extent, self._recorded))
        self._mirror.commit()
        self.state.commit()
        self._mirror.release(self.extent.cuts | {LEADER: self.adopted})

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
        """A task that this config lacks is kept all the same, since it may be given it later."""
        shelf = self._shelf(name)
        if name not in self.books:
            recorded = self.settings(name)
            self.books[name] = Book(shelf, Catalog(shelf), recorded.pane, recorded.negative)
            self.books[name].panes.may_compact = self._has_room
        if name not in self.assessors and (task := self.config.tasks.get(name)):
            recorded, url = settings.settings_of(task, shelf), self.config.http.url
            assessor = Assessor(shelf, task, url, recorded, self.books[name], self._progress(name))
            self.assessors[name], self.portraitists[name] = assessor, Portraitist(assessor)

    def _has_room(self) -> bool:
        return sum(shelf.written for shelf in self.shelves.values()) < _RULING_BYTES

    def _progress(self, task: str) -> Progress:
        return self._shelf(task).load(progress.KIND, Progress) or Progress()

    def _copy(self, task: str, keys: list[Key]) -> None:
        shelf, value = self._shelf(task), partial(self._mirror.get, LEADER)
        if task in self.books:
            copier = Copier(shelf, self.books[task], self.settings(task).negative)
            copier.copy_in(keys, value, self._pause)
            return
        for key in keys:
            shelf.copy_in([(key, value(key))])
            self._pause()

    def _count_progress(self, cuts: dict[int, int]) -> None:
        mirror, before = self._mirror, self.extent.cuts
        changed = (
            mirror.changed(writer, before.get(writer, -1), cut) for writer, cut in cuts.items()
        )
        for task in {key.task for keys in changed for key in keys} - {SEAL.task}:
            self.shelves[task].save(progress.KIND, counted := progress_of(task, mirror, cuts))
            if task in self.assessors:
                self.assessors[task].progress = counted

    def _renumbered(
        self, task: str, changes: list[tuple[int, Change]]
    ) -> Iterator[tuple[Change, Renumbering]]:
        known: dict[bytes | None, Renumbering] = {}
        for writer, change in changes:
            if change.task == task:
                # Names only grow, so the latest will do.
                data = self._mirror.get(writer, Key(task, NAMES))
                if data not in known:
                    names = msgspec.msgpack.decode(data, type=Names) if data else Names()
                    known[data] = Renumbering(names, self.books[task].catalog)
                yield change, known[data]
