"""One search for label gaps: lulls that break the feed's rhythm."""

import msgspec
import numpy as np

from monitor.arrays import Mask
from monitor.feed.lulls import MADE_UP, Lulls, find_lulls, under_half, under_usual
from monitor.feed.pulse import MIN_REFERENCE_LABELS, Grid, Pulse
from monitor.feed.rhythm import breaks_rhythm
from monitor.times import DAY, WEEK

EDGE_CELLS = 4


class Gap(msgspec.Struct, frozen=True):
    """A stretch of label time."""

    start: int
    end: int
    source: str | None
    """None for the task's labels as a whole."""
    share: float
    """Of the usual rate."""
    open: bool


def search(pulse: Pulse, grid: Grid, loading: int) -> tuple[list[Gap], bool]:
    """The gaps, and whether the newest labels may be the start of another.

    A lull that starts at `loading` or later sets no new level.
    """
    trusted = np.ones(grid.size, dtype=np.bool_)
    lulls, certain, doubtful = _odd_lulls(pulse, grid, loading, trusted)
    # A gap lowers the usual level after it, which would hide the next one.
    for index in certain:
        trusted[max(lulls.starts[index] - pulse.known_after, 0) : lulls.ends[index]] = False
    complete = slice(max(grid.size - pulse.known_after, 0))
    if certain and pulse.reference[0][complete] @ trusted[complete] >= MIN_REFERENCE_LABELS:
        lulls, certain, doubtful = _odd_lulls(pulse, grid, loading, trusted)
    recent = grid.size - 1 - lulls.ends <= grid.cells(DAY)
    still_open = lulls.pending & ~lulls.levelled & recent
    # The cell on either side may have lost up to half of its labels.
    gaps = [
        Gap(
            start=grid.time(lulls.starts[index] - 1),
            end=grid.time(lulls.ends[index] + 1),
            source=pulse.source,
            share=float(lulls.seen[index] / lulls.expected[index]),
            open=bool(still_open[index]),
        )
        for index in certain
    ]
    return gaps, bool(still_open[doubtful].any())


def _odd_lulls(
    pulse: Pulse, grid: Grid, loading: int, trusted: Mask
) -> tuple[Lulls, list[int], list[int]]:
    """Every lull, then of those that break the rhythm, the certain and the doubtful."""
    usual = pulse.usual(trusted, grid.cells(DAY))
    lag, fresh = pulse.known_after + pulse.span, grid.cells(loading - grid.origin)
    lulls = find_lulls(pulse.seen, pulse.due, usual, grid.cells(WEEK), lag, fresh)
    odd = np.flatnonzero(breaks_rhythm(lulls, DAY / grid.step))
    certain: list[int] = []
    doubtful: list[int] = []
    if len(odd):
        least = usual[lulls.starts[odd]] * pulse.demand.at_least(lulls.starts[odd], lulls.ends[odd])
        for index, seen, expected in zip(odd.tolist(), lulls.seen[odd], least, strict=True):
            cells = slice(lulls.starts[index], lulls.ends[index])
            shortfall = (expected - seen) * (1 - lulls.recovered[index])
            if _came_at_other_times(pulse, cells, usual[cells.start], shortfall):
                continue
            if lulls.significant[index] and under_half(seen, expected):
                certain.append(index)
            elif under_usual(seen, expected):
                doubtful.append(index)
    return lulls, certain, doubtful


def _came_at_other_times(pulse: Pulse, lull: slice, level: float, shortfall: float) -> bool:
    """Whether the predictions that a lull should have answered have their labels all the same.

    Delays that differ from burst to burst, or change for good, leave lulls but lose nothing.
    """
    if pulse.source:
        # Another source may have labelled them, with values that this one was to correct.
        return False
    asked = slice(max(lull.start - pulse.demand.wait - 1, 0), lull.stop)
    labelled, predicted = (values[asked] for values in pulse.reference)
    if (predicted - labelled).sum() * pulse.labels_per_row < shortfall / 2:
        return True
    if np.maximum(level * predicted - labelled * pulse.labels_per_row, 0).sum() >= shortfall / 2:
        return False
    # They have their usual share, but a rising share could hide a loss. So the lull must be no
    # more than the edge of a burst, or its labels must be seen to have come just before it.
    seen, due = (values[asked.start : lull.start][::-1] for values in (pulse.seen, pulse.due))
    near = level * (np.cumsum(due) - due) <= 2 * shortfall
    surplus = np.cumsum(seen - level * due)[near].max(initial=0)
    return bool(np.count_nonzero(pulse.due[lull]) <= EDGE_CELLS or surplus >= MADE_UP * shortfall)
