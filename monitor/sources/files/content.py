"""A file's bytes, unpacked if gzipped, and what format they are in."""

import gzip
import io
import os
import stat
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import IO, Literal

from monitor.errors import InputError

Format = Literal["csv", "json", "parquet"]

BLOCK_BYTES = 4 << 20
MAX_ROW_BYTES = 16 << 20
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
SUFFIXES = (".csv", ".tsv", *JSON_SUFFIXES, ".parquet", ".pq")
NOT_UTF8 = "not UTF-8 text; save it as UTF-8 (in Excel, `CSV UTF-8`)"

_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x28\xb5\x2f\xfd": "packed with zstd",
    b"\xfd7zXZ": "packed with xz",
    b"Obj\x01": "an Avro file",
}


class FileError(InputError):
    """A file cannot be read. `cause` quotes none of it, so it is fit for logs and pages."""

    def __init__(self, name: str, cause: str, quotation: str = "") -> None:
        super().__init__(f"{name}: {cause}{quotation}")
        self.cause = cause


class TooLargeError(FileError):
    """A file is past a stated limit."""


class Content:
    """Reads on from where a binary file stands. The caller closes that file."""

    def __init__(self, file: IO[bytes], name: str, max_bytes: int | None = None) -> None:
        self.name = name
        self._file = file
        with self.faults():
            self._size = _size_of(file)
            self.stream = io.BufferedReader(_Limited(file, name, max_bytes), 1 << 16)
            self.packed = self.stream.peek().startswith(b"\x1f\x8b")
            if self.packed:
                unpacked = _Limited(gzip.GzipFile(fileobj=self.stream), name, max_bytes)
                self.stream = io.BufferedReader(unpacked, 1 << 16)
            self.format = _format_of(self.stream.peek(), name)

    @property
    def seekable_file(self) -> IO[bytes] | None:
        """The file itself, if it is on disk and holds the content as it is."""
        return self._file if self._size and not self.packed else None

    @property
    def progress(self) -> float | None:
        return min(self._file.tell() / self._size, 1.0) if self._size else None

    @contextmanager
    def faults(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError:
            raise FileError(self.name, NOT_UTF8) from None
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise FileError(self.name, "the gzip data is cut short or damaged") from None
        except OSError as error:
            raise FileError(self.name, f"cannot read it: {error.strerror}") from None

    def row_too_long(self) -> FileError:
        return TooLargeError(self.name, f"a row is longer than {MAX_ROW_BYTES >> 20} MiB")


class _Limited(io.RawIOBase):
    """Fills each read, so that a slow pipe peeks like a file, and refuses to pass a limit."""

    def __init__(self, file: IO[bytes] | gzip.GzipFile, name: str, limit: int | None) -> None:
        self._file, self._name, self._limit = file, name, limit
        self._count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._file.read(len(buffer))
        self._count += len(data)
        if self._limit is not None and self._count > self._limit:
            raise TooLargeError(self._name, f"it holds more than {self._limit >> 20} MiB")
        buffer[: len(data)] = data
        return len(data)


def suffix_of(name: str) -> str:
    """
    >>> suffix_of("Labels.CSV.gz")
    '.csv'
    """
    return PurePath(name.lower().removesuffix(".gz")).suffix


def _size_of(file: IO[bytes]) -> int | None:
    try:
        status = os.fstat(file.fileno())
    except io.UnsupportedOperation:
        return None
    return status.st_size if stat.S_ISREG(status.st_mode) else None


def _format_of(head: bytes, name: str) -> Format:
    """Content decides before the name does, since standard input has none and names mislead."""
    for magic, what in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise FileError(name, f"it is {what}; give CSV, JSON Lines or Parquet, plain or gzip")
    if head.startswith(b"PAR1") or (head and suffix_of(name) in (".parquet", ".pq")):
        return "parquet"
    start = b"".join(head[:1024].removeprefix(BOM_UTF8).split())
    if start.startswith((b"{", b"[{", b"[]")) or suffix_of(name) in JSON_SUFFIXES:
        return "json"
    return "csv"
