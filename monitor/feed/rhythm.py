"""Which lulls are just the feed's way: nights, weekends, batches, or labels that come in lumps."""

import numpy as np

from monitor.arrays import Ints, Mask
from monitor.feed.lulls import MADE_UP, Lulls

ALIKE = 0.75
"""A lull's twin spans at least this share of it."""


def breaks_rhythm(lulls: Lulls, day: float) -> Mask:
    """The lulls that were not made up for, do not recur and stand out. `day` is in cells."""
    short = (lulls.significant | lulls.pending) & (lulls.recovered < MADE_UP)
    if not short.any():
        return short
    regular = _recurs(lulls, _shifted(lulls, day)) | _recurs(lulls, _shifted(lulls, 7 * day))
    odd = short & ~regular & ~_recurs(lulls, _adjoining(lulls))
    if odd.any():
        # Nights and weekends are no rivals: they would excuse a like loss at any other time.
        odd &= _rivals(lulls, odd, ~regular & lulls.significant, 1 / 2, day) < 4
        odd &= _rivals(lulls, odd, ~regular & short, 1 / 4, day) < 10
    return odd


def _recurs(lulls: Lulls, twins: Ints) -> Mask:
    """It has two twins. One is enough while it waits to be made up for, if that one was."""
    recovered = lulls.recovered[twins]
    # Weekends that Monday always makes up for do not excuse one that it does not.
    leeway = 0.5 + 1 / np.sqrt(lulls.expected)
    like = (twins >= 0) & (lulls.pending | (recovered <= lulls.recovered + leeway))
    promising = lulls.pending & (like & (recovered >= MADE_UP)).any(axis=0)
    recurs: Mask = promising | (like.sum(axis=0) >= 2)
    return recurs


def _shifted(lulls: Lulls, period: float) -> Ints:
    """Shape (4, lulls): the twin one and two periods either way, or -1."""
    shifts = np.array([[-2], [-1], [1], [2]]) * period
    starts, ends = lulls.starts + shifts, lulls.ends + shifts
    twins = np.searchsorted(lulls.starts, (starts + ends) / 2, side="right") - 1
    overlap = np.minimum(ends, lulls.ends[twins]) - np.maximum(starts, lulls.starts[twins])
    lengths = lulls.ends - lulls.starts
    return np.where((overlap >= ALIKE * lengths) & (lengths <= period), twins, -1)


def _adjoining(lulls: Lulls) -> Ints:
    """Shape (4, lulls): the two on either side, if as long and only batches apart, or -1."""
    own = np.arange(len(lulls.starts))
    twins = np.clip(own + np.array([[-2], [-1], [1], [2]]), -1, len(own))
    twins[twins == len(own)] = -1
    lengths = lulls.ends - lulls.starts
    apart = np.maximum(lulls.starts[twins] - lulls.ends, lulls.starts - lulls.ends[twins])
    close = apart <= np.array([[1.5], [0.25], [0.25], [1.5]]) * lengths[twins]
    return np.where(close & (lengths[twins] >= ALIKE * lengths), twins, -1)


def _rivals(lulls: Lulls, asked: Mask, among: Mask, share: float, day: float) -> Ints:
    """How many other lulls within two weeks are at least this share as long."""
    first, last = np.searchsorted(lulls.starts, (lulls.starts - 14 * day, lulls.starts + 14 * day))
    # Rounding lengths to quarter octaves keeps this linear in the number of lulls.
    sizes = np.floor(4 * np.log2(lulls.ends - lulls.starts))
    counts = np.zeros(len(sizes), dtype=np.int64)
    for size in np.unique(sizes[asked]):
        before = np.concatenate(([0], np.cumsum(among & (sizes >= size + 4 * np.log2(share)))))
        counts = np.where(sizes == size, before[last] - before[first] - among, counts)
    return counts
