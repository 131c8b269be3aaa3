"""A scenario's events as columns, and the sums that joining them must give."""

import time

import numpy as np
import polars as pl

from benchmarks.throughput.scenarios import Scenario

PROMPT = 200
"""A round's last predictions are labelled at once, so its sums are whole only when all is read."""
_HEX = np.frombuffer(bytes(range(256)).hex().encode(), np.uint16)
_HIGH, _LOW, _PROBABILITY, _OUTCOME, _MODEL, _REGION = range(6)


def _noise(rows: np.ndarray, purpose: int) -> np.ndarray:
    """SplitMix64, so that any row's values follow from its number and need no storing."""
    word = (rows.astype(np.uint64) * 8 + purpose + 1) * 0x9E3779B97F4A7C15
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9
    word = (word ^ word >> 27) * 0x94D049BB133111EB
    return word ^ word >> 31


def _uniform(rows: np.ndarray, purpose: int) -> np.ndarray:
    return (_noise(rows, purpose) >> 11) / 2.0**53


def uuids(rows: np.ndarray) -> pl.Series:
    octets = np.column_stack([_noise(rows, _HIGH), _noise(rows, _LOW)]).view(np.uint8)
    text = np.insert(_HEX[octets].view(np.uint8), [8, 12, 16, 20], ord("-"), axis=1)
    return pl.Series(np.ascontiguousarray(text).view("S36").ravel()).cast(pl.String)


def probabilities(rows: np.ndarray) -> np.ndarray:
    return (0.001 + 0.998 * _uniform(rows, _PROBABILITY) ** 3).round(6)


def outcomes(rows: np.ndarray) -> np.ndarray:
    return (_uniform(rows, _OUTCOME) < probabilities(rows)).astype(np.int64)


class Traffic:
    """Predictions are numbered in time order, come at an even rate, and end at the present."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.models = [f"fraud-v{number + 1}" for number in range(scenario.models)]
        self.regions = [f"r{number}" for number in range(scenario.regions)]
        self.predicted = scenario.pending
        self.sums = np.zeros((scenario.models, 3))
        """For each model, so far: labelled predictions, positives and the sum of squared errors."""
        later = scenario.labels
        self._step_ms = scenario.backlog_span / 1000 / scenario.pending
        self.start_ms = int(time.time() * 1000 - (scenario.pending + later) * self._step_ms)
        self.to_label = (
            np.random.default_rng(1).choice(scenario.pending, later, replace=False)
            if scenario.spread
            else np.arange(later)
        )
        """The backlog's rows that have yet to get their label, in the order in which they will."""

    def times_ms(self, rows: np.ndarray) -> np.ndarray:
        return self.start_ms + (rows * self._step_ms).astype(np.int64)

    def model_codes(self, rows: np.ndarray) -> np.ndarray:
        return (_noise(rows, _MODEL) % len(self.models)).astype(np.int64)

    def region_codes(self, rows: np.ndarray) -> np.ndarray:
        return (_noise(rows, _REGION) % len(self.regions)).astype(np.int64)

    def predictions(self, rows: np.ndarray) -> pl.DataFrame:
        columns = {
            "id": uuids(rows),
            "model": pl.Series(self.models).gather(self.model_codes(rows)),
            "probability": probabilities(rows),
            "time": self.times_ms(rows),
        }
        if self.regions:
            columns["region"] = pl.Series(self.regions).gather(self.region_codes(rows))
        return pl.DataFrame(columns)

    def advance(self, events: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The next predictions, and as many labels."""
        rows = np.arange(self.predicted, self.predicted + events // 2)
        self.predicted += len(rows)
        waiting, self.to_label = np.split(self.to_label, [len(rows) - PROMPT])
        labelled = np.concatenate([waiting, rows[-PROMPT:]])
        y, codes = outcomes(labelled), self.model_codes(labelled)
        for column, weights in enumerate((None, y, (y - probabilities(labelled)) ** 2)):
            self.sums[:, column] += np.bincount(codes, weights, len(self.models))
        labels = {"id": uuids(labelled), "label": y, "time": self.times_ms(rows)}
        return self.predictions(rows), pl.DataFrame(labels)
