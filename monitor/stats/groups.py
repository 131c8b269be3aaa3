"""Weighted groups of rows: what fine bins and raw rows both become before statistics are taken."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats, Ints, Mask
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
        n, positives, total, squares, products = self.table
        mean = np.clip(total / n, self.lower, self.upper)
        deviation = np.sqrt(np.maximum(squares / n - mean * mean, 0))
        spread = np.minimum(deviation, np.minimum(mean - self.lower, self.upper - mean))
        split = spread > 1e-5 * mean
        spread, half = spread[split], n[split] / 2
        both = positives[split]
        above = both / 2 + (products[split] - mean[split] * both) / (2 * spread)
        above = np.clip(above, np.maximum(both - half, 0), np.minimum(both, half))

        firsts = np.concatenate([[0], np.cumsum(1 + split)])
        source = np.repeat(np.arange(len(n)), 1 + split)
        p, rows, ones = mean[source], n[source], positives[source]
        low = firsts[:-1][split]
        p[low] -= spread
        p[low + 1] += spread
        rows[low] = rows[low + 1] = half
        ones[low], ones[low + 1] = both - above, above
        return Points(firsts[self.starts], p, logit(p), rows, ones, ~split[source])
