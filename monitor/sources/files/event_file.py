"""A file of events, read once from top to bottom."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Protocol, Self

import numpy as np

from monitor.config.mapping import Fields, Mapping
from monitor.decode.paths import plain_path
from monitor.errors import InputError
from monitor.events import Decoded, Stream
from monitor.sources.files.chunk_decoder import ChunkDecoder
from monitor.sources.files.chunks import Lines, Table
from monitor.sources.files.columns import Wanted, loose, no_such_column
from monitor.sources.files.content import Content, FileError
from monitor.sources.files.examples import Example, example_in
from monitor.sources.files.json_values import JsonFile

MAX_REJECTED_SHARE = 0.05


class _Shape(Protocol):
    def columns(self, likely: Sequence[str]) -> list[str]:
        """`likely` names help to tell a header from a title."""

    def chunks(self, wanted: Wanted) -> Iterator[Table | Lines]: ...


class EventFile:
    """A path, `-` for standard input, or an open binary file. Its faults are `InputError`s."""

    def __init__(
        self,
        source: Path | str | IO[bytes],
        name: str = "",
        *,
        max_bytes: int | None = None,
        constants: dict[str, str | None] | None = None,
    ) -> None:
        """`constants` are the values of columns that a table leaves out."""
        self._constants = {loose(key): value for key, value in (constants or {}).items()}
        self.name = name or ("standard input" if str(source) == "-" else str(source))
        self.row = 0
        """The last row read. A CSV's rows are numbered as a spreadsheet shows them."""
        self.rejected: Counter[str] = Counter()
        """With several mappings, a row counts once, under the first one's reason."""
        self.examples: dict[str, Example] = {}
        self.chunk: Table | Lines | None = None
        """The rows last read, as they are."""
        self._outcomes = 0
        self._height: int | None = None
        with ExitStack() as cleanup:
            self._content = Content(self._open(source, cleanup), self.name, max_bytes)
            self.format = self._content.format
            with self._content.faults():
                self._shape = self._shape_of(self._content, cleanup)
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def columns(self) -> list[str]:
        """The header, or the first JSON records' keys. Ask before reading."""
        return self._shape.columns(list(Fields.model_fields))

    @property
    def progress(self) -> float | None:
        """The fraction read, unless the file is a pipe."""
        return self.row / self._height if self._height else self._content.progress

    def chunks(self, wanted: Wanted) -> Iterator[Table | Lines]:
        """The rows as they are. Of a table, only the wanted columns, under the names given."""
        constants = {
            name: self._constants[key] for name in wanted if (key := loose(name)) in self._constants
        }
        with self._content.faults():
            for chunk in self._shape.chunks(wanted | dict.fromkeys(constants, False)):
                if constants and isinstance(chunk, Table):
                    chunk = chunk.with_constants(constants)
                self.chunk, self.row = chunk, chunk.last_row
                yield chunk

    def read(
        self, stream: Stream, mappings: Sequence[Mapping], *, stamp: int = 0
    ) -> Iterator[list[Decoded]]:
        """Each chunk as each mapping decodes it. `stamp` is the time of rows that have none."""
        return self.decode([ChunkDecoder(stream, mapping) for mapping in mappings], stamp)

    def decode(
        self, decoders: Sequence[ChunkDecoder], stamp: int = 0, *, after_row: int = 0
    ) -> Iterator[list[Decoded]]:
        """As `read`, for decoders that differ in stream or serve several files."""
        for number, chunk in enumerate(self.chunks(self._wanted(decoders))):
            if chunk.last_row <= after_row:
                continue
            chunk = chunk.after(after_row) if after_row else chunk
            try:
                parts = [decoder.decode(chunk, stamp) for decoder in decoders]
            except InputError as error:
                raise FileError(self.name, str(error)) from None
            self._tally(chunk, decoders, parts)
            if self.format == "json" and not number and not after_row:
                for decoder, part in zip(decoders, parts, strict=True):
                    self._require_keys(decoder, part)
            yield parts

    def explain(self, reason: str, flags: dict[str, str] | None = None) -> str:
        """The first row rejected for a reason: its column, its value and what would settle it.

        `flags` gives command-line wording for config keys, as in `{"time_unit": "--time-unit"}`.
        """
        return self.examples[reason].sentence(flags)

    def check(self, flags: dict[str, str] | None = None) -> None:
        """Refuse the file if over 5% of the rows read were rejected."""
        count = self.rejected.total()
        if count > MAX_REJECTED_SHARE * self._outcomes:
            causes = [
                f"\n  {reason} ({rows:,}): {self.explain(reason, flags)}"
                for reason, rows in self.rejected.most_common()
            ]
            share = f"{count / self._outcomes:.1%} of the rows were rejected"
            raise InputError(f"{self.name}: {share}, too many to trust the rest{''.join(causes)}")

    def _wanted(self, decoders: Sequence[ChunkDecoder]) -> Wanted:
        if self.format == "json":
            return {}
        header = self._shape.columns([name for one in decoders for name in one.wanted()])
        wanted: Wanted = {}
        for decoder in decoders:
            for name, required in decoder.wanted(header).items():
                wanted[name] = required or wanted.get(name, False)
        return wanted

    def _tally(
        self, chunk: Table | Lines, decoders: Sequence[ChunkDecoder], parts: list[Decoded]
    ) -> None:
        counted = np.empty(0, np.int64)
        for decoder, part in zip(decoders, parts, strict=True):
            for reason, rows in part.rejected.items():
                if count := int(np.count_nonzero(~np.isin(rows, counted))):
                    self.rejected[reason] += count
                if reason not in self.examples:
                    row, stream, mapping = int(rows[0]), decoder.stream, decoder.mapping
                    self.examples[reason] = example_in(chunk, row, reason, stream, mapping)
            counted = np.concatenate([counted, *part.rejected.values()])
        first = parts[0]
        rejected = sum(map(len, first.rejected.values()))
        self._outcomes += len(first.events) + first.skipped.total() + rejected

    def _require_keys(self, decoder: ChunkDecoder, first: Decoded) -> None:
        """A misnamed key would make every record look like one whose value is still to come."""
        mapping = decoder.mapping
        if len(first.events) or decoder.messages or mapping.root or mapping.each:
            return
        keys = self.columns
        for role, locations in mapping.locations(decoder.stream).items():
            required = keys and role != "cluster" and not mapping.fields.optional(role)
            for path in map(plain_path, locations if required else ()):
                if path and path[0] not in keys:
                    raise no_such_column(self.name, str(path[0]), keys)

    def _open(self, source: Path | str | IO[bytes], cleanup: ExitStack) -> IO[bytes]:
        if not isinstance(source, Path | str):
            return source
        if str(source) == "-":
            return sys.stdin.buffer
        try:
            return cleanup.enter_context(Path(source).open("rb"))
        except OSError as error:
            raise FileError(self.name, f"cannot read it: {error.strerror}") from None

    def _shape_of(self, content: Content, cleanup: ExitStack) -> _Shape:
        if content.format == "json":
            return JsonFile(content)
        # These two load Polars, which a daemon that reads only JSON can do without.
        from monitor.sources.files.delimited import CsvFile
        from monitor.sources.files.parquet import ParquetFile

        if content.format == "csv":
            return CsvFile(content)
        parquet = ParquetFile(content, cleanup)
        self._height = parquet.height
        return parquet
