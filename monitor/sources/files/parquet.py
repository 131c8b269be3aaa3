"""Parquet in slices, of the wanted columns only."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import polars as pl

from monitor.sources.files.chunks import Table, rows_after
from monitor.sources.files.columns import Wanted, match_columns
from monitor.sources.files.content import Content, FileError

SLICE_ROWS = 1 << 17
"""About so many, for up to eight columns. Wider slices are shorter."""


class ParquetFile:
    def __init__(self, content: Content, cleanup: ExitStack) -> None:
        self._name = content.name
        file = content.seekable_file
        if file is None:
            # Parquet is read from its end, which a pipe cannot offer.
            file = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(content.stream, file)
        file.seek(0)
        with self._faults():
            self._scan = pl.scan_parquet(file)
            self._header = self._scan.collect_schema().names()
            self.height: int = self._scan.select(pl.len()).collect().item()

    def columns(self, likely: Sequence[str]) -> list[str]:
        return self._header

    def chunks(self, wanted: Wanted) -> Iterator[Table]:
        positions = match_columns(self._name, self._header, wanted)
        scan = self._scan.select(pl.nth(at).alias(name) for name, at in positions.items())
        row, step = 0, SLICE_ROWS * 8 // max(len(positions), 8)
        with self._faults():
            for frame in _resized(scan.collect_batches(), step):
                yield Table(frame, rows_after(row, frame.height), row + frame.height)
                row += frame.height

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            reason = f" ({str(error).splitlines()[0][:200]})"
            raise FileError(self._name, "the Parquet is cut short or damaged", reason) from None


def _resized(frames: Iterable[pl.DataFrame], usual: int) -> Iterator[pl.DataFrame]:
    """Join small frames and cut large ones. Others stay whole, which spares copying their text."""
    waiting, rows = [], 0
    for frame in frames:
        waiting.append(frame)
        if 2 * (rows := rows + frame.height) >= usual:
            yield from pl.concat(waiting, rechunk=True).iter_slices(2 * usual)
            waiting, rows = [], 0
    if rows:
        yield pl.concat(waiting)
