"""Labels on an even grid of label time, beside the labels that the predictions call for."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monitor.arrays import Floats, Ints, Mask
from monitor.feed.facts import FeedFacts
from monitor.sums.delays import DELAY_EDGES
from monitor.times import WEEK

CELLS_PER_DELAY = 200
"""A gap excludes `settle_after` before it, so a finer grid would gain little."""
MAX_CELLS = 200_000
MIN_REFERENCE_LABELS = 30


def cell_length(pane: int, settle_after: int) -> int:
    return pane * max(1, -(-settle_after // (pane * CELLS_PER_DELAY)))


@dataclass(frozen=True, slots=True)
class Grid:
    origin: int
    step: int
    size: int
    """The last cell holds the clock, so it is incomplete."""

    @classmethod
    def covering(cls, since: int, clock: int, step: int) -> "Grid":
        first = max(since // step, clock // step - MAX_CELLS)
        return cls(first * step, step, clock // step - first + 1)

    def cells(self, duration: int) -> int:
        return -(-duration // self.step)

    def time(self, cell: int) -> int:
        return self.origin + int(cell) * self.step


@dataclass(frozen=True, slots=True)
class Demand:
    """When the predictions call for their labels, going by a histogram of delays."""

    predictions: Floats
    histogram: Floats
    step: int
    wait: int
    """`settle_after`, in cells. Labels that take longer are not waited for."""

    def per_cell(self) -> Floats:
        size = len(self.predictions)
        lags = (np.arange(min(self.wait + 1, size)) + 0.5) * self.step
        arrived = np.interp(lags, DELAY_EDGES, np.cumsum(self._shares()))
        due = np.convolve(self.predictions, np.diff(arrived, prepend=0))[:size]
        due[-1] = 0
        return due.astype(np.float64, copy=False)

    def at_least(self, starts: Ints, ends: Ints) -> Floats:
        """In each stretch, if the delays all lie at one end of their buckets, as fixed ones may."""
        before = np.concatenate(([0.0], np.cumsum(self.predictions)))

        def due(delays: Ints) -> Floats:
            lags = np.rint(delays / self.step).astype(np.int64)[:, None]
            counts = before[np.maximum(ends - lags, 0)] - before[np.maximum(starts - lags, 0)]
            return np.asarray(self._shares() @ counts, dtype=np.float64)

        return np.minimum(due(DELAY_EDGES), due(np.concatenate(([0], DELAY_EDGES[:-1]))))

    def _shares(self) -> Floats:
        return self.histogram[:-1] / float(self.histogram.sum())


@dataclass(frozen=True, slots=True)
class Pulse:
    """The labels of the task, or of one of its sources."""

    source: str | None
    seen: Floats
    demand: Demand
    due: Floats
    labels_per_row: float
    """`seen` counts labels, while `due` counts predictions, which several models may share."""
    reference: tuple[Floats, Floats]
    """Labelled predictions and all predictions per cell, whose ratio is the usual level."""
    known_after: int
    """The cells until the reference of a cell is complete."""
    span: int
    """The cells over which the usual level is measured."""

    def usual(self, trusted: Mask, day: int) -> Floats:
        """Per cell, the lower level of the two spans before it: a short surge is no yardstick.

        The first day with labels stands in for spans before it.
        """
        labelled, predicted = (
            np.concatenate(([0.0], np.cumsum(values * trusted))) for values in self.reference
        )
        first = int(np.searchsorted(labelled, 0, side="right")) - 1
        if self.source:
            # A source's first labels may be a batch that answers predictions from before the grid.
            first = min(first + day, len(trusted))

        def level(ends: Ints, cells: int, labels: int) -> Floats:
            """Over these many cells, or as many more as hold these many labels."""
            enough = np.searchsorted(labelled, labelled[ends] - labels, side="right") - 1
            starts = np.maximum(np.minimum(ends - cells, enough), first)
            whole = np.maximum(predicted[ends] - predicted[starts], 1)
            share: Floats = np.maximum(labelled[ends] - labelled[starts], 0) / whole
            return share

        size = len(trusted)
        spans = level(np.arange(size + 1), self.span, MIN_REFERENCE_LABELS)
        known = np.arange(size) - self.known_after
        enough = int(np.searchsorted(labelled, labelled[first] + MIN_REFERENCE_LABELS))
        warm = max(first + day, enough)
        warm = min(warm, max(size - 1 - self.known_after, first + 1), size)
        # By label time, a span that ends just after a batch holds one too many.
        lags = (0, self.span // 2, self.span) if self.source else (0, self.span)
        usual: Floats = np.min([spans[np.maximum(known - lag, warm)] for lag in lags], axis=0)
        if self.source is None and 0 < first < size:
            # Labels that begin late cover their first panes in part, so take the best day.
            ramp = np.arange(min(first + day, size), min(first + self.known_after + day, size) + 1)
            best = level(ramp, day, 3 * MIN_REFERENCE_LABELS).max()
            if best * predicted[first] > MIN_REFERENCE_LABELS:
                usual[:first] = best
        return usual * self.labels_per_row


def pulses(facts: FeedFacts, grid: Grid, delays: Floats, settle_after: int) -> Iterator[Pulse]:
    """The task's pulse, then each source's if it has several. `delays` is a histogram per class."""
    timeline = facts.timeline
    rows = timeline.between(grid.origin, grid.time(grid.size))
    cells = (timeline.starts[rows] - grid.origin) // grid.step

    def gridded(values: Ints) -> Floats:
        return np.bincount(cells, values[rows], grid.size).astype(np.float64, copy=False)

    predictions, joined = gridded(timeline.predictions), gridded(timeline.joined)
    wait, week = grid.cells(settle_after), grid.cells(WEEK)
    demand = Demand(predictions, delays.sum(axis=0), grid.step, wait)
    per_row = min(1.0, float(timeline.matched[rows].sum() + 1) / float(joined.sum() + 1))
    reference = gridded(timeline.labelled), predictions
    yield Pulse(None, joined * per_row, demand, demand.per_cell(), per_row, reference, wait, week)

    total = sum(int(counts[rows].sum()) for counts in facts.labels_by_source.values())
    sizes = delays.sum(axis=1)
    for source, counts in facts.labels_by_source.items():
        seen = gridded(counts)
        # Sources are usually split by class, so one follows the class that it resembles in size.
        unlike = np.abs(sizes / sizes.sum() - seen.sum() / max(total, 1))
        histogram = delays[np.argmin(np.where(sizes > 0, unlike, np.inf))]
        demand = Demand(predictions, histogram, grid.step, wait)
        due = demand.per_cell()
        # At first, `due` lacks the predictions from before the grid, which would inflate the level.
        reference = seen, np.concatenate((predictions[:wait], due[wait:]))
        yield Pulse(source, seen, demand, due, 1.0, reference, 0, max(week, wait))
