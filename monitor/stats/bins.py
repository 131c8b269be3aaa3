"""The coarse bins of the Murphy decomposition, and counts above thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.arrays import Floats
from monitor.stats.groups import Groups
from monitor.stats.isotonic import pooled
from monitor.stats.options import Options, fixed_edges, rule_text
from monitor.stats.ratio import ratio

Z_95 = 1.959963984540054


@dataclass(frozen=True)
class Bins:
    """Every array has shape (series, bins). A bin with no rows has NaN for its rates."""

    rule: str
    """Such as "10 equal-width bins"."""
    lower: Floats
    upper: Floats
    """A bin includes its upper edge. Where the data decides the edges, a series with fewer bins
    than another is padded with empty ones whose edges are NaN."""
    samples: Floats
    positives: Floats
    mean_prediction: Floats

    @classmethod
    def of(cls, groups: Groups, options: Options) -> "Bins":
        edges = fixed_edges(options)
        if edges is None:
            groups = _chosen_by_data(groups, options)
            places, width = groups.places, int(np.diff(groups.starts).max(initial=0))
        else:
            places, width = np.searchsorted(edges[1:-1], groups.upper), len(edges) - 1
        shape, cells = (groups.count, width), groups.series * width + places
        samples, positives, total = (
            np.bincount(cells, column, groups.count * width).reshape(shape).astype(np.float64)
            for column in groups.table[:3]
        )
        lower, upper = np.full((2, *shape), np.nan)
        if edges is None:
            lower.flat[cells], upper.flat[cells] = groups.lower, groups.upper
        else:
            lower[:], upper[:] = edges[:-1], edges[1:]
        mean = np.clip(ratio(total, samples), lower, upper)
        return cls(rule_text(options), lower, upper, samples, positives, mean)

    @classmethod
    def stacked(cls, parts: Sequence["Bins"]) -> "Bins":
        """The series of all the parts, in order."""
        width = max(part.lower.shape[1] for part in parts)

        def column(name: str, padding: float) -> Floats:
            tables = (getattr(part, name) for part in parts)
            padded = [
                np.pad(table, ((0, 0), (0, width - table.shape[1])), constant_values=padding)
                for table in tables
            ]
            return np.concatenate(padded)

        edges = column("lower", np.nan), column("upper", np.nan)
        counts = column("samples", 0), column("positives", 0)
        return cls(parts[0].rule, *edges, *counts, column("mean_prediction", np.nan))

    @cached_property
    def observed_rate(self) -> Floats:
        return ratio(self.positives, self.samples)

    @cached_property
    def gap(self) -> Floats:
        """Observed rate less mean prediction: above 0, the predictions are too low."""
        return self.observed_rate - self.mean_prediction

    def interval(self, design_effect: Floats | float = 1.0) -> tuple[Floats, Floats]:
        """Wilson's 95% interval for each observed rate, with a design effect per series."""
        rate = self.observed_rate
        k = ratio(Z_95**2 * np.reshape(design_effect, (-1, 1)), self.samples)
        k = np.minimum(k, 1e100)  # Squaring must not overflow.
        reach = np.sqrt(k * rate * (1 - rate) + k * k / 4)
        return (
            np.clip((rate + k / 2 - reach) / (1 + k), 0, rate),
            np.clip((rate + k / 2 + reach) / (1 + k), rate, 1),
        )

    def mean(self, values: Floats) -> Floats:
        """Each series' mean of a value per bin, weighted by rows."""
        return ratio(np.nansum(self.samples * values, axis=1), self.samples.sum(axis=1))


def _chosen_by_data(groups: Groups, options: Options) -> Groups:
    if options.binning == "isotonic":
        return pooled(groups)
    if options.binning == "distinct":
        return groups
    # A group goes whole to the bin of its middle row, so equal predictions are never split.
    bins = np.floor(groups.ranks * options.bins / groups.totals(groups.table[0])[groups.series])
    return groups.merged(np.diff(bins, prepend=-1) != 0)


@dataclass(frozen=True)
class Thresholds:
    """What acting on predictions above each level would do. Arrays have shape (series, levels)."""

    levels: tuple[float, ...]
    samples: Floats
    """Rows whose probability is above the level."""
    positives: Floats
    precision: Floats
    recall: Floats

    @classmethod
    def of(cls, groups: Groups, options: Options) -> "Thresholds":
        levels = tuple(sorted(set(options.thresholds)))
        samples, positives = np.zeros((2, groups.count, len(levels)))
        for index, level in enumerate(levels):
            above = groups.upper > level
            samples[:, index] = groups.totals(groups.table[0] * above)
            positives[:, index] = groups.totals(groups.table[1] * above)
        recall = ratio(positives, groups.totals(groups.table[1])[:, None])
        return cls(levels, samples, positives, ratio(positives, samples), recall)

    @classmethod
    def stacked(cls, parts: Sequence["Thresholds"]) -> "Thresholds":
        """The series of all the parts, in order."""
        tables = ((part.samples, part.positives, part.precision, part.recall) for part in parts)
        return cls(parts[0].levels, *map(np.concatenate, zip(*tables, strict=True)))
