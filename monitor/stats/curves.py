"""Statistics read off a curve: the smoothed reliability curve, ROC and precision-recall."""

import math

import numpy as np

from monitor.arrays import Floats, Ints, Mask
from monitor.jit import kernel, summing_kernel
from monitor.stats.groups import Groups, Points

_MOST_SMOOTHED_GROUPS = 2_048
"""Smoothing is quadratic, so a series with more groups than this is merged down first."""


def integrated_calibration_index(groups: Groups) -> Floats:
    """Mean abs(smooth − p), for a local-linear smooth with tricube weights and span 2/3.

    A point's bandwidth is the least distance that holds 2/3 of the rows. Where the weighted
    predictions do not vary, the smooth is the weighted mean label. NaN with no rows.
    """
    sizes = np.diff(groups.starts)
    if sizes.max(initial=0) > _MOST_SMOOTHED_GROUPS:
        stride = np.where(sizes > _MOST_SMOOTHED_GROUPS, 2 * sizes // _MOST_SMOOTHED_GROUPS, 1)
        # Sparse tails are split by value as well, so that no merged group is wide.
        new_range = np.diff(groups.upper * 200 // 1, prepend=0) != 0
        groups = groups.merged((groups.places % stride[groups.series] == 0) | new_range)
    points = groups.points
    index = np.full(groups.count, np.nan)
    _smooth_each(points.starts, points.p, points.n, points.positives, index)
    return index


def areas(points: Points) -> tuple[Floats, Floats]:
    """The trapezoid area under the ROC curve (NaN with one class) and average precision (NaN
    with no positives). Tied rows count together, and others as if in random order."""
    found = np.full((2, len(points.starts) - 1), np.nan)
    _rank_each(points.starts, points.n, points.positives, points.tied, found)
    return found[0], found[1]


@kernel
def _rank_each(starts: Ints, n: Floats, y: Floats, tied: Mask, found: Floats) -> None:
    for series in range(len(starts) - 1):
        rows = positives = ordered_pairs = precisions = 0.0
        for i in range(starts[series + 1] - 1, starts[series] - 1, -1):
            ordered_pairs += (n[i] - y[i]) * (positives + y[i] / 2)
            if tied[i]:
                precisions += y[i] * (positives + y[i]) / (rows + n[i])
            else:
                precisions += y[i] * (positives + (y[i] + 1) / 2) / (rows + (n[i] + 1) / 2)
            rows += n[i]
            positives += y[i]
        if positives > 0.5:
            found[1, series] = min(precisions / positives, 1.0)
            if rows - positives > 0.5:
                found[0, series] = min(ordered_pairs / (positives * (rows - positives)), 1.0)


@kernel
def _smooth_each(starts: Ints, p: Floats, n: Floats, y: Floats, index: Floats) -> None:
    for series in range(len(starts) - 1):
        first, end = starts[series], starts[series + 1]
        rows = distance = 0.0
        for i in range(first, end):
            rows += n[i]
        # [left, right) is the shortest run from `left` that holds 2/3 of the rows.
        left, right, held = first, first, 0.0
        while 3 * held < 2 * rows:
            held += n[right]
            right += 1
        low = high = first
        for i in range(first, end):
            width = max(p[i] - p[left], p[right - 1] - p[i])
            while True:
                next_right, next_held = right, held - n[left]
                while 3 * next_held < 2 * rows and next_right < end:
                    next_held += n[next_right]
                    next_right += 1
                if 3 * next_held < 2 * rows:
                    break
                next_width = max(p[i] - p[left + 1], p[next_right - 1] - p[i])
                if next_width > width:
                    break
                left, right, held, width = left + 1, next_right, next_held, next_width
            while p[low] < p[i] - width and low < i:
                low += 1
            while high < end and (p[high] < p[i] + width or high <= i):
                high += 1
            smooth = _local_line(p[low:high], n[low:high], y[low:high], p[i], width)
            distance += n[i] * abs(smooth - p[i])
        index[series] = distance / rows if rows else math.nan


@summing_kernel
def _local_line(p: Floats, n: Floats, y: Floats, centre: float, width: float) -> float:
    scale = 1 / max(width, 1e-300)
    n0 = n1 = n2 = y0 = y1 = 0.0
    for i in range(len(p)):
        u = min(max((p[i] - centre) * scale, -1.0), 1.0)
        near = 1 - abs(u) * u * u
        weight = near * near * near
        n0 += weight * n[i]
        n1 += weight * n[i] * u
        n2 += weight * n[i] * u * u
        y0 += weight * y[i]
        y1 += weight * y[i] * u
    offset, level = n1 / n0, y0 / n0
    variance = n2 / n0 - offset * offset
    return level - offset * (y1 / n0 - offset * level) / variance if variance > 1e-12 else level
