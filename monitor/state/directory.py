"""The locked state directory, and the one place that decides the order of a commit."""

import fcntl
import os
import secrets
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import msgspec

from monitor.errors import CalmonError
from monitor.state.entries import (
    DATABASE,
    DamageError,
    Shelf,
    create_database,
    open_database,
    storage_faults,
    task_names,
)

RUNS = "runs"
"""The folder of the join's files, and the kind of the entry that lists a task's."""


class RunFile(msgspec.Struct, frozen=True):
    name: str
    rows: int
    buckets: int
    oldest: int
    quartile: int
    """About a quarter of the events are older."""
    newest: int


class Disk(NamedTuple):
    used: int
    """By this state."""
    free: int
    size: int


def run_files(shelf: Shelf) -> list[RunFile]:
    return shelf.load(RUNS, list[RunFile]) or []


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def lock(path: Path, stack: ExitStack) -> None:
    """Hold the directory until the stack closes, or the process ends in any way."""
    path.mkdir(parents=True, exist_ok=True)
    file = stack.enter_context((path / "lock").open("a"))
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise CalmonError(f"another calmon is using the state in {path}") from None


class State:
    """With `durable` off nothing is synced, which suits a state that is thrown away on a crash."""

    def __init__(self, path: Path, *, durable: bool = True) -> None:
        self.path = path
        self.durable = durable
        self._new_runs: list[Path] = []
        self._replaced_runs: list[Path] = []
        with storage_faults(path), ExitStack() as stack:
            lock(path, stack)
            if not (path / DATABASE).exists():
                self._create()
            self.database = open_database(path, writable=True)
            stack.callback(self.database.close)
            self.database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}")
            self.database.execute("PRAGMA secure_delete = OFF")
            self.database.execute(f"PRAGMA journal_size_limit = {32 << 20}")
            self._resources = stack.pop_all()

    def shelf(self, task: str) -> Shelf:
        return Shelf(self.database, task)

    def run_path(self, name: str) -> Path:
        return self.path / RUNS / name

    def fresh_run_path(self) -> Path:
        return self.run_path(f"{secrets.token_hex(8)}.run")

    def swap_runs(self, new: list[Path], replaced: list[Path]) -> None:
        """Note files for the next commit, which also stores the list that names the new ones."""
        self._new_runs += new
        self._replaced_runs += replaced

    def commit(self) -> None:
        """Make all that was written since the last commit durable, or none of it.

        1. Sync the new run files and their folder. After a crash here, nothing names them, and
           their events are read again from the old offsets.
        2. Commit the SQLite transaction: list of runs, sums, counts, offsets and alert state.
        3. Delete the runs that were merged away. After a crash here, nothing names them either.
        """
        if self.durable and self._new_runs:
            for path in (*self._new_runs, self.path / RUNS):
                sync(path)
        self.database.commit()
        for path in self._replaced_runs:
            path.unlink()
        self._new_runs, self._replaced_runs = [], []

    def sweep(self) -> None:
        """Delete the files that a crash left unnamed. Call it once every named one has opened."""
        shelves = map(self.shelf, task_names(self.database))
        named = {run.name for shelf in shelves for run in run_files(shelf)}
        for path in (self.path / RUNS).glob("*.run"):
            if path.name not in named:
                path.unlink()

    def disk(self) -> Disk:
        files = (*self.path.glob(f"{DATABASE}*"), *(self.path / RUNS).iterdir())
        usage = shutil.disk_usage(self.path)
        return Disk(sum(file.stat().st_blocks * 512 for file in files), usage.free, usage.total)

    def close(self) -> None:
        """Whatever was not committed is dropped."""
        self._resources.close()

    def _create(self) -> None:
        runs = self.path / RUNS
        if runs.is_dir() and any(runs.iterdir()):
            raise DamageError(f"{self.path} has run files but no {DATABASE}")
        runs.mkdir(exist_ok=True)
        # Under its real name the database is always whole, so an empty one means damage.
        draft = self.path / "draft.sqlite"
        for leftover in self.path.glob("draft.sqlite*"):
            leftover.unlink()
        create_database(draft)
        sync(draft)
        draft.rename(self.path / DATABASE)
        sync(self.path)
        sync(self.path.resolve().parent)
