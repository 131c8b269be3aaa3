"""The charts. No name from the data enters one: legends and captions are in the page."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np
from markupsafe import Markup

from monitor.stats.documents import Document
from monitor.times import SECOND, from_datetime
from monitor.views.diagram import Diagram
from monitor.views.html import axes, text
from monitor.views.html.canvas import Canvas
from monitor.views.trend import TrendView

if TYPE_CHECKING:
    from monitor.views.feed import FeedView

_KINDS = ("first", "second", "third")
_MOST_TIMES = 250
_RATES = itemgetter("mean_prediction", "observed_rate")
_INTERVAL = itemgetter("observed_low", "observed_high")


def reliability(diagram: Diagram) -> Markup:
    axis = _probability_axis(diagram)
    canvas = Canvas(axis, axis, height=400)
    canvas.diagonal("reference")
    canvas.line("first guide-line", map(_RATES, diagram.points))
    estimates: dict[str, list[tuple[float, float, float, float, str]]] = {"first": [], "off": []}
    for point in diagram.points:
        predicted, observed = _RATES(point)
        known = point["observed_low"] is not None
        low, high = _INTERVAL(point) if known else (observed, observed)
        kind = "off" if known and not low <= predicted <= high else "first"
        estimates[kind].append((predicted, observed, low, high, _describe(point)))
    for kind, rows in estimates.items():
        canvas.estimates(kind, rows)
    return canvas.svg("Reliability diagram: observed rate against mean prediction")


def support(diagram: Diagram) -> Markup:
    total = sum(point["samples"] for point in diagram.points)
    bars = [(point["lower"], point["upper"], point["samples"] / total) for point in diagram.points]
    top = math.ceil(10 * max(share for _, _, share in bars)) / 10
    shares = axes.Axis(0, top, {0: "0%", top: axes.percent(top)})
    canvas = Canvas(_probability_axis(diagram), shares, height=96)
    canvas.bars("support", bars)
    return canvas.svg("Share of rows in each bin")


def _probability_axis(diagram: Diagram) -> axes.Axis:
    if diagram.scale == "linear":
        return axes.linear(0, 1, axes.percent)
    inside = [rate for point in diagram.points for rate in _RATES(point) if 0 < rate < 1] or [0.5]
    # Rates of 0 and 1 are drawn at the ends, so the ends keep clear of every other rate.
    return axes.log_odds(min(inside) / 1.5, 1 - (1 - max(inside)) / 1.5)


def _describe(point: Document) -> str:
    predicted, observed, low, high = map(text.percent, (*_RATES(point), *_INTERVAL(point)))
    return (
        f"Predicted {predicted}, observed {observed} ({low} to {high}): "
        f"{point['positives']:,} of {point['samples']:,} rows"
    )


def over_time(trend: TrendView, names: Sequence[str], usual: float | None = None) -> Markup:
    """Some statistics on one scale, which shows ± `usual` if given. Empty if none is known."""
    table = np.array([trend.statistics[name] for name in names], dtype=np.float64)
    known = np.flatnonzero(np.isfinite(table).any(axis=0))
    if not len(known):
        return Markup()
    ends = [from_datetime(end) for end in trend.ends]
    reach = 1.5 * (usual or 0)
    y = axes.linear(min(np.nanmin(table), -reach), max(np.nanmax(table), reach))
    canvas = Canvas(axes.calendar(ends[known[0]], ends[-1]), y, height=168)
    periods = [(from_datetime(one.start), from_datetime(one.end)) for one in trend.alerting]
    canvas.bars("alerting", [(start, end, y.high) for start, end in periods if end >= canvas.x.low])
    for level in (-usual, usual) if usual else ():
        canvas.level("reference", level)
    places = np.arange(known[0], len(ends))
    columns = np.digitize(ends[known[0] :], np.linspace(ends[known[0]], ends[-1], _MOST_TIMES))
    stretches = np.split(places, np.flatnonzero(np.diff(columns)) + 1)
    for kind, values in zip(_KINDS, table, strict=False):
        # A long history is thinned to the largest value of each stretch, so no spike is lost.
        sizes = np.nan_to_num(np.abs(values), nan=-1)
        shown = [stretch[sizes[stretch].argmax()] for stretch in stretches]
        canvas.line(kind, [(ends[place], values[place]) for place in shown])
    return canvas.svg(f"{', '.join(names)} over time")


def label_delay(feed: FeedView) -> Markup:
    """The share of each class that has its label, by age. Empty with no labels."""
    ages = [age for delay in feed.delays for age, _ in delay.curve]
    if not ages:
        return Markup()
    settle_after = feed.settle_after_seconds
    x = axes.delay(min(*ages, settle_after) * SECOND, max(*ages, settle_after) * SECOND)
    canvas = Canvas(x, axes.Axis(0, 1, {0: "0%", 0.5: "50%", 1: "100%"}), height=150)
    canvas.line("reference", [(settle_after * SECOND, 0), (settle_after * SECOND, 1)])
    for kind, delay in zip(_KINDS, feed.delays, strict=False):
        curve = [(age * SECOND, share) for age, share in delay.curve]
        canvas.line(kind, curve + [(math.inf, share) for _, share in curve[-1:]])
    return canvas.svg("Share of labels that have arrived, by age")
