"""A scratch file of integer columns, each in no more bytes than its values need."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from monitor.arrays import Ints


class Place(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype | None
    """None if every value is the base."""
    base: int


class ColumnFile:
    def __init__(self, path: Path) -> None:
        self._path, self._size = path, 0
        self._mapped = np.empty(0, np.uint8)

    def append(self, column: Ints, *, narrow: bool = True) -> Place:
        """A column that is not narrowed is read back without a copy."""
        low, high = (int(column.min()), int(column.max())) if narrow else (0, 1 << 64)
        if low == high:
            return Place(0, column.shape, None, low)
        if high - low >> 32:
            low, stored = 0, np.ascontiguousarray(column)
        else:
            stored = (column - low).astype(np.min_scalar_type(high - low))
        place = Place(self._size, column.shape, stored.dtype, low)
        with self._path.open("ab") as file:
            self._size += file.write(stored.data) + file.write(bytes(-stored.nbytes % 8))
        return place

    def read(self, place: Place, rows: slice = slice(None)) -> Ints:
        if place.dtype is None:
            return np.broadcast_to(place.base, place.shape)[rows]
        if len(self._mapped) <= place.offset:
            self._mapped = np.asarray(np.memmap(self._path, np.uint8, "r+"))
        stored: Ints = np.ndarray(place.shape, place.dtype, self._mapped, place.offset)[rows]
        return stored if place.dtype == np.int64 else stored + np.int64(place.base)
