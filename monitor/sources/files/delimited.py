"""CSV in blocks. Polars reads a regular block, and the csv module any other, row by row.

Polars pads short rows and, asked for some columns only, cuts long ones. Either would put a value
under the wrong name unnoticed, so a block goes to Polars only once its rows are known to line up.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count

import numpy as np
import polars as pl

from monitor.arrays import Ints
from monitor.sources.files.chunks import Table, rows_after
from monitor.sources.files.columns import Wanted, match_columns
from monitor.sources.files.content import (
    BLOCK_BYTES,
    MAX_ROW_BYTES,
    NOT_UTF8,
    Content,
    FileError,
)
from monitor.sources.files.layout import Layout, find_layout, is_blank

_HEAD_CHARACTERS = 1 << 18
_QUOTED = re.compile(rb'"[^"]*"')

# The default of 128 KiB is less than a column of features may hold.
csv.field_size_limit(max(csv.field_size_limit(), 1 << 20))


class CsvFile:
    def __init__(self, content: Content) -> None:
        self._content = content
        self._text = io.TextIOWrapper(content.stream, encoding="utf-8-sig")
        self._unread = self._text.read(_HEAD_CHARACTERS) + self._line()
        self._layouts: dict[tuple[str, ...], Layout | None] = {}
        if "\0" in self._unread[:4]:
            raise FileError(content.name, NOT_UTF8)

    def columns(self, likely: Sequence[str]) -> list[str]:
        layout = self._layout(likely)
        return [name.strip() for name in layout.header] if layout else []

    def chunks(self, wanted: Wanted) -> Iterator[Table]:
        layout = self._layout(wanted)
        if layout is None:
            return
        parser = _Parser(layout, match_columns(self._content.name, layout.header, wanted))
        *above, self._unread = (self._unread + "\n").split("\n", layout.header_lines)
        self._unread = self._unread[:-1]
        header_line, row = f"{above[-1]}\n", layout.header_row
        while block := self._unread + self._text.read(BLOCK_BYTES) + self._line():
            self._unread = ""
            table = None if header_line in block else parser.quickly(block, row)
            table = table or parser.irregular(self._rows(block, layout.separator), row)
            row = table.last_row
            yield table

    def _layout(self, names: Iterable[str]) -> Layout | None:
        if (key := tuple(names)) not in self._layouts:
            self._layouts[key] = find_layout(self._unread, key)
        return self._layouts[key]

    def _line(self) -> str:
        line = self._text.readline(MAX_ROW_BYTES)
        if len(line) == MAX_ROW_BYTES:
            raise self._content.row_too_long()
        return line

    def _rows(self, block: str, separator: str) -> Iterator[list[str] | None]:
        """Each row's cells. An unclosed quote gives None, and costs only its own line."""
        lines = io.StringIO(block).readlines()
        end, done = len(lines), 0

        def lines_from(start: int) -> Iterator[str]:
            for index in count(start):
                if index == len(lines):
                    # A quoted line break carries the block's last row on into the file.
                    if not (line := self._line()):
                        return
                    lines.append(line)
                yield lines[index]

        while (start := done) < end:
            reader = csv.reader(
                lines_from(start), delimiter=separator, skipinitialspace=True, strict=True
            )
            try:
                while done < end:
                    yield next(reader)
                    done = start + reader.line_num
            except csv.Error:
                yield _lenient_cells(lines[done], separator)
                done += 1
        self._unread = "".join(lines[done:])


def _lenient_cells(line: str, separator: str) -> list[str] | None:
    """Allow text after a closing quote, as in `"a" ,b`."""
    if line.count('"') % 2 or len(line) > csv.field_size_limit():
        return None
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


class _Parser:
    def __init__(self, layout: Layout, positions: dict[str, int]) -> None:
        self._layout = layout
        self._positions = positions
        self._indexes = sorted(set(positions.values())) or [0]
        separator = layout.separator.encode()
        self._row_shape = separator * (layout.width - 1)
        self._marks = separator + b'"\n'
        self._text_bytes = bytes(set(range(256)) - set(self._marks))

    def quickly(self, block: str, row: int) -> Table | None:
        """None unless quotes are orderly. A few odd lines do not slow the rest of the block."""
        data = block.encode() if block.endswith("\n") else f"{block}\n".encode()
        # With all text taken out, each regular row is the same run of separators.
        shape = data.translate(None, self._text_bytes)
        if b'"' in shape:
            if not self._has_orderly_quotes(data):
                return None
            shape = _QUOTED.sub(b"", shape.replace(b'""', b""))
        height = shape.count(b"\n")
        if shape == (self._row_shape + b"\n") * height:
            return self._regular(data, rows_after(row, height), row + height)
        lines = data.splitlines(keepends=True)
        if len(lines) != height:
            return None
        fits = np.fromiter(map(self._row_shape.__eq__, shape.splitlines()), np.bool_, height)
        numbers, odd_lines = rows_after(row, height), compress(lines, (~fits).tolist())
        usual = self._regular(b"".join(compress(lines, fits.tolist())), numbers[fits], row + height)
        if usual is None:
            return None
        separator, odd_numbers = self._layout.separator, np.append(0, numbers[~fits])
        odd = self.irregular((_lenient_cells(line.decode(), separator) for line in odd_lines), 0)
        rows = np.concatenate([usual.rows, odd_numbers[odd.rows]])
        order = np.argsort(rows, kind="stable")
        frame = pl.concat([usual.frame, odd.frame])[order] if len(odd.rows) else usual.frame
        return Table(frame, rows[order], row + height, odd_numbers[odd.ragged])

    def _has_orderly_quotes(self, data: bytes) -> bool:
        """Whether each quote opens a cell, closes one or is doubled. The data ends in a newline."""
        text = np.frombuffer(data, np.uint8)
        quotes = np.flatnonzero(text == ord('"'))
        beside = text[quotes[::2] - 1].tobytes() + text[quotes[1::2] + 1].tobytes()
        return len(quotes) % 2 == 0 and not beside.translate(None, self._marks)

    def _regular(self, data: bytes, rows: Ints, last_row: int) -> Table | None:
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=self._layout.separator,
                schema={str(index): pl.String for index in range(self._layout.width)},
                columns=self._indexes,
                null_values="",
            )
        except pl.exceptions.PolarsError:
            return None
        if frame.height != len(rows) or _may_have_blank_rows(frame):
            return None
        return Table(self._named(frame), rows, last_row)

    def irregular(self, rows: Iterator[list[str] | None], row: int) -> Table:
        header, widest = self._layout.header, self._layout.width
        # Some writers leave out a row's last cells when they are empty.
        narrowest = self._indexes[-1] + 1
        kept, numbers, ragged = [], [], []
        for cells in rows:
            row += 1
            if cells is not None and (is_blank(cells) or cells == header):
                continue
            if cells is not None and narrowest <= len(cells) <= widest:
                kept.append([cells[index] or None for index in self._indexes])
                numbers.append(row)
            else:
                ragged.append(row)
        frame = pl.DataFrame(kept, {str(index): pl.String for index in self._indexes}, orient="row")
        return Table(
            self._named(frame), np.array(numbers, np.int64), row, np.array(ragged, np.int64)
        )

    def _named(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.select(pl.col(str(at)).alias(name) for name, at in self._positions.items())


def _may_have_blank_rows(frame: pl.DataFrame) -> bool:
    blank = pl.all().str.starts_with(" ").fill_null(True)
    suspects = frame.filter(pl.all_horizontal(blank))
    empty = pl.all().str.strip_chars().fill_null("") == ""
    return not suspects.filter(pl.all_horizontal(empty)).is_empty()
