"""One task's events in one ledger partition, joined by the single replica's code."""

from typing import NamedTuple

import numpy as np

from monitor.arrays import Bytes, Ints
from monitor.engine import settings as recorded
from monitor.engine.intake import CROWDED_ID, TOO_MANY_SERIES, count_outcomes, rule_of
from monitor.engine.progress import Progress
from monitor.engine.settings import Settings
from monitor.events import SourceKey
from monitor.fleet import entries
from monitor.fleet.admission import MARKS, is_refused
from monitor.fleet.change import Change, Draft
from monitor.fleet.entries import NAMES, TALLY, Key, Names
from monitor.fleet.ledger import Part, Rows
from monitor.fleet.mirror import Mirror
from monitor.join.catalog import Catalog
from monitor.join.resolve import ACCEPTED, CROWDED, NO_FRONTIER
from monitor.join.rows import GROUP_MASK, META, TIME
from monitor.join.store import JoinStore
from monitor.state.directory import State
from monitor.sums.routing import route
from monitor.times import NEVER

_REJECTS = {CROWDED_ID: CROWDED, **MARKS}


class _Taken(NamedTuple):
    source: SourceKey
    parts: list[Part]
    rows: Ints
    meta: Ints


class Joiner:
    def __init__(
        self, state: State, task: str, writer: int, mirror: Mirror, given: Settings | None = None
    ) -> None:
        shelf = state.shelf(task)
        settings = given or shelf.load(recorded.KIND, Settings)
        assert settings is not None
        shelf.save(recorded.KIND, settings)
        self.settings, self.store, self.buffered = settings, JoinStore(state, shelf), 0
        self._task = task
        # The local catalog is saved only once published, so the published one extends it.
        self._catalog = catalog = Catalog(shelf)
        self._names = mirror.load(writer, Key(task, NAMES), Names) or Names()
        for series in self._names.series:
            catalog.series_number(series)
        for pair in self._names.pairs:
            catalog.pair_number(*pair)
        self._tally = mirror.load(writer, Key(task, TALLY), Progress) or Progress()
        self.draft = Draft(task, catalog, settings)
        self._batch: list[_Taken] = []
        self._changed = False

    def take(self, message: Rows, until: dict[str, int]) -> int:
        """Buffer all but the ledger's own repeats. Returns the newest admitted time."""
        rows, meta = message.unpack(self._catalog)
        refused = is_refused(meta)
        newest = int(rows[~refused if refused.any() else slice(None), TIME].max(initial=NEVER))
        parts, repeats, first = [], [], 0
        for part in message.parts:
            name = f"{' '.join(message.source)} {part.origin.partition} {part.origin.epoch}"
            known, count = until.get(name, 0), 0
            own = rows[first : first + part.rows, META]
            if part.offsets(own[:1])[0] < known:
                repeats.append(first + np.flatnonzero(part.offsets(own) < known))
                count = len(repeats[-1])
            until[name] = max(known, part.until)
            parts.append(part._replace(rows=part.rows - count))
            first += part.rows
        if repeats:
            dropped = np.concatenate(repeats)
            rows, meta = np.delete(rows, dropped, axis=0), np.delete(meta, dropped)
        if len(rows):
            self._batch.append(_Taken(message.source, parts, rows, meta))
            self.buffered += len(rows)
        return newest

    def flush(self, frontier: int | None, *, counting: bool) -> None:
        """Without `counting` the events are only stored, since the sums have them already."""
        batch, self._batch, self.buffered = self._batch, [], 0
        if batch:
            rows = np.concatenate([taken.rows for taken in batch])
            meta = np.concatenate([taken.meta for taken in batch])
            refused = is_refused(meta)
            joined = ~refused if refused.any() else slice(None)
            rows = rows[joined]
            rows[:, META] = np.arange(len(rows)) << 32 | meta[joined]
            resolved = self.store.join(rows, rule_of(self.settings, self._catalog, frontier))
            if counting:
                routed = route(resolved.changes, self.settings.pane, self._catalog)
                self.draft.add(routed)
                self._tally.note_join(routed.conflicts, routed.shortest_delay)
                outcomes = (meta & GROUP_MASK).astype(np.uint8)
                outcomes[joined] = resolved.outcomes
                ends = np.cumsum([len(taken.rows) for taken in batch])
                for taken, own in zip(batch, np.split(outcomes, ends[:-1]), strict=True):
                    self._count(taken, own)
                self._changed = True
        self._catalog.save()

    def tidy(self, frontier: int | None) -> bool:
        horizon = self.settings.horizon
        return self.store.tidy(NO_FRONTIER if frontier is None else frontier - horizon)

    def publication(self) -> tuple[list[tuple[Key, bytes]], list[Change]]:
        """The entries that differ from the published ones, and any change to the sums."""
        values, changed, self._changed = [], self._changed, False
        names = Names(list(self._catalog.series), list(self._catalog.pairs))
        if names != self._names:
            self._names = names
            values.append((Key(self._task, NAMES), entries.encode(names)))
        if changed:
            values.append((Key(self._task, TALLY), entries.encode(self._tally)))
        return values, [self.draft.finish()] if changed else []

    def _count(self, taken: _Taken, outcomes: Bytes) -> None:
        source, progress, times = taken.source, self._tally, taken.rows[:, TIME]
        count_outcomes(progress, source.stream, outcomes)
        if outcomes.any():
            times, first = times[outcomes == ACCEPTED], 0
            for part in taken.parts:
                own = slice(first, first := first + part.rows)
                for reason, code in _REJECTS.items():
                    offsets = part.offsets(taken.rows[own, META][outcomes[own] == code])
                    progress.reject_from(source, part.origin.partition, reason, offsets)
            progress.series_overflow += int(np.count_nonzero(outcomes == MARKS[TOO_MANY_SERIES]))
        if source.stream == "labels":
            self.draft.add_labels(source.name, times)
