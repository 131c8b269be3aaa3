"""Healthy label feeds that are far from even."""

from dataclasses import replace

import numpy as np

from tests.support.traffic import after_weekend, by_daylight, every, in_office_hours, on_weekdays


def _without_weekends(feed):
    return replace(feed, labels=feed.labels[on_weekdays(feed.labels.times)])


def _at_random_times(feed):
    runs = np.cumsum(feed.random.exponential(0.3, 500))
    return feed.released(lambda at: runs[np.searchsorted(runs, at)])


RHYTHMS = {
    "steady": (lambda make: make(), 1),
    "busy by day": (lambda make: make(volume=by_daylight), 1),
    "labels wait for Monday": (lambda make: make().released(after_weekend), 4),
    "weekdays only": (lambda make: make(volume=on_weekdays).released(after_weekend), 4),
    "weekend labels never come": (lambda make: _without_weekends(make()), 1),
    "office hours": (lambda make: make(volume=by_daylight).released(in_office_hours), 5),
    "daily labels": (lambda make: make(volume=by_daylight).released(every(1)), 2),
    "daily scoring": (lambda make: make(scoring=every(1)), 1),
    "batches at random": (lambda make: _at_random_times(make()), 3),
    "scoring pauses": (lambda make: make(volume=lambda t: abs(t - 12) > 2, delays=(1, 1.5)), 7),
    "tenfold growth": (lambda make: make(volume=lambda t: np.where(t < 12, 0.1, 1)), 1),
    "a fortnight sent again": (
        lambda make: make(delays=(1, 1.5)).resending(0, 14, 14, stamped=True),
        7,
    ),
}
"""Each is a history, given `traffic` with all else filled in, and its `settle_after` in days."""
