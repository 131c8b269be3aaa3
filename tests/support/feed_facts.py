"""Feed facts counted straight from a history, for testing the checks without the engine."""

import numpy as np

from monitor.config.task import Task
from monitor.events import SourceKey
from monitor.feed.facts import FeedFacts
from monitor.feed.watch import FeedWatch
from monitor.sums.delays import DELAY_BUCKETS, DELAY_EDGES, Delays
from monitor.sums.timeline import Timeline
from monitor.times import DAY, HOUR, WEEK
from tests.support.traffic import FOREIGN_IDS, MONDAY, day_of, instant

PREDICTIONS = SourceKey("fraud", "predictions", "scores")
LABELS = SourceKey("fraud", "labels", "outcomes")
COLUMNS = ("predictions", "labelled", "positives", "conflicts", "labels", "matched", "joined")


def task(**settings):
    sources = {"predictions": {"topic": "scores"}, "labels": {"topic": "outcomes"}}
    return Task.model_validate({**sources, "settle_after": "1d", **settings})


def timeline(starts=(), **columns):
    starts = np.asarray(starts, dtype=np.int64)
    counts = {name: np.zeros_like(starts) + columns.get(name, 0) for name in COLUMNS}
    return Timeline(starts=starts, **counts)


def delays(negatives=(), positives=(), pane_end_ahead=0):
    """From each class's list of delays."""

    def histogram(less):
        buckets = (
            np.searchsorted(DELAY_EDGES, np.subtract(d, less)) for d in (negatives, positives)
        )
        return np.array([np.bincount(b, minlength=DELAY_BUCKETS) for b in buckets], dtype=float)

    return Delays(histogram(0), histogram(pane_end_ahead))


def facts(now, **given):
    """A task whose feeds move, and of which nothing else is known."""
    defaults = {
        "pane": HOUR,
        "horizon": 2 * DAY,
        "clock": now,
        "start": None,
        "settled_until": None,
        "timeline": timeline(),
        "delays": delays(),
        "newest": {PREDICTIONS: now, LABELS: now},
        "outcomes": {},
        "rejects": {},
        "series_overflow": 0,
        "losses": np.empty((0, 2), dtype=np.int64),
        "sources": [],
        "paused": None,
    }
    return FeedFacts(now=now, **defaults | given)


def facts_over_time(traffic, config, days, *, split_by_class=False):
    """The facts on each of these days. The history must have all its predictions."""
    pane, horizon = config.first_pane, config.first_horizon
    predictions = traffic.predictions
    labels = traffic.labels[np.argsort(traffic.labels.arrivals, kind="stable")]
    scored, given, y = instant(predictions.times), instant(labels.times), labels.values.astype(int)
    asked = scored[labels.ids % FOREIGN_IDS]
    matched = (labels.ids < FOREIGN_IDS) & (given - asked <= horizon)
    first = np.zeros(len(labels), dtype=bool)
    first[np.unique(labels.ids, return_index=True)[1]] = True
    joined = matched & first

    panes = (max(given.max(), scored.max()) - MONDAY) // pane + 1
    starts = MONDAY + pane * np.arange(panes)
    asked_pane, given_pane = (asked - MONDAY) // pane, (given - MONDAY) // pane
    buckets = [
        np.searchsorted(DELAY_EDGES, given - at) for at in (asked, starts[asked_pane] + pane)
    ]
    counts = {name: np.zeros(panes, dtype=np.int64) for name in COLUMNS}
    by_class = np.zeros((2, panes), dtype=np.int64)
    waits = np.zeros((2, panes, 2, DELAY_BUCKETS))
    read, clocks, clock = (0, 0), [], None
    for day in days:
        upto = [np.searchsorted(rows.arrivals, day, side="right") for rows in (predictions, labels)]
        np.add.at(counts["predictions"], (scored[read[0] : upto[0]] - MONDAY) // pane, 1)
        new, read = np.arange(read[1], upto[1]), upto
        joins = new[joined[new]]
        np.add.at(counts["labels"], given_pane[new], 1)
        np.add.at(counts["matched"], given_pane[new[matched[new]]], 1)
        np.add.at(counts["joined"], given_pane[joins], 1)
        np.add.at(counts["labelled"], asked_pane[joins], 1)
        np.add.at(by_class, (y[new], given_pane[new]), 1)
        for kind in (0, 1):
            np.add.at(waits[kind], (asked_pane[joins], y[joins], buckets[kind][joins]), 1)
        if len(new):
            clock = max(clock or 0, int(given[new].max()))
        clocks.append((day, clock))
        yesterday = next((value for then, value in reversed(clocks) if then <= day - 1), None)
        settled = clock and (clock - config.settle_after) // pane * pane
        recent = slice(
            *np.searchsorted(starts, (clock - horizon - WEEK, settled) if clock else (0, 0))
        )
        busy = (counts["predictions"] + counts["labels"]) > 0
        sources = {"outcomes": by_class[0, busy], "chargebacks": by_class[1, busy]}
        yield facts(
            int(instant(day)),
            pane=pane,
            horizon=horizon,
            clock=clock,
            start=clock and MONDAY,
            settled_until=settled,
            frontier=yesterday and yesterday - horizon,
            timeline=timeline(starts[busy], **{name: c[busy] for name, c in counts.items()}),
            delays=Delays(*waits[:, recent].sum(axis=1)),
            newest={PREDICTIONS: int(scored[read[0] - 1]) if read[0] else None, LABELS: clock},
            labels_by_source=sources if split_by_class else {},
        )


def verdicts(traffic, config, *, every=0.25, restarting=False, **options):
    """(day, verdict) at each check."""
    watch = FeedWatch(config, None)
    days = np.arange(every, traffic.days + every / 2, every)
    found = []
    for known in facts_over_time(traffic, config, days, **options):
        if restarting:
            watch = FeedWatch(config, watch.save())
        found.append((day_of(known.now), watch.check(known)))
    return found
