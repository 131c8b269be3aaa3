"""Isotonic regression of the observed rate on the prediction, and the score that it reaches."""

import numpy as np

from monitor.arrays import Floats, Ints, Mask
from monitor.jit import kernel
from monitor.stats.groups import Groups
from monitor.stats.ratio import ratio


def block_openings(starts: Ints, n: Floats, positives: Floats) -> Mask:
    """Which groups open a block when adjacent violators are pooled. Equal rates are pooled too."""
    opens = np.zeros(len(n), np.bool_)
    _pool(starts, n, positives, opens, np.empty(len(n), np.int64), np.empty((len(n), 2)))
    return opens


def pooled(groups: Groups) -> Groups:
    return groups.merged(block_openings(groups.starts, groups.table[0], groups.table[1]))


def best_score(blocks: Groups, base_rate: Floats) -> Floats:
    """The Brier score of the best recalibration of each series, were its base rate as given.

    With f₁ and f₀ a block's shares of all positives and all negatives, R(r) = Σab/(a+b), where
    a = r·f₁ and b = (1−r)f₀. At a series' own base rate this is the score after isotonic
    regression (Dimitriadis, Gneiting and Jordan 2021, doi:10.1073/pnas.2016191118).
    """
    positives, negatives = blocks.table[1], blocks.table[0] - blocks.table[1]
    a = positives * np.nan_to_num(ratio(base_rate, blocks.totals(positives)))[blocks.series]
    b = negatives * np.nan_to_num(ratio(1 - base_rate, blocks.totals(negatives)))[blocks.series]
    return blocks.totals(ratio(a * b, a + b))


@kernel
def _pool(
    starts: Ints, n: Floats, positives: Floats, opens: Mask, firsts: Ints, stack: Floats
) -> None:
    for series in range(len(starts) - 1):
        depth = 0
        for group in range(starts[series], starts[series + 1]):
            first, rows, ones = group, n[group], positives[group]
            while depth and stack[depth - 1, 1] * rows >= ones * stack[depth - 1, 0]:
                depth -= 1
                first, rows, ones = firsts[depth], rows + stack[depth, 0], ones + stack[depth, 1]
            firsts[depth], stack[depth, 0], stack[depth, 1] = first, rows, ones
            depth += 1
        for block in range(depth):
            opens[firsts[block]] = True
