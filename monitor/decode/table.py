"""Rows of a table become events. CSV gives columns of text, and Parquet typed ones."""

from collections.abc import Collection

import numpy as np
import polars as pl

from monitor.arrays import Bytes
from monitor.config.mapping import Mapping
from monitor.decode import column as kinds
from monitor.decode.assemble import Assembler
from monitor.decode.column import Column
from monitor.decode.paths import Path, plain_path
from monitor.errors import InputError
from monitor.events import Decoded, Stream


def columns(stream: Stream, mapping: Mapping, header: Collection[str] = ()) -> dict[str, bool]:
    """The columns that a mapping reads, and whether each must be there."""
    roles = mapping.locations(stream)
    segments = mapping.segments.values() if stream == "predictions" else ()
    wanted = {at: not mapping.fields.optional(role) for role in roles for at in roles[role]}
    wanted |= dict.fromkeys([*segments, *mapping.keep], True)
    names: dict[str, bool] = {}
    for location, required in wanted.items():
        name = str(_path(location, header)[0])
        names[name] = required or names.get(name, False)
    return names


def _path(location: str, header: Collection[str]) -> Path:
    """A location is a column's name, unless it leads into a column that the table has."""
    path = plain_path(location)
    if path and location not in header and (len(path) == 1 or path[0] in header):
        return path
    return (location,)


class TableDecoder:
    def __init__(self, stream: Stream, mapping: Mapping) -> None:
        if mapping.each or mapping.root:
            raise InputError("`each` and `root` apply to messages and JSON Lines, not to tables")
        self._stream, self._mapping = stream, mapping
        self._assembler = Assembler(stream, mapping, from_file=True)

    def decode(self, frame: pl.DataFrame, first_row: int, stamp: int) -> Decoded:
        """Offsets are row numbers. `stamp` is every row's time if there is no time column."""
        for name, required in columns(self._stream, self._mapping, frame.columns).items():
            if required and name not in frame.columns:
                raise InputError(f"no column is called {name!r}, only {', '.join(frame.columns)}")
        assembler = self._assembler
        locations = [*assembler.locations, *assembler.keep]
        found = {location: _find(frame, location) for location in locations}
        read = {location: self._column(location, found[location], len(frame)) for location in found}
        offsets = np.arange(first_row, first_row + len(frame), dtype=np.int64)
        has_times = any(found[at] is not None for at in assembler.roles.get("time", ()))
        return assembler.assemble(
            read,
            assembler.filtered(read, len(frame)),
            offsets,
            stamp + offsets,  # Rising, so that the later row stands.
            default_times=None if has_times else np.full(len(frame), stamp, np.int64),
        )

    def _column(self, location: str, series: pl.Series | None, count: int) -> Column:
        if series is None:
            return Column.absent(count)
        is_score = (location,) == self._assembler.roles.get("probability")
        if is_score and (series.dtype == pl.String or series.dtype.is_decimal()):
            return _scores(series.cast(pl.String))
        return _column(series)


def _find(frame: pl.DataFrame, location: str) -> pl.Series | None:
    name, *steps = _path(location, frame.columns)
    if name not in frame.columns:
        return None
    series = frame[str(name)]
    for step in steps:
        dtype = series.dtype
        if isinstance(dtype, pl.Struct) and step in series.struct.fields:
            series = series.struct.field(str(step))
        elif isinstance(dtype, pl.List | pl.Array) and isinstance(step, int):
            series = series.cast(pl.List(dtype.inner)).list.get(step, null_on_oob=True)
        else:
            raise InputError(f"cannot follow `{location}`: {series.name!r} is of type {dtype}")
    return series


def _column(series: pl.Series) -> Column:
    dtype = series.dtype
    if dtype.is_float():
        return _numbers(series.cast(pl.Float64), kinds.FLOAT)
    if dtype == pl.Boolean:
        return _numbers(series.cast(pl.Int64), kinds.BOOLEAN)
    if dtype.is_integer() and dtype not in (pl.UInt64, pl.Int128, pl.UInt128):
        return _numbers(series.cast(pl.Int64), kinds.INTEGER)
    if dtype == pl.Date or isinstance(dtype, pl.Datetime):
        kind = kinds.INSTANT if getattr(dtype, "time_zone", None) else kinds.WALL_TIME
        return _numbers(series.dt.epoch("us"), kind)
    if dtype.is_nested() or dtype.is_temporal() or dtype == pl.Object:
        return Column.of_numbers(_kinds(series, kinds.OTHER), np.zeros(len(series), np.int64))
    return _texts(series if dtype == pl.Binary else series.cast(pl.String))


def _kinds(series: pl.Series, kind: int) -> Bytes:
    if series.has_nulls():
        return np.where(series.is_null().to_numpy(), np.uint8(kinds.NULL), np.uint8(kind))
    return np.full(len(series), kind, np.uint8)


def _numbers(series: pl.Series, kind: int) -> Column:
    numbers = series.fill_null(0).to_numpy(writable=True).view(np.int64)
    return Column.of_numbers(_kinds(series, kind), numbers)


def _texts(series: pl.Series) -> Column:
    cells = series.cast(pl.Binary)
    lengths = cells.bin.size().fill_null(0).to_numpy().astype(np.int64)
    joined = cells.cast(pl.List(pl.UInt8)).explode(empty_as_null=False, keep_nulls=False)
    text = np.array(joined.to_numpy())
    return Column(_kinds(series, kinds.TEXT), np.cumsum(lengths) - lengths, lengths, text)


def _scores(series: pl.Series) -> Column:
    """Let Polars read the cells that are plain numbers, and leave the others as text."""
    numbers = series.cast(pl.Float64, strict=False)
    if numbers.null_count() > series.null_count():
        numbers = series.str.strip_chars().str.replace(",", ".", literal=True)
        numbers = numbers.cast(pl.Float64, strict=False)
    column = _numbers(numbers, kinds.FLOAT)
    if numbers.null_count() == series.null_count():
        return column
    rows = np.flatnonzero(column.kinds == kinds.NULL)
    return column.patched(rows, _texts(series.gather(rows)))
