"""Verify, back up, restore and reset a state. None of these deletes or overwrites anything."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from monitor import times
from monitor.engine import alert_log
from monitor.errors import CalmonError, InputError
from monitor.state import layout
from monitor.state.database import DATABASE, DamageError, Database, reading, storage_faults
from monitor.state.directory import RUNS, run_files
from monitor.state.entries import Shelf, check_complete

_ATTEMPTS = 20


class Contents(NamedTuple):
    commit: int
    tasks: list[str]
    entries: int
    events: int


@dataclass(frozen=True, slots=True)
class _Commit:
    """One commit's entries and runs, which stay readable whatever a daemon does next."""

    path: Path
    database: Database
    tasks: list[str]
    runs: Mapping[str, BinaryIO]


def verify(path: Path) -> Contents:
    """Read every entry and stored event. Raises `DamageError`, naming each task that is damaged."""
    from monitor.join.run import Run

    entries = 0
    faults: list[str] = []
    with _held(path) as held:
        runs = []
        for task in held.tasks:
            with _noting(faults, task), storage_faults(path):
                shelf = Shelf(held.database, task)
                check_complete(held.database, [task])
                entries += sum(1 for kind in shelf.kinds() for _ in shelf.scan(kind))
                runs += [(task, file) for file in run_files(shelf)]
        if not faults and held.database.execute("PRAGMA integrity_check").fetchone() != ("ok",):
            faults.append(f"{path / DATABASE} fails SQLite's integrity check")
        commit = held.database.read_seal().commit
        # An open transaction keeps a daemon's log from being reused.
        held.database.rollback()
        for task, file in runs:
            with _noting(faults, task):
                Run(path / RUNS / file.name, file, held.runs.get(file.name)).verify()
    if faults:
        raise DamageError("; ".join(faults))
    return Contents(commit, held.tasks, entries, sum(file.rows for _, file in runs))


def backup(path: Path, target: Path) -> Contents:
    """Copy the latest commit into a new or empty directory, and verify the copy."""
    with _held(path) as held:
        with storage_faults(target):
            if target.exists() and not (target.is_dir() and _is_empty(target)):
                raise InputError(f"{target} already exists: give a new or empty directory")
            if target.resolve().is_relative_to((path / RUNS).resolve()):
                raise InputError(f"{target} lies among the state's own files: give another place")
        try:
            with storage_faults(target), layout.drafting(target) as database:
                _copy(held, database, target)
        except BaseException:
            _remove_backup(target)
            raise
    try:
        return verify(target)
    except DamageError as error:
        _remove_backup(target)
        raise DamageError(error.what.replace(str(target), str(path))) from None


def restore(path: Path, source: Path) -> tuple[Contents, Path | None]:
    """Put a backup in the state's place. Also returns where the state that was there is kept."""
    if source.resolve() == path.resolve():
        raise InputError(f"{source} is the state itself: give a backup")
    with storage_faults(path), ExitStack() as stack:
        layout.lock(path, stack)
        with layout.building(path) as new:
            try:
                contents = backup(source, new)
            except DamageError as error:
                raise InputError(
                    f"the backup is damaged, so nothing was restored: {error.what}"
                ) from None
        return contents, layout.replace(path)


def reset(path: Path, tasks: Sequence[str] | None) -> Path | None:
    """Start these tasks afresh, or all of them. Returns where the old state is kept."""
    with storage_faults(path), ExitStack() as stack:
        with suppress(DamageError):
            _check_exists(path)
        layout.lock(path, stack)
        with layout.building(path) as new, layout.drafting(new) as database:
            if tasks is not None:
                _copy_others(path, tasks, database, new)
            _end_alerts(path, tasks, database)
        return layout.replace(path)


def _copy_others(path: Path, dropped: Sequence[str], database: Database, target: Path) -> None:
    try:
        with _held(path, without=dropped) as held:
            known = sorted(held.database.read_seal().digests)
            for task in dropped:
                if task not in known:
                    names = ", ".join(known) or "none"
                    raise InputError(f"the state has no task {task!r}. Its tasks are: {names}")
            _copy(held, database, target, link=True)
    except DamageError as error:
        raise CalmonError(
            f"nothing was reset, since more of the state is damaged: {error.what}. Name every "
            "damaged task, or set the whole state aside with `calmon state reset --all`"
        ) from None


def _end_alerts(path: Path, tasks: Sequence[str] | None, database: Database) -> None:
    """Keep the firing alerts as ended ones, so that the next start tells Alertmanager."""
    with suppress(CalmonError), reading(path) as old:
        for task in tasks or old.read_seal().digests:
            for alert in alert_log.read(Shelf(old, task)):
                if alert.ended is None:
                    ended = alert.resolved(times.now(), "task reset")
                    alert_log.record(Shelf(database, task), ended)


def _copy(held: _Commit, database: Database, target: Path, *, link: bool = False) -> None:
    check_complete(held.database, held.tasks)
    database.seal.commit = held.database.read_seal().commit - 1
    names = []
    for task in held.tasks:
        shelf, copy = Shelf(held.database, task), Shelf(database, task)
        for kind in shelf.kinds():
            for entry in shelf.scan(kind):
                copy.put(kind, *entry)
        names += [file.name for file in run_files(shelf)]
    held.database.rollback()
    for name in names:
        if name not in held.runs:
            raise DamageError(f"{held.path / RUNS / name} is missing")
        if link:
            os.link(held.path / RUNS / name, target / RUNS / name)
        else:
            with (target / RUNS / name).open("xb") as file:
                shutil.copyfileobj(held.runs[name], file, 1 << 20)


@contextmanager
def _held(path: Path, without: Sequence[str] = ()) -> Iterator[_Commit]:
    """A merge may delete a run between reading the list and opening it, so that is tried again."""
    with storage_faults(path):
        _check_exists(path)
    missed: set[str] = set()
    for _ in range(_ATTEMPTS):
        with storage_faults(path), ExitStack() as stack:
            marked = layout.marked_commit(path)
            database = stack.enter_context(reading(path))
            layout.check_current(database, marked)
            tasks = sorted(set(database.read_seal().digests) - set(without))
            runs, missing = {}, set()
            for name in _run_names(path, database, tasks):
                try:
                    runs[name] = stack.enter_context((path / RUNS / name).open("rb"))
                except FileNotFoundError:
                    missing.add(name)
            # One that a later commit still names was not merged away.
            if missing <= missed:
                yield _Commit(path, database, tasks, runs)
                return
            missed = missing
    raise CalmonError(f"the files in {path} changed too fast to be read: try again")


def _run_names(path: Path, database: Database, tasks: list[str]) -> list[str]:
    """A damaged list is passed over here, and reported by whatever reads the task's entries."""
    names = []
    for task in tasks:
        with suppress(DamageError), storage_faults(path):
            names += [file.name for file in run_files(Shelf(database, task))]
    return names


@contextmanager
def _noting(faults: list[str], task: str) -> Iterator[None]:
    try:
        yield
    except DamageError as error:
        faults.append(error.what if f"task {task}" in error.what else f"{error.what} (task {task})")


def _check_exists(path: Path) -> None:
    if not layout.holds_state(path):
        raise InputError(f"there is no state in {path}")


def _is_empty(folder: Path) -> bool:
    return all(part.name == "lost+found" for part in folder.iterdir())


def _remove_backup(target: Path) -> None:
    shutil.rmtree(target / RUNS, ignore_errors=True)
    for file in target.glob("*.sqlite*"):
        file.unlink()
