"""Everything but the join's files: checksummed entries in one SQLite table."""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import msgspec
import xxhash

from monitor.state.database import DamageError, Database, fingerprint

FLEET = "(fleet)"
"""A shelf that no task can be named after. A state that has it is a copy of a fleet's sums."""
LEAST, MOST = -(1 << 63), (1 << 63) - 1
_RANGE = "task = ? AND kind = ? AND major BETWEEN ? AND ? AND minor BETWEEN ? AND ?"

Document = TypeVar("Document")


class Entry(NamedTuple):
    major: int
    minor: int
    data: bytes


def task_names(database: Database) -> list[str]:
    return [name for (name,) in database.execute("SELECT DISTINCT task FROM entries")]


def check_complete(database: Database, tasks: list[str] | None = None) -> None:
    """Raise unless the entries are those that were committed. It reads none of their data."""
    sealed = database.read_seal().digests
    for task in sorted(sealed) if tasks is None else tasks:
        if Shelf(database, task).digest() != sealed.get(task, 0):
            raise DamageError(f"entries of the task {task} are missing or out of date")
    if tasks is None and set(task_names(database)) != set(sealed):
        raise DamageError("some entries belong to no task")


class Shelf:
    """One task's entries, each found by a kind and two numbers."""

    def __init__(self, database: Database, task: str) -> None:
        self.task = task
        self._database = database
        self._saved: dict[str, int] = {}

    def put(self, kind: str, major: int, minor: int, data: bytes) -> None:
        self._unseal(kind, major, major, minor, minor)
        key = (self.task, kind, major, minor, self._checksum(kind, major, minor, data))
        self._database.execute(
            "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?)", (*key, data)
        )
        self._database.toggle(*key)

    def scan(
        self,
        kind: str,
        first: int = LEAST,
        last: int = MOST,
        minors: tuple[int, int] = (LEAST, MOST),
    ) -> Iterator[Entry]:
        """Entries in order. Bounds are inclusive."""
        for major, minor, checksum, data in self._database.execute(
            f"SELECT major, minor, checksum, data FROM entries WHERE {_RANGE} "
            "ORDER BY major, minor",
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
        self,
        kind: str,
        first: int = LEAST,
        last: int = MOST,
        least_minor: int = LEAST,
        greatest_minor: int = MOST,
    ) -> None:
        bounds = (first, last, least_minor, greatest_minor)
        if self._unseal(kind, *bounds):
            query = f"DELETE FROM entries WHERE {_RANGE}"
            self._database.execute(query, (self.task, kind, *bounds))
            self._saved.pop(kind, None)

    def clear(self) -> None:
        for kind in self.kinds():
            self.delete(kind)

    def digest(self) -> int:
        """Goes by way of the index, as every lookup does, and so sees damage to that too."""
        query = "SELECT kind, major, minor, checksum FROM entries WHERE task = ? AND kind = ?"
        digest = 0
        for kind in self.kinds():
            for row in self._database.execute(query, (self.task, kind)):
                digest ^= fingerprint(*row)
        return digest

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

    def _unseal(self, kind: str, *bounds: int) -> bool:
        """Take the entries within the bounds out of the seal. False if there are none."""
        query = f"SELECT major, minor, checksum FROM entries WHERE {_RANGE}"
        rows = self._database.execute(query, (self.task, kind, *bounds)).fetchall()
        for row in rows:
            self._database.toggle(self.task, kind, *row)
        return bool(rows)

    def _checksum(self, kind: str, major: int, minor: int, data: bytes) -> bytes:
        key = xxhash.xxh3_64_intdigest(f"{self.task} {kind} {major} {minor}".encode())
        return xxhash.xxh3_64_digest(data, seed=key)
