"""Weighted groups of rows: what fine bins and raw rows both become before statistics are taken."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats, Ints, Mask
from monitor.jit import kernel
from monitor.stats.grid import EDGES
from monitor.stats.sums import SLOTS, WIDTH, Sums

LOGIT_CLIP = 1e-6


def logit(p: Floats) -> Floats:
    """Log-odds of p clipped to [1e-6, 1 − 1e-6], so that 0 and 1 stay in."""
    clipped = np.clip(p, LOGIT_CLIP, 1 - LOGIT_CLIP)
    return np.log(clipped / (1 - clipped))


def series_totals(starts: Ints, values: Floats) -> Floats:
    """Sum each series' stretch of `values`, which may be empty."""
    occupied = starts[1:] > starts[:-1]
    totals = np.zeros(len(occupied))
    totals[occupied] = np.add.reduceat(values, starts[:-1][occupied])
    return totals


class Points(NamedTuple):
    """Rows placed at single probabilities, ascending within each series."""

    starts: Ints
    p: Floats
    logits: Floats
    n: Floats
    positives: Floats
    tied: Mask
    """The rows really share this probability, and are not a stand-in for a spread of them."""


@dataclass(frozen=True)
class Groups:
    """Occupied, disjoint ranges of probability, ascending within each series."""

    starts: Ints
    """Series k has the groups from starts[k] up to starts[k + 1]."""
    table: Floats
    """Shape (5, groups): n, Σy, Σp, Σp², Σpy."""
    lower: Floats
    upper: Floats

    @classmethod
    def of_sums(cls, sums: Sums) -> "Groups":
        series, bins = np.nonzero(sums.bins[:, :, 0] > 0)
        table = sums.table.reshape(-1, WIDTH).take(series * SLOTS + bins, axis=0)
        starts = np.searchsorted(series, np.arange(len(sums) + 1))
        return cls(starts, np.ascontiguousarray(table.T), EDGES[bins], EDGES[bins + 1])

    @classmethod
    def chained(cls, parts: Sequence["Groups"]) -> "Groups":
        """One series, from consecutive stretches of it."""
        return cls(
            np.array([0, sum(len(part.lower) for part in parts)]),
            np.concatenate([part.table for part in parts], axis=1),
            np.concatenate([part.lower for part in parts]),
            np.concatenate([part.upper for part in parts]),
        )

    @property
    def count(self) -> int:
        """How many series."""
        return len(self.starts) - 1

    @cached_property
    def series(self) -> Ints:
        return np.repeat(np.arange(self.count), np.diff(self.starts))

    @cached_property
    def places(self) -> Ints:
        """Each group's position within its series."""
        return np.arange(len(self.lower)) - self.starts[self.series]

    @cached_property
    def ranks(self) -> Floats:
        """The rows in a series' lower groups, plus half the group's own."""
        below = np.concatenate([[0], np.cumsum(self.table[0])])
        ranks: Floats = below[:-1] - below[self.starts[self.series]] + self.table[0] / 2
        return ranks

    def totals(self, values: Floats) -> Floats:
        return series_totals(self.starts, values)

    def merged(self, opens: Mask) -> "Groups":
        """Join each group to the one before it, unless it `opens` a new one or a series."""
        opens = opens.copy()
        opens[self.starts[self.starts < len(opens)]] = True
        firsts = np.flatnonzero(opens)
        lasts = np.append(firsts, len(opens))[1:] - 1
        return Groups(
            np.searchsorted(firsts, self.starts),
            np.add.reduceat(self.table, firsts, axis=1),
            self.lower[firsts],
            self.upper[lasts],
        )

    @cached_property
    def points(self) -> Points:
        """One point for a tied group; else two, which keep its mean, spread and covariance."""
        room = 2 * len(self.lower)
        firsts, found = np.zeros(len(self.lower) + 1, np.int64), np.empty((3, room))
        tied = np.empty(room, np.bool_)
        _place(self.table, self.lower, self.upper, firsts, found, tied)
        p, n, positives = found[:, : firsts[-1]]
        return Points(firsts[self.starts], p, logit(p), n, positives, tied[: firsts[-1]])


@kernel
def _place(
    table: Floats, lower: Floats, upper: Floats, firsts: Ints, points: Floats, tied: Mask
) -> None:
    for group in range(len(lower)):
        n, positives, at = table[0, group], table[1, group], firsts[group]
        mean = min(max(table[2, group] / n, lower[group]), upper[group])
        deviation = math.sqrt(max(table[3, group] / n - mean * mean, 0.0))
        spread = min(deviation, mean - lower[group], upper[group] - mean)
        if spread <= 1e-5 * mean:
            points[0, at], points[1, at], points[2, at] = mean, n, positives
            tied[at] = True
            firsts[group + 1] = at + 1
            continue
        above = positives / 2 + (table[4, group] - mean * positives) / (2 * spread)
        above = min(max(above, positives - n / 2, 0.0), positives, n / 2)
        points[0, at], points[1, at], points[2, at] = mean - spread, n / 2, positives - above
        points[0, at + 1], points[1, at + 1], points[2, at + 1] = mean + spread, n / 2, above
        tied[at] = tied[at + 1] = False
        firsts[group + 1] = at + 2
