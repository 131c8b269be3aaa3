"""The files of a state directory, and how a whole state is made or replaced in one step."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import xxhash

from monitor.errors import CalmonError
from monitor.state.database import DATABASE, DamageError, Database, create_database

RUNS = "runs"
MARK = "last-commit"
SET_ASIDE = "set-aside"
_PARTS = (DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm", f"{DATABASE}-journal", MARK, RUNS)
_DRAFT = "draft.sqlite"
_BUILDING, _BUILT, _INSTALLING = "new.building", "new.built", "new.installing"
_OLD = "old"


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
        raise CalmonError(f"another calmon is using the state in {path}: stop it first") from None
    _finish_replacing(path)


def holds_state(path: Path) -> bool:
    """Raises if a state was here and its database is gone."""
    if (path / DATABASE).exists():
        return True
    if marked_commit(path) or (path / f"{DATABASE}-wal").exists() or any(path.glob(f"{RUNS}/*")):
        raise DamageError(f"{path / DATABASE} is missing")
    return False


def open_mark(path: Path, stack: ExitStack) -> int:
    descriptor = os.open(path / MARK, os.O_WRONLY | os.O_CREAT, 0o666)
    stack.callback(os.close, descriptor)
    return descriptor


def mark_commit(descriptor: int, commit: int) -> None:
    """SQLite passes over a damaged log in silence, and only this number then shows the loss.

    It is never synced, since a mark that is old or unreadable merely vouches for less.
    """
    number = commit.to_bytes(8, "little")
    os.pwrite(descriptor, number + xxhash.xxh3_64_digest(number), 0)


def marked_commit(path: Path) -> int:
    """A commit that the database has surely reached. Read it before the database."""
    data = (path / MARK).read_bytes() if (path / MARK).exists() else b""
    return int.from_bytes(data[:8], "little") if data[8:] == xxhash.xxh3_64_digest(data[:8]) else 0


def check_current(database: Database, marked: int) -> None:
    if (commit := database.read_seal().commit) < marked:
        raise DamageError(
            f"commit {marked:,} was made, but {DATABASE} and its log end at {commit:,}"
        )


@contextmanager
def drafting(path: Path) -> Iterator[Database]:
    """A new database, which gets its real name only once it and the runs beside it are durable."""
    (path / RUNS).mkdir(parents=True, exist_ok=True)
    for leftover in path.glob(f"{_DRAFT}*"):
        leftover.unlink()
    with closing(create_database(path / _DRAFT)) as database:
        yield database
        database.commit()
    for part in (*(path / RUNS).iterdir(), path / RUNS, path / _DRAFT):
        sync(part)
    _rename(path / _DRAFT, path / DATABASE)
    sync(path.resolve().parent)


@contextmanager
def building(path: Path) -> Iterator[Path]:
    """A folder in which to make the state that `replace` installs. Hold the lock."""
    shutil.rmtree(path / _BUILDING, ignore_errors=True)
    try:
        yield path / _BUILDING
    except BaseException:
        shutil.rmtree(path / _BUILDING, ignore_errors=True)
        raise


def replace(path: Path) -> Path | None:
    """Install the state that was built. Returns where the old one now is, if there was one."""
    _rename(path / _BUILDING, path / _BUILT)
    return _finish_replacing(path)


def _finish_replacing(path: Path) -> Path | None:
    """The new state's folder is named for the step that is due, so any crash can be resumed."""
    if (path / _BUILT).exists():
        (path / _BUILT / _OLD).mkdir(exist_ok=True)
        _move_parts(path, path / _BUILT / _OLD)
        _rename(path / _BUILT, path / _INSTALLING)
    if not (path / _INSTALLING).exists():
        return None
    _move_parts(path / _INSTALLING, path)
    old, kept = path / _INSTALLING / _OLD, None
    if any(part.is_file() for part in old.rglob("*")):
        kept = path / SET_ASIDE / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}"
        kept.parent.mkdir(exist_ok=True)
        sync(path)
        _rename(old, kept)
    shutil.rmtree(path / _INSTALLING)
    sync(path)
    return kept


def _move_parts(source: Path, target: Path) -> None:
    for name in _PARTS:
        if (source / name).exists():
            _rename(source / name, target / name)


def _rename(source: Path, target: Path) -> None:
    source.rename(target)
    sync(target.parent)
    sync(source.parent)
