"""One ledger partition's join, and the changes to the sums that its owner publishes.

What is published counts the ledger up to its seal. Before that offset the ledger only refills the
join store. So a rebuild needs no event that has expired, and touches no pane that is final.
"""

import shutil
from collections.abc import Collection
from pathlib import Path

import msgspec
import structlog

from monitor.fleet import entries, ledger
from monitor.fleet.entries import SEAL, Key, Seal, Start
from monitor.fleet.joiner import Joiner
from monitor.fleet.ledger import Checkpoint, Report, Rows
from monitor.fleet.mirror import Mirror
from monitor.fleet.tail import Record
from monitor.sources.reader import SourceHealth
from monitor.state.database import DamageError
from monitor.state.directory import State

log = structlog.get_logger()

JOIN_ROWS = 1 << 16
_BOOKMARK = "bookmark"
_MILESTONES_PER_HORIZON = 32


class _Milestone(msgspec.Struct):
    start: Start
    newest: dict[str, int]
    """Each task's newest event before it."""


class _Bookmark(msgspec.Struct):
    """How far the local files go. It is never past the published seal."""

    ledger_id: str
    offset: int
    frontiers: dict[str, int]
    newest: dict[str, int] = {}
    milestones: list[_Milestone] = []
    until: dict[str, int] = {}
    """Per input partition and epoch, the offset before which every event is a repeat."""


