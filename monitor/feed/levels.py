"""Shares of recent traffic, such as coverage, beside their usual levels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.arrays import Ints
from monitor.feed.facts import FeedFacts
from monitor.feed.lulls import under_half
from monitor.feed.verdict import Exclusion
from monitor.times import DAY, WEEK, or_never


@dataclass(frozen=True, slots=True)
class Level:
    """`part` of `whole` in the newest stretch with any traffic."""

    start: int
    end: int
    part: int
    whole: int
    usual: float | None

    @property
    def share(self) -> float:
        return self.part / self.whole

    @property
    def collapsed(self) -> bool:
        return self.usual is not None and under_half(self.part, self.usual * self.whole)


def coverage(facts: FeedFacts, exclusions: Sequence[Exclusion]) -> Level | None:
    """Labelled predictions in the newest settled panes that are in windows."""
    timeline = facts.timeline
    if facts.settled_until is None:
        return None
    predictions, labelled = timeline.predictions, timeline.labelled
    if exclusions:
        predictions, labelled = predictions.copy(), labelled.copy()
    for exclusion in exclusions:
        rows = timeline.between(exclusion.start - facts.pane + 1, exclusion.end)
        predictions[rows] = labelled[rows] = 0
    return recent_level(facts, labelled, predictions, or_never(facts.start), facts.settled_until)


def match_rate(facts: FeedFacts, settle_after: int) -> Level | None:
    """Labels that found a prediction, over the label time in which that can be expected.

    Earlier labels may belong to predictions from before the first, and later ones may be ahead
    of theirs.
    """
    timeline = facts.timeline
    if not timeline.predictions.any():
        return None
    scored = timeline.predictions > 0
    first, last = timeline.starts[[scored.argmax(), -1 - scored[::-1].argmax()]]
    since = int(first) + settle_after
    return recent_level(facts, timeline.matched, timeline.labels, since, int(last) + 1)


def recent_level(facts: FeedFacts, part: Ints, whole: Ints, since: int, until: int) -> Level | None:
    """Recent is a day, or a quarter of a shorter history. The usual level is the lowest of the
    two weeks before and the same stretch a week ago, so neither surges nor weekends mislead."""
    starts = facts.timeline.starts
    first, last = np.searchsorted(starts, (since, until))
    busy = whole[first:last] > 0
    if not busy.any():
        return None
    end = int(starts[last - 1 - busy[::-1].argmax()]) + facts.pane
    start = end - max(facts.pane, min(DAY, (end - int(starts[first])) // 4))

    def totals(begin: int, stop: int) -> tuple[int, int]:
        rows = slice(*np.maximum(np.searchsorted(starts, (begin, stop)), first))
        return int(part[rows].sum()), int(whole[rows].sum())

    earlier = [
        totals(start - WEEK, start),
        totals(start - 2 * WEEK, start - WEEK),
        totals(start - WEEK, end - WEEK),
    ]
    usual = min(some / every for some, every in earlier if every) if earlier[0][1] else None
    return Level(start, end, *totals(start, end), usual)
