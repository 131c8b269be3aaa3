"""Labelled predictions as columns, and the ways to split them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.arrays import Bytes, Floats, Ints, Mask, Words
from monitor.events import Names

Selection = Ints | Mask | slice


@dataclass(frozen=True, slots=True)
class Rows:
    p: Floats
    y: Mask
    keys: Words | None = None
    """Equal where two models scored the same thing."""
    times: Ints | None = None
    groups: Bytes | None = None
    segments: Mapping[str, Names] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.p)

    def take(self, chosen: Selection) -> "Rows":
        def of(column: NDArray[Any] | None) -> NDArray[Any] | None:
            return None if column is None else column[chosen]

        segments = {
            name: Names(codes[chosen], values) for name, (codes, values) in self.segments.items()
        }
        return Rows(
            self.p[chosen], self.y[chosen], of(self.keys), of(self.times), of(self.groups), segments
        )

    def scored(self) -> "Rows":
        """Only the columns that statistics read, which are cheaper to split."""
        return Rows(self.p, self.y, groups=self.groups)

    def split(self, codes: Ints) -> Iterator[tuple[int, "Rows"]]:
        """The rows of each code that occurs, ascending. Rows with a code of -1 are left out."""
        greatest = int(codes.max(initial=-1))
        if greatest >= 0 and codes.min() == greatest:
            yield greatest, self
            return
        # Limits on names and periods keep codes within 16 bits, which NumPy sorts in linear time.
        order = np.argsort(codes.astype(np.int16, copy=False), kind="stable")
        starts = np.searchsorted(codes, np.arange(greatest + 2, dtype=codes.dtype), sorter=order)
        for code in np.flatnonzero(np.diff(starts)):
            yield int(code), self.take(order[starts[code] : starts[code + 1]])


def shared_rows(first: Rows, second: Rows) -> tuple[Rows, Rows] | None:
    """Both models' rows for the keys that they share, aligned.

    None unless the keys truly identify outcomes: once each per model, with the same label.
    """
    if first.keys is None or second.keys is None:
        return None
    one: Selection = slice(None)
    other: Selection = slice(None)
    if not (np.array_equal(first.keys, second.keys) and _distinct(np.sort(first.keys))):
        one, other = np.argsort(first.keys), np.argsort(second.keys)
        ours, theirs = first.keys[one], second.keys[other]
        if not (_distinct(ours) and _distinct(theirs)):
            return None
        places = np.minimum(np.searchsorted(theirs, ours), len(theirs) - 1)
        found = theirs[places] == ours
        one, other = one[found], other[places[found]]
    first, second = first.scored().take(one), second.scored().take(other)
    return (first, second) if len(first) and np.array_equal(first.y, second.y) else None


def _distinct(ascending: Words) -> bool:
    return bool((ascending[1:] != ascending[:-1]).all())
