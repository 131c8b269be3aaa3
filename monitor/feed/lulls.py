"""Stretches in which labels came at under half their usual rate.

Time is a grid of equal cells. `due` is the predictions whose labels belong in each cell, given the
measured delays, and `usual` is the share of them that ordinarily gets one.
"""

import math
from dataclasses import dataclass

import numpy as np

from monitor.arrays import Floats, Ints, Mask
from monitor.jit import inline, kernel

MIN_DEVIANCE = 14.0
"""Against half the usual rate. With no label at all, it takes 14 expected."""
FAINT_DEVIANCE = 8.0
"""Against the whole usual rate. So faint a lull is no gap, but can show that another recurs."""
MADE_UP = 0.8
"""A lull was only a delay if this share of its shortfall follows it."""
MIN_LEVEL_LABELS = 10


@dataclass(frozen=True, slots=True)
class Lulls:
    """In order and disjoint. Positions are cells, and an end is exclusive."""

    starts: Ints
    ends: Ints
    expected: Floats
    seen: Floats
    recovered: Floats
    """The share of the shortfall that came soon after."""
    pending: Mask
    """It goes on, or ended too recently to tell whether it will be made up for."""
    levelled: Mask
    """It ends because its level became the usual one."""
    significant: Mask


def find_lulls(seen: Floats, due: Floats, usual: Floats, week: int, lag: int, fresh: int) -> Lulls:
    """`usual` takes `lag` cells to follow a new level, which stands in for it until then.

    A lull that starts at cell `fresh` or later sets no new level.
    """
    starts, ends, expected, came, recovered, *flags = _scan(seen, due, usual, week, lag, fresh)
    masks = (flag > 0 for flag in flags)
    return Lulls(starts.astype(np.int64), ends.astype(np.int64), expected, came, recovered, *masks)


def under_half(seen: float, expected: float) -> bool:
    """Whether a Poisson count is significantly under half of what was expected.

    >>> under_half(0, 15), under_half(0, 13), under_half(400, 1000), under_half(480, 1000)
    (True, False, True, False)
    """
    return _deviance(seen, expected / 2) > MIN_DEVIANCE


def under_usual(seen: float, expected: float) -> bool:
    """Whether it is under half, though perhaps significantly only under the whole."""
    return seen < expected / 2 and _deviance(seen, expected) > MIN_DEVIANCE


def _deviance(seen: float, mean: float) -> float:
    """Of a count below its mean, or else 0."""
    return 2 * (mean - seen + seen * math.log(max(seen, 1e-9) / mean)) if seen < mean else 0.0


_compiled_deviance = inline(_deviance)


@kernel
def _scan(seen: Floats, due: Floats, usual: Floats, week: int, lag: int, fresh: int) -> Floats:
    found = np.empty((8, len(seen)))
    count, start, new_level, new_level_until = 0, 0, 0.0, 0
    while start < len(seen):
        # The level is held through the lull, which would otherwise lower its own yardstick.
        level = min(usual[start], new_level) if start < new_level_until else usual[start]
        end, expected, came = _deepest(seen, due, level, start, week // 7)
        if _compiled_deviance(came, expected) > FAINT_DEVIANCE:
            recovered, pending = _recovery(seen, due, level, end, expected, came)
            significant = _compiled_deviance(came, expected / 2) > MIN_DEVIANCE
            may_level = significant and recovered < MADE_UP and start < fresh
            cut = _levelling(seen, start, end, week) if may_level else 0
            if cut:
                end = cut
                expected, came = level * _total(due, start, end), _total(seen, start, end)
                new_level = _total(seen, end - week, end) / max(_total(due, end - week, end), 1.0)
                new_level_until = end + lag
            found[0, count], found[1, count], found[2, count] = start, end, expected
            found[3, count], found[4, count], found[5, count] = came, recovered, pending
            found[6, count], found[7, count] = cut, significant
            count += 1
        start = max(end, start + 1)
    return found[:, :count]


@inline
def _total(values: Floats, start: int, end: int) -> float:
    total = 0.0
    for cell in range(start, end):
        total += values[cell]
    return total


@inline
def _well_over(count: float) -> float:
    return 1.5 * count + 3 * math.sqrt(count)


@inline
def _deepest(
    seen: Floats, due: Floats, level: float, start: int, day: int
) -> tuple[int, float, float]:
    """Where the count since `start` is furthest behind half the level.

    The search ends when it catches up, or when labels have plainly been back for a day.
    """
    expected, came, deepest = 0.0, 0.0, (start, 0.0, 0.0)
    for cell in range(start, len(seen)):
        expected += level * due[cell]
        came += seen[cell]
        if came >= expected / 2:
            break
        half_since, came_since = (expected - deepest[1]) / 2, came - deepest[2]
        if came_since < half_since:
            deepest = (cell + 1, expected, came)
        elif seen[cell] and cell - deepest[0] >= day and came_since > _well_over(half_since):
            break
    return deepest


@inline
def _recovery(
    seen: Floats, due: Floats, level: float, end: int, expected: float, came: float
) -> tuple[float, bool]:
    """The best surplus within half the lull's length after it, and whether that time remains."""
    allowed, surplus, best = expected / 2, 0.0, 0.0
    for cell in range(end, len(seen)):
        surplus += seen[cell] - level * due[cell]
        best = max(best, surplus)
        allowed -= level * due[cell]
        if allowed <= 0:
            break
    return min(best / (expected - came), 1.0), allowed > 0


@inline
def _levelling(seen: Floats, start: int, end: int, week: int) -> int:
    """Where labels have kept coming for a week of the lull, or 0. Silence is not a level."""
    came, earlier, first, middle = 0.0, 0.0, -1, start
    for cell in range(start, end):
        came += seen[cell]
        if first < 0 and came >= MIN_LEVEL_LABELS:
            first = cell
        if first >= 0 and cell + 1 - first >= week:
            while 2 * middle < first + cell:
                earlier += seen[middle]
                middle += 1
            if came - earlier >= MIN_LEVEL_LABELS:
                return cell + 1
    return 0
