"""Seeded histories of one model's predictions and labels, and the things that befall feeds.

Every position is in days since `MONDAY`, and every event has both its own time and its arrival.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from monitor.times import DAY

MONDAY = 1_767_571_200_000_000  # 2026-01-05T00:00:00Z
FOREIGN_IDS = 1 << 40
"""Ids from here on belong to no prediction."""


def instant(days):
    return MONDAY + np.rint(np.multiply(days, DAY)).astype(np.int64)


def day_of(time):
    return (time - MONDAY) / DAY


@dataclass(frozen=True)
class Rows:
    ids: np.ndarray
    times: np.ndarray
    values: np.ndarray
    arrivals: np.ndarray

    def __getitem__(self, rows):
        return Rows(*(column[rows] for column in vars(self).values()))

    def __add__(self, other):
        return Rows(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def __len__(self):
        return len(self.ids)

    def between(self, start, end):
        return (self.times >= start) & (self.times < end)


@dataclass(frozen=True)
class Traffic:
    predictions: Rows
    """Ids are row numbers until some are dropped."""
    labels: Rows
    days: float
    random: np.random.Generator

    def positives_only(self):
        return replace(self, labels=self.labels[self.labels.values == 1])

    def released(self, schedule, *, stamped=True):
        """Hold labels until `schedule(arrival)`. Stamped ones take that as their time."""
        arrivals = schedule(self.labels.arrivals)
        times = arrivals if stamped else self.labels.times
        return replace(self, labels=replace(self.labels, times=times, arrivals=arrivals))

    def stalled(self, start, end, *, stamped=True, draining=0.0):
        """Labels queue up, and the backlog takes `draining` days to come."""

        def schedule(at):
            queued = (at >= start) & (at < end)
            return np.where(queued, end + draining * (at - start) / (end - start), at)

        return self.released(schedule, stamped=stamped)

    def losing(self, start, end, share=1.0):
        return replace(self, labels=self.labels[~self._hit(start, end, share)])

    def renaming(self, start, end, share=1.0):
        """Labels spell their ids in a way that no prediction does."""
        ids = self.labels.ids + FOREIGN_IDS * self._hit(start, end, share)
        return replace(self, labels=replace(self.labels, ids=ids))

    def resending(self, start, end, at, *, stamped=False):
        again = self.labels[self.labels.between(start, end)]
        arrivals = np.full(len(again), float(at))
        again = replace(again, arrivals=arrivals, times=arrivals if stamped else again.times)
        return replace(self, labels=self.labels + again)

    def loading_over(self, duration):
        """Each label arrives up to `duration` later, so a batch comes in a random order."""
        arrivals = self.labels.arrivals + self.random.uniform(0, duration, len(self.labels))
        return replace(self, labels=replace(self.labels, arrivals=arrivals))

    def retained(self, *, predictions=0.0, labels=0.0):
        """Only events from these days on still exist."""
        return replace(
            self,
            predictions=self.predictions[self.predictions.times >= predictions],
            labels=self.labels[self.labels.times >= labels],
        )

    def _hit(self, start, end, share):
        return self.labels.between(start, end) & (self.random.random(len(self.labels)) < share)


def traffic(seed, days, per_hour, *, delays=(0.05, 0.2), volume=None, scoring=None, fault=None):
    """Poisson predictions whose log-odds are normal(−1, 1.2) and true, each with one label.

    `delays` holds each class's mean delay, which is exponential, or is a function of the generator
    and the labels. `volume(time)` thins the traffic and `scoring(time)` moves it. `fault` is
    (start, end, shift): the true log-odds are shifted between those days.
    """
    random = np.random.default_rng(seed)
    times = np.sort(random.uniform(0, days, random.poisson(per_hour * 24 * days)))
    if volume:
        times = times[random.random(len(times)) < volume(times)]
    if scoring:
        times = scoring(times)
    logits = random.normal(-1, 1.2, len(times))
    start, end, shift = fault or (0, 0, 0)
    y = random.random(len(times)) < expit(logits + shift * ((times >= start) & (times < end)))
    waits = delays(random, y) if callable(delays) else random.exponential(np.take(delays, y))
    ids = np.arange(len(times))
    labels = Rows(ids, times + waits, y.astype(np.float64), times + waits)
    return Traffic(Rows(ids, times, expit(logits), times), labels, days, random)


def every(period, offset=0.1):
    """The next run of a job."""
    return lambda at: np.ceil((at - offset) / period) * period + offset


def on_weekdays(at):
    return at % 7 < 5


def after_weekend(at):
    """What falls on a weekend is worked off through Monday."""
    return np.where(on_weekdays(at), at, at // 7 * 7 + 7 + (at % 7 - 5) / 2)


def in_office_hours(at):
    """Each weekday from 9 to 17 works off what has come since 9 on the working day before."""
    shifted = at - 9 / 24
    day, weekday = np.floor(shifted), shifted % 7
    progress = np.where(weekday < 4, shifted - day, (weekday - 4) / 3)
    return np.where(weekday < 4, day + 1, shifted // 7 * 7 + 7) + (9 + 8 * progress) / 24


def by_daylight(at):
    return 0.55 - 0.45 * np.cos(2 * np.pi * at)
