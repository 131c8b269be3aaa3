"""Rows to the sums and weighted groups that statistics take."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats, Ints, Words
from monitor.errors import InputError
from monitor.events import CLUSTER_GROUPS
from monitor.report.rows import Rows
from monitor.stats.grid import EDGES
from monitor.stats.groups import Groups
from monitor.stats.isotonic import block_openings
from monitor.stats.options import Options, fixed_edges
from monitor.stats.statistics import Statistics
from monitor.stats.sums import NO_GROUP, Sums

_CHUNK = 1 << 16
"""Rows handled at once: few enough that their temporary columns stay in the CPU's cache."""
_MOST_DISTINCT_BINS = 20_000
_SEED = 0


class Summed(NamedTuple):
    statistics: Statistics
    clusters: Sums | None
    """One series per occupied cluster group."""


def summed(rows: Rows, options: Options, most_groups: int) -> Summed:
    """The statistics of some rows, whatever their order.

    Up to `most_groups` distinct probabilities, each is a group. Beyond that, neighbours are merged,
    but never across a bin edge, a threshold or an isotonic block, so those results stay exact.
    """
    # The bits of a float from 0 to 1 sort as it does, and leave room for the label.
    keys = rows.p.view(np.uint64) << np.uint64(1)
    keys |= rows.y
    keys.sort()
    clusters = None
    if rows.groups is None:
        halves = _random_halves(keys)
    else:
        clusters = cluster_sums(rows)
        halves = _total(clusters, slice(0, None, 2)), _total(clusters, slice(1, None, 2))
    whole = _total(Sums.stacked(halves), slice(None))
    groups = _groups(keys, options, most_groups)
    return Summed(Statistics(whole, options, groups=groups, halves=halves), clusters)


def plain_sums(rows: Rows) -> Sums:
    """The rows as one series."""
    if rows.groups is not None:
        return _total(cluster_sums(rows), slice(None))
    return _unclustered(1, np.zeros(len(rows), np.int64), rows.p, rows.y.astype(np.float64))


def cluster_sums(rows: Rows) -> Sums:
    assert rows.groups is not None
    series = rows.groups.astype(np.int64)
    sums = Sums.of_rows(CLUSTER_GROUPS, series, rows.p, rows.y.astype(np.float64), rows.groups)
    occupied = np.isfinite(sums.extremes[:, 0])
    return Sums(sums.table[occupied], sums.extremes[occupied])


def _unclustered(count: int, series: Ints, p: Floats, y: Floats) -> Sums:
    return Sums.of_rows(count, series, p, y, np.full(len(p), NO_GROUP, np.uint8))


def _total(sums: Sums, chosen: slice) -> Sums:
    least, greatest = sums.extremes[chosen].T
    extremes = [[least.min(initial=np.inf), greatest.max(initial=-np.inf)]]
    return Sums(sums.table[chosen].sum(axis=0, keepdims=True), np.array(extremes))


def _chunks(keys: Words) -> Iterator[tuple[int, Floats, Floats]]:
    """Each stretch's first rank, probabilities and labels. Equal probabilities stay together."""
    start, one = 0, np.uint64(1)
    while start < len(keys):
        end = int(keys.searchsorted(keys[min(start + _CHUNK, len(keys)) - 1] | one, "right"))
        chunk = keys[start:end]
        yield start, (chunk >> one).view(np.float64), (chunk & one).astype(np.float64)
        start = end


def _random_halves(keys: Words) -> tuple[Sums, Sums]:
    generator = np.random.default_rng(_SEED)
    parts = Sums.stacked(
        [_unclustered(2, generator.integers(2, size=len(p)), p, y) for _, p, y in _chunks(keys)]
    )
    return _total(parts, slice(0, None, 2)), _total(parts, slice(1, None, 2))


def _groups(keys: Words, options: Options, most_groups: int) -> Groups:
    distinct = 1 + np.count_nonzero(keys[1:] ^ keys[:-1] > 1)
    if options.binning == "distinct":
        most_groups = _MOST_DISTINCT_BINS
        if distinct > most_groups:
            raise InputError(
                f"one bin per distinct probability would make {distinct:,} bins, and the most is "
                f"{most_groups:,}; use isotonic binning, or round the probabilities"
            )
    cuts = np.concatenate([EDGES[1:], (fixed_edges(options) or [])[1:], options.thresholds])
    quantiles = [most_groups]
    if options.binning == "equal_count" and isinstance(options.bins, int):
        quantiles.append(options.bins)

    parts = []
    for start, p, y in _chunks(keys):
        firsts = np.flatnonzero(np.concatenate([[True], p[1:] != p[:-1]]))
        n = np.diff(firsts, append=len(p)).astype(np.float64)
        if len(firsts) < len(p):
            p, y = p[firsts], np.add.reduceat(y, firsts)
        part = Groups(np.array([0, len(p)]), np.stack([n, y, n * p, n * p * p, y * p]), p, p)
        if distinct > most_groups:
            # A block of the whole cannot end inside a block of a stretch.
            opens = block_openings(part.starts, n, y)
            above = p.searchsorted(cuts, "right")
            opens[above[above < len(p)]] = True
            ranks = start + firsts + n / 2
            for count in quantiles:
                shares = (ranks * count / len(keys)).astype(np.int64)
                opens[1:] |= shares[1:] != shares[:-1]
            part = part.merged(opens)
        parts.append(part)
    return Groups.chained(parts)
