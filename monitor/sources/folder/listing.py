"""The files that a folder holds now."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import NamedTuple
from urllib.parse import unquote

from xxhash import xxh3_64_hexdigest

from monitor.sources.files.content import SUFFIXES, FileError, suffix_of

MAX_FILES = 50_000
# How Spark, Hadoop, rsync, browsers and editors mark what is unfinished or is not data.
_HIDDEN_PREFIXES = (".", "_", "~")
_UNFINISHED_SUFFIXES = (".tmp", ".temp", ".part", ".partial", ".crdownload", "._copying_", "~")


class Found(NamedTuple):
    name: str
    """The path below the folder."""
    version: str
    """Changes whenever the file may have."""
    modified: int
    inode: int

    @classmethod
    def of(cls, name: str, status: os.stat_result) -> "Found":
        facts = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        version = xxh3_64_hexdigest(facts.encode())
        return cls(name, version, status.st_mtime_ns // 1_000, status.st_ino)

    @property
    def constants(self) -> dict[str, str | None]:
        """The columns that Spark and Hive move into folder names, as in `model=v2/part-0.csv`."""
        pairs = (part.partition("=") for part in self.name.split("/")[:-1])
        return {
            key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            for key, equals, value in pairs
            if equals and key.isprintable() and value.isprintable()
        }


def list_files(folder: Path, pattern: str | None) -> list[Found]:
    """Oldest first. Raises `OSError` if the folder or a subfolder cannot be listed."""
    files = []
    for file in _walk(str(folder), "", pattern):
        files.append(file)
        if len(files) > MAX_FILES:
            cause = f"it holds over {MAX_FILES:,} files; delete those that have been read"
            raise FileError(str(folder), cause)
    return sorted(files, key=lambda file: (file.modified, file.name))


def _walk(folder: str, prefix: str, pattern: str | None) -> Iterator[Found]:
    with os.scandir(folder) as entries:
        for entry in entries:
            name = prefix + entry.name
            if entry.name.startswith(_HIDDEN_PREFIXES) or entry.name == "lost+found":
                continue
            try:
                if entry.is_dir(follow_symlinks=False):
                    yield from _walk(entry.path, f"{name}/", pattern)
                elif _is_wanted(name, pattern) and entry.is_file():
                    yield Found.of(name, entry.stat())
            except FileNotFoundError:
                continue  # Removed since it was listed.


def _is_wanted(name: str, pattern: str | None) -> bool:
    if name.lower().endswith(_UNFINISHED_SUFFIXES):
        return False
    return PurePath(name).match(pattern) if pattern else suffix_of(name) in SUFFIXES
