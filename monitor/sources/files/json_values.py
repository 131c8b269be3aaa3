"""JSON Lines in blocks, or one JSON document: an array of records, or a single record."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from monitor.arrays import Mask
from monitor.decode.spans import Spans
from monitor.sources.files.chunks import Lines, rows_after
from monitor.sources.files.columns import Wanted
from monitor.sources.files.content import (
    BLOCK_BYTES,
    MAX_ROW_BYTES,
    Content,
    FileError,
    TooLargeError,
)

MAX_DOCUMENT_BYTES = 64 << 20
_DOCUMENT_CHUNK = 50_000
_ARRAY = re.compile(rb"\s*\[\s*[{\]]")
_INDENTED_OBJECT = re.compile(rb"\s*\{[ \t]*[\r\n]")
_NEXT_VALUE = re.compile(r"[\s,]*")


class JsonFile:
    def __init__(self, content: Content) -> None:
        self._content = content
        self._chunks = self._read()
        self._first = next(self._chunks, None)

    def columns(self, likely: Sequence[str]) -> list[str]:
        """The top-level keys of the first records."""
        keys: dict[str, None] = {}
        for value in self._first.values[:1000] if self._first else ():
            try:
                record = json.loads(value or b"")
            except (ValueError, RecursionError):
                continue
            if isinstance(record, dict):
                keys.update(dict.fromkeys(record))
        return list(keys)

    def chunks(self, wanted: Wanted) -> Iterator[Lines]:
        if self._first:
            yield self._first
            yield from self._chunks

    def _read(self) -> Iterator[Lines]:
        block, row = self._block().removeprefix(BOM_UTF8), 0
        if _ARRAY.match(block) or _INDENTED_OBJECT.match(block):
            values = Spans.of(self._document(block))
            for row in range(0, len(values), _DOCUMENT_CHUNK):
                part = values[row : row + _DOCUMENT_CHUNK]
                yield Lines(part, rows_after(row, len(part)), row + len(part))
            return
        while block:
            lines = _lines(block)
            rows, filled = rows_after(row, len(lines)), _filled(lines)
            row += len(lines)
            yield Lines(lines[filled], rows[filled], row)
            block = self._block()

    def _block(self) -> bytes:
        stream = self._content.stream
        block, rest = stream.read(BLOCK_BYTES), stream.readline(MAX_ROW_BYTES)
        # An array is often one line, and has a limit of its own.
        if len(rest) == MAX_ROW_BYTES and not _ARRAY.match(block.removeprefix(BOM_UTF8)):
            raise self._content.row_too_long()
        return block + rest

    def _document(self, start: bytes) -> list[bytes]:
        name = self._content.name
        data = start + self._content.stream.read(MAX_DOCUMENT_BYTES + 1 - len(start))
        if len(data) > MAX_DOCUMENT_BYTES:
            limit = f"a JSON document may hold at most {MAX_DOCUMENT_BYTES >> 20} MiB"
            raise TooLargeError(name, f"{limit}; write one record a line (`jq -c '.[]'`)")
        try:
            return list(map(bytes, msgspec.json.decode(data, type=list[msgspec.Raw])))
        except (msgspec.DecodeError, RecursionError):
            pass  # Not one array, or it holds the bare NaN that Python writes.
        try:
            return list(_split(data.decode()))
        except json.JSONDecodeError as error:
            raise FileError(name, f"bad JSON on line {error.lineno}: {error.msg}") from None
        except RecursionError:
            raise FileError(name, "the JSON is nested too deeply") from None


def _lines(block: bytes) -> Spans:
    """What `block.splitlines()` gives."""
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    data = np.frombuffer(block if block.endswith(b"\n") else block + b"\n", np.uint8)
    ends = np.flatnonzero(data == ord("\n"))
    starts = np.append(0, ends[:-1] + 1)
    return Spans(data, starts, ends - starts)


def _filled(lines: Spans) -> Mask:
    filled: Mask = lines.data[lines.starts] > ord(" ")
    doubtful = ~filled
    if doubtful.any():
        filled[doubtful] = [bool(line.strip()) for line in lines[doubtful].to_list()]
    return filled


def _split(text: str) -> Iterator[bytes]:
    """The text of each record, in any run of records and arrays of records."""
    scanner = json.JSONDecoder(parse_int=str, parse_float=str)
    at, in_array = 0, False
    while (at := _NEXT_VALUE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        if text[at] == ("]" if in_array else "["):
            at, in_array = at + 1, not in_array
        else:
            start, at = at, scanner.raw_decode(text, at)[1]
            yield text[start:at].encode()
    if in_array:
        raise json.JSONDecodeError("The array is never closed", text, at)
