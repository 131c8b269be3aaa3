"""The SQLite file: its format, and the seal that shows whether every entry is still there."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec
import xxhash

from monitor.errors import CalmonError, InputError

FORMAT = 1
DATABASE = "state.sqlite"
_APPLICATION = int.from_bytes(b"calm", "big")
_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA synchronous = OFF;
CREATE TABLE entries (
    task TEXT NOT NULL, kind TEXT NOT NULL, major INTEGER NOT NULL, minor INTEGER NOT NULL,
    checksum BLOB NOT NULL, data BLOB NOT NULL, PRIMARY KEY (task, kind, major, minor)
);
CREATE TABLE seal (checksum BLOB NOT NULL, data BLOB NOT NULL);
INSERT INTO seal VALUES (x'', x'');
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
"""


class DamageError(CalmonError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"the state is damaged: {what}. Nothing was wiped. Restore a backup with "
            "`calmon state restore`, or start a task afresh with `calmon state reset`"
        )
        self.what = what


class Seal(msgspec.Struct):
    commit: int = 0
    digests: dict[str, int] = {}
    """Per task, the XOR of its entries' fingerprints, which follows a change at no more cost
    than the change itself."""


class Database(sqlite3.Connection):
    seal: Seal
    """Of the transaction under way. Only a connection that writes has one."""

    def read_seal(self) -> Seal:
        checksum, data = self.execute("SELECT checksum, data FROM seal").fetchone() or (0, 0)
        if not isinstance(data, bytes) or checksum != xxhash.xxh3_64_digest(data):
            raise DamageError(f"the seal in {DATABASE} fails its checksum")
        return msgspec.json.decode(data, type=Seal)

    def toggle(self, task: str, kind: str, major: int, minor: int, checksum: bytes) -> None:
        """Account for an entry that is being added or removed."""
        digests = self.seal.digests
        digests[task] = digests.get(task, 0) ^ fingerprint(kind, major, minor, checksum)

    def commit(self) -> None:
        if self.in_transaction:
            self.seal.commit += 1
            self.write_seal()
            super().commit()

    def write_seal(self) -> None:
        self.seal.digests = {task: digest for task, digest in self.seal.digests.items() if digest}
        data = msgspec.json.encode(self.seal)
        self.execute("UPDATE seal SET checksum = ?, data = ?", (xxhash.xxh3_64_digest(data), data))


def fingerprint(kind: Any, major: Any, minor: Any, checksum: Any) -> int:
    """A damaged row may hold values of any type."""
    if not isinstance(checksum, bytes):
        return 1
    return xxhash.xxh3_64_intdigest(f"{kind} {major} {minor} ".encode() + checksum)


def create_database(path: Path) -> Database:
    """An empty one, whose first commit is still to be made. Nothing is synced."""
    database = sqlite3.connect(path, factory=Database)
    database.executescript(_SCHEMA)
    database.seal = Seal()
    database.write_seal()
    return database


def open_database(directory: Path, *, writable: bool = False) -> Database:
    path = directory / DATABASE
    with storage_faults(directory):
        if not path.exists():
            raise InputError(f"there is no state in {directory}")
        if path.stat().st_size == 0:
            # SQLite would take it for a new database, and delete the log beside it.
            raise DamageError(f"{path} is empty")
        mode = "mode=rw" if writable else "mode=ro"
        if not (writable or os.access(directory, os.W_OK) or Path(f"{path}-wal").exists()):
            # Even a reader needs a log, unless it is told that nobody writes.
            mode += "&immutable=1"
        uri = f"{path.resolve().as_uri()}?{mode}"
        database = sqlite3.connect(uri, uri=True, check_same_thread=False, factory=Database)
        try:
            _check_format(database, directory)
            if writable:
                database.seal = database.read_seal()
        except BaseException:
            database.close()
            raise
    return database


@contextmanager
def reading(directory: Path) -> Iterator[Database]:
    """The database as of one commit. This takes no lock, so a daemon may be running."""
    with storage_faults(directory), closing(open_database(directory)) as database:
        database.execute("BEGIN")
        yield database


@contextmanager
def storage_faults(directory: Path) -> Iterator[None]:
    """Report what the disk or SQLite refuses in one line."""
    try:
        yield
    except BrokenPipeError:
        raise  # Whoever read standard output has left, which is no fault of the disk.
    except (OSError, sqlite3.DatabaseError) as error:
        # Python raises an OperationalError with no name for stored text that is not UTF-8.
        unnamed = "SQLITE_CORRUPT" if isinstance(error, sqlite3.OperationalError) else ""
        name = getattr(error, "sqlite_errorname", unnamed)
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_TOOBIG")):
            raise DamageError(f"{directory / DATABASE} is malformed ({name})") from None
        raise CalmonError(
            f"cannot use the state in {directory}: {error}. All that was committed is safe"
        ) from None


def _check_format(database: Database, directory: Path) -> None:
    (application,) = database.execute("PRAGMA application_id").fetchone()
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if application != _APPLICATION or version < 1:
        raise DamageError(f"{directory / DATABASE} is not calmon's database")
    if version > FORMAT:
        raise InputError(
            f"{directory} holds state format {version}, and this calmon reads format {FORMAT}. "
            "Run the release that wrote it, or a later one"
        )
    try:
        database.execute("SELECT 1 FROM seal, entries LIMIT 0")
    except UnicodeDecodeError:
        # SQLite's complaint quotes the damaged bytes.
        raise DamageError(f"{directory / DATABASE} has a malformed schema") from None
