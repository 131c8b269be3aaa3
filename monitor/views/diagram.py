"""The points of a reliability diagram."""

from typing import Literal

import numpy as np
from msgspec import Struct

from monitor.stats.bins import Bins
from monitor.stats.documents import Document, bins_document
from monitor.stats.groups import Groups
from monitor.stats.options import Choices
from monitor.stats.sums import Sums

_RARE = 0.05
_LOW_EDGES = [step / 10**digits for digits in range(6, 0, -1) for step in (1, 2, 5)]
_LOG_ODDS_EDGES = (*_LOW_EDGES, *(round(1 - edge, 6) for edge in reversed(_LOW_EDGES[:-1])))
_EVENTS_PER_POINT = 5
_MOST_POINTS = 100


class Diagram(Struct):
    scale: Literal["linear", "log_odds"]
    binning: str
    points: list[Document]
    """The bins that hold rows."""


def diagram(sums: Sums, bins: Bins, design_effect: float) -> Diagram:
    """Of a single series: on its Murphy bins, unless its rows would crowd into one corner."""
    groups = Groups.of_sums(sums)
    rows, positives, predicted = groups.table[:3].sum(axis=1)
    rare = min(positives, rows - positives, predicted, rows - predicted) < _RARE * rows
    if rare:
        bins = Bins.of(groups, Choices(bins=_rare_edges(groups)))
    elif np.count_nonzero(bins.samples) > _MOST_POINTS:
        bins = Bins.of(groups, Choices())
    points = [point for point in bins_document(bins, 0, design_effect) if point["samples"]]
    if rare:
        return Diagram("log_odds", "bins that narrow towards 0 and 1", points)
    return Diagram("linear", bins.rule, points)


def _rare_edges(groups: Groups) -> tuple[float, ...]:
    """Steps of 1, 2 and 5, joined until each holds or predicts a few of the rarer class."""
    steps = Bins.of(groups, Choices(bins=_LOG_ODDS_EDGES))
    rates = np.nan_to_num([steps.mean_prediction[0], steps.observed_rate[0]])
    events = steps.samples[0] * np.minimum(rates, 1 - rates).max(axis=0)
    enough = min(_EVENTS_PER_POINT, events.sum() / 3)
    edges, held = [], 0.0
    for place, edge in enumerate(_LOG_ODDS_EDGES):
        held += events[place]
        if held >= enough > 0 and events[place + 1 :].sum() >= enough / 2:
            edges.append(edge)
            held = 0.0
    return tuple(edges) or (0.5,)
