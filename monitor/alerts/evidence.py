"""What the rules of one task are judged on."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from monitor.arrays import Floats, Ints, Mask
from monitor.config.task import Task
from monitor.events import Series
from monitor.feed.verdict import FeedVerdict
from monitor.stats.drift import Drift


class SeriesStatistics(Protocol):
    """What rules and their texts need of `Statistics`."""

    @property
    def inflation(self) -> Floats: ...

    def __getitem__(self, name: str) -> Floats: ...

    def fine_bins(self, series: int) -> Floats: ...


@dataclass(frozen=True, slots=True)
class WindowEvidence:
    start: int
    end: int
    statistics: SeriesStatistics
    provisional: Mapping[str, Floats]
    """The statistics of unsettled panes. Only a rule that names one reads it."""


@dataclass(frozen=True, slots=True)
class Evidence:
    """Every array, here and in the statistics, has one element per series. Series only append."""

    now: int
    pane: int
    series: Sequence[Series]
    windows: Mapping[str, WindowEvidence]
    """By name, `all` included. Empty until the task has a clock."""
    drift: Drift
    feed: FeedVerdict
    unsteady: bool
    """The clock has just leapt or settled panes are still filling, so no rule is judged."""
    young: bool
    """The first pane is not yet twice `settle_after` old, so the default rules wait."""
    newest_prediction: Ints
    usual_silence: Ints
    """The longest pause between a series' predictions that was seen twice."""
    retired: Mask


def unseen_share(task: Task, feed: FeedVerdict) -> float:
    """The share of positives that a newly settled pane still counts as 0.

    `settle_after` lets 1% be late by definition, and those past `horizon` are never measured, so
    the allowance that follows from this share is never under 1%. It moves in steps, so that a
    single label does not put every cached statistic out of date.
    """
    if task.missing_label != "negative":
        return 0.0
    return max(math.ceil(1000 * (feed.late_share[1] or 0.0)), 5) / 1000
