"""A day and a half of one task, through the real engine: what pages and exports are tested on.

One model stays sound, one becomes overconfident and one is withdrawn early. Then the feed stops.
A second task never gets an event.
"""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from monitor.config.load import load_config
from monitor.events import Decoded
from monitor.times import HOUR, MINUTE, iso
from tests.support.simulation import Simulation, events

STEADY = "steady"
DRIFTING = '<script>alert("a&b\\")</script>'
RETIRED = "=HYPERLINK(A1)+a_name_that_is_far_too_long_for_one_line_on_a_phone"

_FIRST = 490_000 * HOUR
_HOURS, _FAULT_HOUR, _PER_HOUR = 36, 27, 500
_CONFIG = f"""
tasks:
  fraud:
    predictions: {{topic: predictions, segments: [country]}}
    labels: {{topic: labels}}
    settle_after: 2h
    start: {iso(_FIRST + 20 * MINUTE)}
    windows: [6h, 12h]
    thresholds: [0.5]
  quiet:
    predictions: {{topic: other-predictions}}
    labels: {{topic: other-labels}}
    settle_after: 30d
    windows: [6h]
"""


class Story(Simulation):
    """`empty`, `first`, `healthy`, `firing` and `stale` are snapshots, in that order."""

    def __init__(self, folder):
        self.config_path = folder / "config.yaml"
        self.config_path.write_text(_CONFIG)
        self.now, self.config, self.changes = _FIRST, load_config(self.config_path), []
        self._open()
        self._random = np.random.default_rng(7)

        self.empty = self._settle(_FIRST)
        faulty = Decoded(
            events([], [], [], models=STEADY), rejected={"bad_probability": np.arange(3)}
        )
        self.deliver("predictions", faulty)
        hours, snapshots = [], []
        for hour in range(_HOURS):
            hours += self._live(hour)
            snapshots.append(self._settle(_FIRST + (hour + 1) * HOUR + MINUTE))
        self.first, self.healthy, self.firing = snapshots[0], snapshots[_FAULT_HOUR], snapshots[-1]
        self.stale = self._settle(self.now + 4 * HOUR)
        self.rows = pl.concat(hours)
        """Every prediction: model, country, time, p, and y or null."""

    def window_rows(self, model, segment="all", *, hours, back=0):
        """The labelled rows of a window of `firing`, or of one that ends some hours before."""
        end = self.firing.tasks["fraud"].settled_until - back * HOUR
        rows = self.rows.filter(
            pl.col("time").is_between(end - hours * HOUR, end, "left"), model=model
        )
        within = {} if segment == "all" else {"country": segment.removeprefix("country=")}
        return rows.filter(pl.col("y").is_not_null(), **within)

    def _live(self, hour):
        random, start = self._random, _FIRST + hour * HOUR
        self.now = start + HOUR
        ids = hour * _PER_HOUR + np.arange(_PER_HOUR)
        times = start + random.integers(0, 50 * MINUTE, _PER_HOUR)
        logits, country = (
            random.normal(-0.4, 1.2, _PER_HOUR),
            random.choice(["DE", "US"], _PER_HOUR),
        )
        y = 1.0 * (random.random(_PER_HOUR) < expit(logits))
        known = random.random(_PER_HOUR) < 0.97

        scores = {STEADY: logits, DRIFTING: 2 * logits + 0.8 if hour >= _FAULT_HOUR else logits}
        if hour < 5:
            scores[RETIRED] = logits
        for model, score in scores.items():
            self.predict(
                ids, times, expit(score), models=model, segments={"country": country.tolist()}
            )
        self.label(
            ids[known], (times + random.integers(0, 10 * MINUTE, _PER_HOUR))[known], y[known]
        )

        labels = pl.Series(np.where(known, y, np.nan), nan_to_null=True)
        frame = pl.DataFrame({"country": country, "time": times, "y": labels})
        return [
            frame.with_columns(model=pl.lit(model), p=expit(score))
            for model, score in scores.items()
        ]

    def _settle(self, now):
        """The second evaluation is a quiet one, which judges what the first has settled."""
        self.evaluate(now)
        self.evaluate(now + MINUTE)
        return self.snapshot()


@cache
def story():
    """It is told once, and its engine keeps the state locked, as a daemon would."""
    folder = Path(tempfile.mkdtemp(prefix="calmon-story-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Story(folder)
