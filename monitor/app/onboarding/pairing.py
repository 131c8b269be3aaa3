"""How a task's sampled predictions and labels meet."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from monitor.app.onboarding.scan import Scan
from monitor.app.onboarding.thinning import ID, at_one_level
from monitor.arrays import Ints
from monitor.events import STREAMS, Events, Names
from monitor.join.batch import join_once


@dataclass(frozen=True)
class Pairing:
    predictions: pl.DataFrame
    """Without exact repeats, which are harmless."""
    labels: pl.DataFrame
    standing: pl.DataFrame
    """The predictions that stand, with `label` and its `delay`, null where there is none."""
    complete: bool
    """Every source was read to its end."""

    @classmethod
    def of(cls, scans: Sequence[Scan]) -> "Pairing":
        groups = [[scan.sample for scan in scans if scan.stream == stream] for stream in STREAMS]
        predictions, labels = at_one_level(groups)
        predictions = predictions.unique([*ID, "model", "time", "value"], maintain_order=True)
        rows, outcomes = join_once(_events(predictions, True), _events(labels, False))
        known_at = labels.group_by(*ID, label="value").agg(known_at=pl.col("time").min())
        standing = (
            predictions[rows]
            .with_columns(label=pl.Series(outcomes, dtype=pl.Float64).fill_nan(None))
            .join(known_at, on=[*ID, "label"], how="left")
            .with_columns(delay=pl.col("known_at") - pl.col("time"))
        )
        return cls(predictions, labels, standing, all(scan.complete for scan in scans))

    @property
    def joined(self) -> pl.DataFrame:
        return self.standing.drop_nulls("label")

    @property
    def history(self) -> int:
        """From the first prediction to the last label: no longer delay could have been seen."""
        return int(self.labels["time"].to_numpy().max() - self.predictions["time"].to_numpy().min())

    def matches(self) -> tuple[int, int]:
        """How many labels find a prediction, of those known since the predictions begin."""
        scored = self.predictions["time"].to_numpy()
        labels = self.labels.join(
            self.predictions.select(ID).unique().with_columns(found=True), on=ID, how="left"
        ).with_columns(pl.col("found").fill_null(False))
        expected = pl.col("time") >= scored.min()
        if not self.complete:
            expected &= pl.col("time") <= scored.max()
        labels = labels.filter(expected | pl.col("found"))
        return int(labels["found"].sum()), len(labels)

    def reused(self, horizon: int) -> int:
        """The predictions that an earlier one with their id and model displaces."""
        firsts = self.standing.select(*ID, "model", first="time")
        near = self.predictions.join(firsts, on=[*ID, "model"])
        return len(near.filter(pl.col("time") - pl.col("first") <= horizon)) - len(self.standing)

    def delays(self, label: int) -> Ints:
        """One for each id, however many models scored it."""
        joined = self.joined.filter(pl.col("label") == label).sort("time").unique(ID, keep="first")
        return joined["delay"].to_numpy()


def _events(frame: pl.DataFrame, with_models: bool) -> Events:
    names = frame["model"].unique().to_list()
    codes = frame["model"].cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)
    return Events(
        ids=frame.select(ID).to_numpy(order="c", writable=True),
        times=frame["time"].to_numpy(writable=True),
        values=frame["value"].to_numpy(writable=True),
        stamps=frame["stamp"].to_numpy(writable=True),
        offsets=np.arange(len(frame), dtype=np.int64),
        models=Names(codes, names) if with_models else None,
    )