class Share:
    def __init__(
        self, path: Path, number: int, partitions: int, ledger_id: str, mirror: Mirror, since: int
    ) -> None:
        """The mirror must hold all that earlier owners published. It counts as behind until it
        reads a report of the round `since`."""
        self.seal = mirror.seal(number)
        self._number, self._mirror, self._since = number, mirror, since
        self._joiners: dict[str, Joiner] = {}
        self._open(path, ledger_id)
        self._counted = self.seal.offset
        if not self.replaying:
            self._mark.frontiers = dict(self.seal.frontiers)
        self._behind = True
        self._rounds = [self.seal.round] * partitions
        self._barriers: list[dict[str, int]] = [dict(self.seal.barriers) for _ in self._rounds]
        self._faults: list[SourceHealth] = self.seal.faults
        self._checkpoints: dict[Key, Checkpoint] = {}

    @property
    def offset(self) -> int:
        return self._mark.offset

    @property
    def replaying(self) -> bool:
        return self._mark.offset < self._counted

    @property
    def round(self) -> int:
        return min(self._rounds)

    @property
    def stored(self) -> int:
        return sum(joiner.store.stored for joiner in self._joiners.values())

    @property
    def unpublished_bytes(self) -> int:
        return sum(joiner.draft.size for joiner in self._joiners.values())

    def take(self, record: Record) -> None:
        message, replaying = (
            ledger.decode(record.value, record.offset, self._number),
            self.replaying,
        )
        if isinstance(message, Rows):
            self._take_rows(message, record.offset)
        elif isinstance(message, Report):
            self._take_report(message)
        elif not replaying:
            self._take_checkpoint(message)
        if replaying and record.offset + 1 >= self._counted:
            self._flush()
            self._mark.frontiers = dict(self.seal.frontiers)
        self._mark.offset = record.offset + 1

    def publication(
        self, tasks: Collection[str], paused: str | None
    ) -> list[tuple[Key, bytes | None]]:
        """What has changed. Take no record until the mirror has it. The events of any task that is
        not among `tasks` are not kept for a rebuild."""
        self._flush()
        frontiers, final = self._mark.frontiers, {}
        for task, joiner in self._joiners.items():
            if task in frontiers:
                final[task] = frontiers[task] - joiner.settings.horizon - joiner.settings.pane
        barriers = {
            task: min(each[task] for each in self._barriers)
            for task in self._barriers[0]
            if all(task in each for each in self._barriers)
        }
        values, pieces = self._news()
        self.seal = Seal(
            offset=self.offset,
            start=self._start(tasks, final),
            frontiers=dict(frontiers),
            round=self.round,
            barriers=barriers,
            changes=self.seal.changes + len(pieces),
            behind=self._behind,
            faults=self._faults,
            paused=paused,
        )
        return [*pieces, *values, (SEAL, entries.encode(self.seal))]

    def notice(self, paused: str | None) -> list[tuple[Key, bytes | None]]:
        """All that can be published while replaying: the last seal again, with any pause."""
        self.seal = msgspec.structs.replace(self.seal, behind=True, paused=paused)
        return [(SEAL, entries.encode(self.seal))]

    def commit(self) -> None:
        """Call it while replaying, or once a publication is settled."""
        self._flush()
        self._bookmarks.save(_BOOKMARK, self._mark)
        self.state.commit()

    def tidy(self) -> bool:
        frontiers = self._mark.frontiers
        return any(joiner.tidy(frontiers.get(task)) for task, joiner in self._joiners.items())

    def close(self) -> None:
        self.state.close()

    def _open(self, path: Path, ledger_id: str) -> None:
        """Local files only save time, so any that do not fit are replaced from the ledger."""
        start = self.seal.start
        try:
            if self._resume(path, ledger_id):
                return
        except DamageError as error:
            log.warning("rebuilding damaged files", partition=self._number, cause=error.what)
        shutil.rmtree(path, ignore_errors=True)
        self.state, self._joiners = State(path), {}
        self._bookmarks = self.state.shelf("(share)")
        self._mark = _Bookmark(ledger_id, start.offset, dict(start.frontiers))

    def _resume(self, path: Path, ledger_id: str) -> bool:
        self.state, fits = State(path), False
        try:
            self._bookmarks = self.state.shelf("(share)")
            mark, seal = self._bookmarks.load(_BOOKMARK, _Bookmark), self.seal
            if (
                mark
                and mark.ledger_id == ledger_id
                and seal.start.offset <= mark.offset <= seal.offset
            ):
                self._mark = mark
                for task in mark.newest:
                    self._joiners[task] = Joiner(self.state, task, self._number, self._mirror)
                self.state.sweep()
                fits = True
        finally:
            if not fits:
                self.state.close()
        return fits

    def _take_rows(self, message: Rows, offset: int) -> None:
        task, mark = message.source.task, self._mark
        if task not in self._joiners:
            self._joiners[task] = Joiner(
                self.state, task, self._number, self._mirror, message.settings
            )
        joiner = self._joiners[task]
        passed = mark.milestones[-1].newest if mark.milestones else {}
        step = joiner.settings.horizon // _MILESTONES_PER_HORIZON
        if task in mark.newest and (task not in passed or mark.newest[task] > passed[task] + step):
            start = Start(offset, dict(mark.frontiers))
            mark.milestones.append(_Milestone(start, dict(mark.newest)))
        newest = joiner.take(message, mark.until)
        mark.newest[task] = max(newest, mark.newest.get(task, newest))
        if joiner.buffered >= JOIN_ROWS:
            joiner.flush(mark.frontiers.get(task), counting=not self.replaying)

    def _take_report(self, report: Report) -> None:
        frontiers = self._mark.frontiers
        for task, frontier in report.frontiers.items():
            if task not in frontiers or frontier > frontiers[task]:
                self._flush()
                frontiers[task] = frontier
        if self.replaying:
            return
        self._behind &= report.round < self._since
        for ticket in report.tickets:
            self._rounds[ticket], barriers = report.round, self._barriers[ticket]
            for task, time in report.barriers.items():
                barriers[task] = max(time, barriers.get(task, time))
        if self._number in report.tickets:
            self._faults = report.faults

    def _take_checkpoint(self, checkpoint: Checkpoint) -> None:
        key = entries.input_key(checkpoint.source, checkpoint.partition)
        known = self._checkpoints.get(key) or self._mirror.load(self._number, key, Checkpoint)
        if not known or checkpoint.rank >= known.rank:
            self._checkpoints[key] = checkpoint

    def _flush(self) -> None:
        for task, joiner in self._joiners.items():
            joiner.flush(self._mark.frontiers.get(task), counting=not self.replaying)

    def _start(self, tasks: Collection[str], final: dict[str, int]) -> Start:
        start, milestones = self.seal.start, self._mark.milestones
        while milestones and all(
            task in final and newest < final[task]
            for task, newest in milestones[0].newest.items()
            if task in tasks
        ):
            if not any(task in tasks for task in self._mark.newest):
                break
            start = max(start, milestones.pop(0).start, key=lambda each: each.offset)
        return start

    def _news(self) -> tuple[list[tuple[Key, bytes]], list[tuple[Key, bytes]]]:
        """The values that have changed, and the pieces of the changes to the sums."""
        checkpoints, self._checkpoints, changes = self._checkpoints, {}, []
        values = [(key, entries.encode(one)) for key, one in checkpoints.items()]
        for joiner in self._joiners.values():
            own_values, own_changes = joiner.publication()
            values += own_values
            changes += own_changes
        pieces = enumerate(entries.pieces(entries.encode(changes)), self.seal.changes)
        return values, [(entries.change_key(number), one) for number, one in pieces if changes]
