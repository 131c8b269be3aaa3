"""Results as JSON values, in which whatever is undefined is null."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from monitor.arrays import Floats
from monitor.stats.bins import Bins, Thresholds
from monitor.stats.comparison import BrierChange, PairedTest, Recalibration
from monitor.stats.names import COUNTS
from monitor.stats.reading import Reading

Document = dict[str, Any]


def numbers(values: Mapping[str, float]) -> dict[str, float | None]:
    """Counts become whole numbers, and NaN becomes None."""
    return {name: _number(name, value) for name, value in values.items()}


def _number(name: str, value: float) -> float | None:
    if not math.isfinite(value):
        return None
    return round(value) if name in COUNTS else float(value) + 0.0


def _records(columns: Mapping[str, Floats], index: int) -> list[Document]:
    rows = zip(*(column[index].tolist() for column in columns.values()), strict=True)
    return [numbers(dict(zip(columns, row, strict=True))) for row in rows]


def bins_document(bins: Bins, index: int = 0, effect: Floats | float = 1.0) -> list[Document]:
    low, high = bins.interval(effect)
    names = ("lower", "upper", "samples", "positives", "mean_prediction", "observed_rate", "gap")
    columns = {name: getattr(bins, name) for name in names}
    records = _records(columns | {"observed_low": low, "observed_high": high}, index)
    return [record for record in records if record["lower"] is not None]


def thresholds_document(thresholds: Thresholds, index: int = 0) -> list[Document]:
    names = ("samples", "positives", "precision", "recall")
    records = _records({name: getattr(thresholds, name) for name in names}, index)
    return [
        {"threshold": level} | record
        for level, record in zip(thresholds.levels, records, strict=True)
    ]


def change_document(change: BrierChange | None) -> Document | None:
    if change is None:
        return None
    return numbers(asdict(change) | {"change": change.change}) | {
        "cause": change.cause.name if change.cause else None,
        "actions": {part.name.replace(" ", "_"): part.action for part in change.parts},
        "summary": change.summary,
    }


def paired_document(test: PairedTest | None) -> Document | None:
    return numbers(asdict(test)) if test else None


def recalibration_document(fit: Recalibration | None) -> Document | None:
    return numbers(asdict(fit) | {"gain": fit.gain}) if fit else None


def reading_document(reading: Reading) -> Document:
    return {
        "verdict": reading.verdict,
        "headline": reading.headline,
        "details": list(reading.details),
        "action": reading.action,
    }
