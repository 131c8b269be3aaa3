"""Which content has been read, whatever its name is now."""

import os
from collections.abc import Collection
from typing import NamedTuple

import xxhash

from monitor.sources.files.content import BLOCK_BYTES, Content
from monitor.sources.folder.listing import Found

REMEMBERED = 1_000
"""How many files are still recognised after they leave the folder."""


class Entry(NamedTuple):
    digest: str
    """Of the unpacked content and its constants, so that renaming and gzipping change nothing."""
    length: int
    rows: int
    """The last row delivered."""
    done: bool
    name: int
    """A hash of the file's name. It, or the inode, finds the entry of a file that has grown."""
    inode: int


Changes = dict[str, Entry | None]
"""Entries by file version. None forgets one."""


class Ledger:
    def __init__(self, entries: dict[str, Entry]) -> None:
        self._fill(entries)

    def is_done(self, file: Found) -> bool:
        return file.version in self._entries and self._entries[file.version].done

    def look_up(self, file: Found, content: Content) -> tuple[Entry, bool]:
        """Read the content through. Return how much of it has been delivered, under any name,
        and whether it ends as a finished file does."""
        name = xxhash.xxh32_intdigest(os.fsencode(file.name))
        earlier = [self._by_name.get(name), self._by_inode.get(file.inode)]
        shorter = sorted({entry for entry in earlier if entry}, key=lambda entry: entry.length)
        digest, rows = _Digest(content, repr(file.constants)), 0
        for entry in shorter:
            if digest.up_to(entry.length) == entry.digest:
                # A last row that has since been continued is read again.
                whole = digest.last_byte in b"\r\n" or content.stream.peek()[:1] in b"\r\n"
                rows = entry.rows if whole else max(entry.rows - 1, 0)
        whole_digest = digest.up_to(None)
        known = self._by_digest.get(whole_digest)
        rows, done = (known.rows, known.done) if known else (rows, False)
        finished = content.format == "parquet" or digest.last_byte in b"\r\n}]"
        return Entry(whole_digest, digest.length, rows, done, name, file.inode), finished

    def record(self, version: str, entry: Entry) -> Changes:
        self._entries[version] = entry
        self._by_name[entry.name] = self._by_inode[entry.inode] = entry
        known = self._by_digest.get(entry.digest, entry)
        self._by_digest[entry.digest] = max(entry, known, key=lambda one: (one.done, one.rows))
        return {version: entry}

    def prune(self, present: Collection[str]) -> Changes:
        """Forget the files that left longest ago, but keep one for each that is yet to be
        recognised, since all may have been renamed at once."""
        absent = [version for version in self._entries if version not in present]
        unrecognised = sum(version not in self._entries for version in present)
        forgotten = dict.fromkeys(absent[: max(len(absent) - REMEMBERED - unrecognised, 0)])
        if forgotten:
            self._fill({key: one for key, one in self._entries.items() if key not in forgotten})
        return forgotten

    def _fill(self, entries: dict[str, Entry]) -> None:
        self._entries: dict[str, Entry] = {}
        self._by_digest: dict[str, Entry] = {}
        self._by_name: dict[int, Entry] = {}
        self._by_inode: dict[int, Entry] = {}
        for version, entry in entries.items():
            self.record(version, entry)


class _Digest:
    def __init__(self, content: Content, prefix: str) -> None:
        self._stream = content.stream
        self._hash = xxhash.xxh3_64(prefix.encode())
        self.length = 0
        self.last_byte = b""

    def up_to(self, length: int | None) -> str:
        while block := self._stream.read(
            BLOCK_BYTES if length is None else min(BLOCK_BYTES, length - self.length)
        ):
            self._hash.update(block)
            self.length += len(block)
            self.last_byte = block[-1:]
        return self._hash.hexdigest()
