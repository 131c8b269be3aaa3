"""One task's stored events: joins each batch against them, and keeps them tidy."""

import math
import shutil

import numpy as np

from monitor.arrays import Bytes, Ints
from monitor.join import merge, rows
from monitor.join.recent import Recent
from monitor.join.resolve import NO_FRONTIER, Resolved, Rule, resolve
from monitor.join.run import EVENT_BYTES, Lookup, Run, RunWriter
from monitor.state.directory import RUNS, State, run_files
from monitor.state.entries import Shelf


class JoinStore:
    def __init__(self, state: State, shelf: Shelf) -> None:
        self._state = state
        self._shelf = shelf
        self._runs = [Run(state.run_path(file.name), file) for file in run_files(shelf)]
        self._merges: list[merge.Merge] = []
        self._recent: Recent | None = None

    def hold_recent(self, events: int) -> None:
        """Keep about so many of the newest events in memory, and in no commit."""
        self._recent = Recent(events)

    @property
    def stored(self) -> int:
        return sum(run.file.rows for run in self._runs) + len(self._recent or ())

    def join(self, batch: Ints, rule: Rule) -> Resolved:
        ordered, starts = rows.by_id(batch)
        lookup = Lookup(ordered, starts)
        for run in self._runs:
            run.find(lookup)
        if self._recent:
            self._recent.find(lookup)
        resolved = resolve(ordered, starts, lookup.found, rule)
        self._keep(ordered, resolved.keep, rule.frontier - rule.horizon)
        return resolved

    def save_recent(self, room: float = math.inf) -> None:
        """Move events from memory to runs, to make room for so many, or else all of them."""
        while self._recent and self._recent.room < room:
            oldest = self._recent.pop_oldest()
            self._write(oldest, np.ones(len(oldest), np.uint8))

    def tidy(self, cutoff: int) -> bool:
        """Do one slice of upkeep, dropping events before the cutoff. False if there was none."""
        merging = [run for active in self._merges for run in active.inputs]
        idle = [run for run in self._runs if run not in merging]
        if expired := [run for run in idle if run.file.newest < cutoff]:
            self._swap(expired, None)
            return True
        # Runs that come out of memory each cover a short stretch, and soon expire whole.
        inputs = merge.due(idle, self.stored, cutoff if self._recent is None else NO_FRONTIER)
        size = sum(run.file.rows for run in inputs)
        # A small merge may overtake a large one, so that new runs never pile up behind it.
        overtakes = not self._merges or size * 2 < self._merges[-1].rows
        if inputs and overtakes and self._room_for(size):
            self._merges.append(merge.Merge(inputs, self._state))
        if not self._merges:
            return False
        if self._merges[-1].step(cutoff):
            finished = self._merges.pop()
            self._swap(finished.inputs, finished.writer.finish())
        return True

    def _keep(self, events: Ints, keep: Bytes, cutoff: int) -> None:
        if self._recent is not None:
            self._recent.forget(cutoff)
            self.save_recent(len(events))
            if self._recent.room >= len(events):
                self._recent.add(events, keep)
                return
        self._write(events, keep)

    def _write(self, events: Ints, keep: Bytes) -> None:
        if kept := int(np.count_nonzero(keep)):
            buckets = rows.buckets_for(kept)
            writer = RunWriter(self._state.fresh_run_path(), buckets)
            writer.write(*rows.into_buckets(events, keep, buckets, 0, buckets))
            self._swap([], writer.finish())

    def _room_for(self, size: int) -> bool:
        promised = size + sum(active.rows for active in self._merges)
        return shutil.disk_usage(self._state.path).free > 2 * promised * EVENT_BYTES

    def _swap(self, replaced: list[Run], new: Run | None) -> None:
        added = [new] if new else []
        self._runs = [run for run in self._runs if run not in replaced] + added
        self._state.swap_runs([run.path for run in added], [run.path for run in replaced])
        self._shelf.save(RUNS, [run.file for run in self._runs])
