"""The locked state directory, and the one place that decides the order of a commit."""

import secrets
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from monitor.errors import CalmonError
from monitor.state import layout
from monitor.state.database import DATABASE, open_database, reading, storage_faults
from monitor.state.entries import Shelf, check_complete, task_names

RUNS = layout.RUNS
"""Also the kind of the entry that lists a task's run files."""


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


def used_bytes(path: Path) -> int:
    used = 0
    for file in (*path.glob(f"{DATABASE}*"), *path.glob(f"{RUNS}/*")):
        # A daemon in another process may have merged it away.
        with suppress(FileNotFoundError):
            used += file.stat().st_blocks * 512
    return used


class State:
    """With `durable` off nothing is synced, which suits a state that is thrown away on a crash."""

    def __init__(self, path: Path, *, durable: bool = True) -> None:
        self.path = path
        self.durable = durable
        self._new_runs: list[Path] = []
        self._replaced_runs: list[Path] = []
        with storage_faults(path), ExitStack() as stack:
            layout.lock(path, stack)
            if not layout.holds_state(path):
                with layout.drafting(path):
                    pass
            # A connection that may write would, on closing, delete a damaged log.
            marked = layout.marked_commit(path)
            with reading(path) as database:
                layout.check_current(database, marked)
                check_complete(database)
            (path / RUNS).mkdir(exist_ok=True)
            self.database = open_database(path, writable=True)
            stack.callback(self.database.close)
            self._use_log()
            self.database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}")
            self.database.execute("PRAGMA secure_delete = OFF")
            self.database.execute(f"PRAGMA journal_size_limit = {32 << 20}")
            self._mark = layout.open_mark(path, stack)
            # Before any write, since these files may be what has filled the disk.
            self.sweep()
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
        3. Mark its number outside SQLite. After a crash here the mark is behind, which is allowed.
        4. Delete the runs that were merged away. After a crash here, nothing names them either.
        """
        if self.durable and self._new_runs:
            for path in (*self._new_runs, self.path / RUNS):
                layout.sync(path)
        if self.database.in_transaction:
            self.database.commit()
            layout.mark_commit(self._mark, self.database.seal.commit)
        for path in self._replaced_runs:
            path.unlink()
        self._new_runs, self._replaced_runs = [], []

    def rollback(self) -> None:
        """Drop the entries written since the last commit, and then every shelf in use."""
        self.database.rollback()
        self.database.seal = self.database.read_seal()

    def sweep(self) -> None:
        """Delete the files that no commit names, unless one that is named has gone missing."""
        shelves = map(self.shelf, task_names(self.database))
        named = {self.run_path(run.name) for shelf in shelves for run in run_files(shelf)}
        found, log = set((self.path / RUNS).glob("*.run")), self.path / f"{DATABASE}-wal"
        if found > named:
            if self.durable and log.exists():
                # A killed process may have written, but not synced, the commit that let them go.
                layout.sync(log)
            for path in found - named:
                path.unlink()

    def disk(self) -> Disk:
        usage = shutil.disk_usage(self.path)
        return Disk(used_bytes(self.path), usage.free, usage.total)

    def close(self) -> None:
        """Whatever was not committed is dropped."""
        self._resources.close()

    def _use_log(self) -> None:
        """The switch changes a few bytes of one sector. A journal for that, left by a crash, would
        shut out every read-only connection, since those cannot roll it back."""
        for pragma in ("journal_mode", "journal_mode = OFF", "journal_mode = WAL"):
            # A failure shows only once the answer has been read to its end.
            if self.database.execute(f"PRAGMA {pragma}").fetchall() == [("wal",)]:
                return
        raise CalmonError(f"the file system of {self.path} cannot hold SQLite's write-ahead log")
