"""Simulated traffic for many series at once, drawn as Poisson counts per fine bin."""

from collections.abc import Callable
from dataclasses import dataclass

import numba
import numpy as np
from scipy.special import expit, logit

from monitor.arrays import Floats
from monitor.events import CLUSTER_GROUPS
from monitor.stats.grid import BINS, EDGES
from monitor.stats.sums import ERRORS, FIRST_GROUP, NO_GROUP, TRAFFIC, WIDTH, Sums
from monitor.times import HOUR, parse_duration

Truth = Callable[[Floats], Floats]
"""The true log-odds, given the log-odds x that the model computed."""


def sound(x: Floats) -> Floats:
    return x


def normal(mean: float, deviation: float) -> tuple[Floats, Floats]:
    """Log-odds on a fine grid, and the share of rows at each."""
    z = np.linspace(-6, 6, 60_000)
    density = np.exp(-z * z / 2)
    return mean + deviation * z, density / density.sum()


def discrete(shares: dict[float, float]) -> tuple[Floats, Floats]:
    return logit(np.array(list(shares))), np.array(list(shares.values()))


@dataclass(frozen=True)
class Stream:
    name: str
    scores: tuple[Floats, Floats]
    rows_per_hour: float
    pane: int = HOUR
    windows: tuple[str, ...] = ("1d", "7d")
    cluster_rows: int = 0
    """Rows come in clusters of this many identical ones."""
    decimals: int | None = None
    """The model rounds what it reports."""
    truth: Truth = sound
    missing: float = 0.0
    """The share of positives that count as 0, in every window."""
    unseen: float = 0.0
    """What the rules are told of that share."""

    def cells(self, truth: Truth) -> tuple[Floats, Floats]:
        """Each occupied bin's mean probability, and its expected 0s and 1s per pane."""
        x, shares = self.scores
        stated = np.round(expit(x), 12 if self.decimals is None else self.decimals)
        bins = np.maximum(np.searchsorted(EDGES, stated) - 1, 0)
        positive = expit(truth(x)) * (1 - self.missing)
        rows, total, ones = (np.bincount(bins, shares * v, BINS) for v in (1, stated, positive))
        kept = rows > 1e-7
        expected = np.column_stack([rows - ones, ones])[kept].ravel()
        return total[kept] / rows[kept], expected * self.rows_per_hour * self.pane / HOUR


class Traffic:
    """The newest pane and the sliding windows of `count` independent series of one stream."""

    def __init__(self, stream: Stream, count: int, lengths: set[int], seed: list[int]) -> None:
        self.stream, self.count, self.panes = stream, count, 0
        self._random = np.random.default_rng(seed)
        p, self._expected = stream.cells(stream.truth)
        cells = 2 * len(p)
        # The product's own sums of one row of each kind. Every table is a sum of multiples.
        group = np.full(cells, 0 if stream.cluster_rows else NO_GROUP, np.uint8)
        labels = np.tile([0.0, 1.0], len(p))
        units = Sums.of_rows(cells, np.arange(cells), np.repeat(p, 2), labels, group)
        self._slots = units.bins[:, :, 0].argmax(axis=1)
        self._in_bin = units.table[np.arange(cells), self._slots]
        self._in_totals = units.table[:, ERRORS:TRAFFIC].reshape(cells, -1)
        self._in_group = units.table[:, FIRST_GROUP].copy()
        width = cells + (CLUSTER_GROUPS * WIDTH if stream.cluster_rows else 0)
        self._history = np.zeros((max(lengths) + 1, count, width), np.float32)
        self._counts = {length: np.zeros((count, width)) for length in lengths}
        self._sums = {length: Sums.empty(count) for length in lengths}

    def become(self, truth: Truth) -> None:
        _, self._expected = self.stream.cells(truth)

    def advance(self) -> None:
        history, cells = self._history, len(self._slots)
        newest = history[self.panes % len(history)]
        size = self.stream.cluster_rows or 1
        draws = self._random.poisson(self._expected / size, (self.count, cells))
        newest[:, :cells] = size * draws
        if self.stream.cluster_rows:
            series, cell = np.divmod(np.repeat(np.arange(draws.size), draws.ravel()), cells)
            group = self._random.integers(CLUSTER_GROUPS, size=len(series))
            groups = np.zeros((self.count, CLUSTER_GROUPS, WIDTH))
            np.add.at(groups, (series, group), size * self._in_group[cell])
            newest[:, cells:] = groups.reshape(self.count, -1)
        for length, counts in self._counts.items():
            counts += newest
            counts -= history[(self.panes - length) % len(history)]
        self.panes += 1

    def sums(self, length: int) -> Sums:
        """Of the newest `length` panes. The next call for that length overwrites them."""
        counts, cells = self._counts[length], len(self._slots)
        table = self._sums[length].table
        _fill_bins(table, counts, self._slots, self._in_bin)
        totals = counts[:, :cells] @ self._in_totals
        table[:, ERRORS:TRAFFIC] = totals.reshape(self.count, -1, WIDTH)
        if self.stream.cluster_rows:
            table[:, FIRST_GROUP:] = counts[:, cells:].reshape(self.count, -1, WIDTH)
        return self._sums[length]


def panes_in(window: str, stream: Stream) -> int:
    return parse_duration(window) // stream.pane


@numba.njit(cache=True)
def _fill_bins(table: Floats, counts: Floats, slots: np.ndarray, in_bin: Floats) -> None:
    for series in range(len(table)):
        for zeros in range(0, len(slots), 2):
            for column in range(WIDTH):
                table[series, slots[zeros], column] = (
                    counts[series, zeros] * in_bin[zeros, column]
                    + counts[series, zeros + 1] * in_bin[zeros + 1, column]
                )
