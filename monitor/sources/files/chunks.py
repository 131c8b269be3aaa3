"""Runs of a file's rows, before their values are decoded. Rows are numbered from 1."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from monitor.arrays import Ints
from monitor.decode.records import Records
from monitor.decode.spans import Spans

if TYPE_CHECKING:
    import polars as pl

RAGGED = "ragged_row"
"""The reason for rejecting a CSV row whose cells do not line up with the header."""


@dataclass(frozen=True, slots=True)
class Table:
    frame: "pl.DataFrame"
    rows: Ints
    last_row: int
    """The last row passed, which may be a blank or ragged one."""
    ragged: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def after(self, row: int) -> "Table":
        start = int(np.searchsorted(self.rows, row, "right"))
        ragged = self.ragged[self.ragged > row]
        return Table(self.frame.slice(start), self.rows[start:], self.last_row, ragged)

    def with_constants(self, constants: dict[str, str | None]) -> "Table":
        """A column that the table has stays as it is."""
        import polars as pl

        absent = constants.keys() - self.frame.columns
        columns = [pl.lit(constants[name], pl.String).alias(name) for name in absent]
        return replace(self, frame=self.frame.with_columns(columns))


@dataclass(frozen=True, slots=True)
class Lines:
    """One JSON value each."""

    values: Spans
    rows: Ints
    last_row: int

    def after(self, row: int) -> "Lines":
        start = int(np.searchsorted(self.rows, row, "right"))
        return Lines(self.values[start:], self.rows[start:], self.last_row)

    def records(self, stamp: int) -> Records:
        count = len(self.values)
        stamps = np.full(count, stamp, np.int64)
        return Records(self.values, self.rows, stamps, lambda: [None] * count, lambda: [{}] * count)


def rows_after(row: int, count: int) -> Ints:
    return np.arange(row + 1, row + 1 + count, dtype=np.int64)
