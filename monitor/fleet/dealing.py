"""Sort rows by ledger partition, in one pass that keeps their order within each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.arrays import Ints
from monitor.jit import bare_kernel, inline
from monitor.join.rows import HALF, LOW, META, WORDS, copy_row


class Packed(NamedTuple):
    rows: Ints
    offsets: Ints
    """Of the input records that they came from."""


def deal(pieces: Sequence[Packed], partitions: int) -> tuple[Packed, Ints]:
    """The rows, each with the low half of its offset as its note, and where each piece's rows end
    in each partition, by [partition, piece]."""
    counts = np.zeros((len(pieces), partitions), np.int64)
    for piece, own in zip(pieces, counts, strict=True):
        _count(piece.rows, own)
    ends = np.cumsum(counts.T).reshape(partitions, -1)
    dealt = Packed(np.empty((ends[-1, -1], WORDS), np.int64), np.empty(ends[-1, -1], np.int64))
    for piece, places in zip(pieces, np.ascontiguousarray(ends.T - counts), strict=True):
        _scatter(*piece, places, *dealt)
    return dealt, ends


@inline
def _partition_of(low: int, partitions: int) -> int:
    """The join's buckets and filters use other bits."""
    return (low >> 32 & HALF) * partitions >> 32


@bare_kernel
def _count(rows: Ints, counts: Ints) -> None:
    for row in range(len(rows)):
        counts[_partition_of(rows[row, LOW], len(counts))] += 1


@bare_kernel
def _scatter(rows: Ints, offsets: Ints, places: Ints, dealt: Ints, dealt_offsets: Ints) -> None:
    for row in range(len(rows)):
        partition = _partition_of(rows[row, LOW], len(places))
        place = places[partition]
        places[partition] += 1
        copy_row(rows, row, dealt, place)
        dealt[place, META] = offsets[row] << 32 | rows[row, META] & HALF
        dealt_offsets[place] = offsets[row]
