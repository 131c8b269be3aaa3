"""Everything but the join's files: checksummed entries in one SQLite table."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
import xxhash

from monitor.errors import CalmonError, InputError

FORMAT = 1
DATABASE = "state.sqlite"
_APPLICATION = int.from_bytes(b"calm", "big")
_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE entries (
    task TEXT NOT NULL, kind TEXT NOT NULL, major INTEGER NOT NULL, minor INTEGER NOT NULL,
    checksum BLOB NOT NULL, data BLOB NOT NULL, PRIMARY KEY (task, kind, major, minor)
);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_LEAST, _MOST = -(1 << 63), (1 << 63) - 1

Document = TypeVar("Document")


class DamageError(CalmonError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"the state is damaged: {what}. Nothing was wiped. Restore a backup with "
            "`calmon state restore`, or start a task afresh with `calmon state reset`"
        )


class Entry(NamedTuple):
    major: int
    minor: int
    data: bytes


def create_database(path: Path) -> None:
    database = sqlite3.connect(path)
    database.executescript(_SCHEMA)
    database.close()


def open_database(directory: Path, *, writable: bool = False) -> sqlite3.Connection:
    path = directory / DATABASE
    if not path.exists():
        raise InputError(f"there is no state in {directory}")
    with storage_faults(directory):
        mode = "rw" if writable else "ro"
        database = sqlite3.connect(
            f"{path.resolve().as_uri()}?mode={mode}", uri=True, check_same_thread=False
        )
        (application,) = database.execute("PRAGMA application_id").fetchone()
        (version,) = database.execute("PRAGMA user_version").fetchone()
    if application != _APPLICATION:
        raise DamageError(f"{path} is not calmon's database")
    if version != FORMAT:
        raise InputError(
            f"{directory} holds state format {version}, and this calmon reads format {FORMAT}. "
            "Run the release that wrote it, or a later one"
        )
    return database


@contextmanager
def storage_faults(directory: Path) -> Iterator[None]:
    """Report what the disk or SQLite refuses in one line."""
    try:
        yield
    except (OSError, sqlite3.DatabaseError) as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
            raise DamageError(f"{directory / DATABASE}: {error}") from None
        raise CalmonError(
            f"cannot use the state in {directory}: {error}. All that was committed is safe"
        ) from None


def task_names(database: sqlite3.Connection) -> list[str]:
    return [name for (name,) in database.execute("SELECT DISTINCT task FROM entries")]


class Shelf:
    """One task's entries, each found by a kind and two numbers."""

    def __init__(self, database: sqlite3.Connection, task: str) -> None:
        self.task = task
        self._database = database
        self._saved: dict[str, int] = {}

    def put(self, kind: str, major: int, minor: int, data: bytes) -> None:
        self._database.execute(
            "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?)",
            (self.task, kind, major, minor, self._checksum(kind, major, minor, data), data),
        )

    def scan(
        self,
        kind: str,
        first: int = _LEAST,
        last: int = _MOST,
        minors: tuple[int, int] = (_LEAST, _MOST),
    ) -> Iterator[Entry]:
        """Entries in order. Bounds are inclusive."""
        for major, minor, checksum, data in self._database.execute(
            "SELECT major, minor, checksum, data FROM entries WHERE task = ? AND kind = ? "
            "AND major BETWEEN ? AND ? AND minor BETWEEN ? AND ? ORDER BY major, minor",
            (self.task, kind, first, last, *minors),
        ):
            if not isinstance(data, bytes) or checksum != self._checksum(kind, major, minor, data):
                raise DamageError(f"a `{kind}` entry of the task {self.task} fails its checksum")
            yield Entry(major, minor, data)

    def sizes(self, kind: str) -> list[tuple[int, int, int]]:
        """The two numbers and the length of each entry, without reading any."""
        return self._database.execute(
            "SELECT major, minor, length(data) FROM entries WHERE task = ? AND kind = ? "
            "ORDER BY major, minor",
            (self.task, kind),
        ).fetchall()

    def kinds(self) -> list[str]:
        query = "SELECT DISTINCT kind FROM entries WHERE task = ?"
        return [kind for (kind,) in self._database.execute(query, (self.task,))]

    def delete(
        self, kind: str, first: int = _LEAST, last: int = _MOST, least_minor: int = _LEAST
    ) -> None:
        self._database.execute(
            "DELETE FROM entries WHERE task = ? AND kind = ? AND major BETWEEN ? AND ? "
            "AND minor >= ?",
            (self.task, kind, first, last, least_minor),
        )

    def clear(self) -> None:
        self._database.execute("DELETE FROM entries WHERE task = ?", (self.task,))
        self._saved.clear()

    def read(self, kind: str) -> bytes | None:
        """The single entry of a kind."""
        return next((entry.data for entry in self.scan(kind, 0, 0)), None)

    def write(self, kind: str, data: bytes) -> None:
        """Set the single entry of a kind. Writing what it already holds costs no I/O."""
        digest = xxhash.xxh3_128_intdigest(data)
        if self._saved.get(kind) != digest:
            self.put(kind, 0, 0, data)
            self._saved[kind] = digest

    def load(self, kind: str, shape: type[Document]) -> Document | None:
        data = self.read(kind)
        return None if data is None else msgspec.json.decode(data, type=shape)

    def save(self, kind: str, document: object) -> None:
        self.write(kind, msgspec.json.encode(document))

    def _checksum(self, kind: str, major: int, minor: int, data: bytes) -> bytes:
        key = xxhash.xxh3_64_intdigest(f"{self.task} {kind} {major} {minor}".encode())
        return xxhash.xxh3_64_digest(data, seed=key)
