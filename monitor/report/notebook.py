"""The report on arrays that are already in memory."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from monitor.config import mapping as config
from monitor.decode.hints import hint
from monitor.decode.table import TableDecoder
from monitor.errors import InputError
from monitor.events import Stream
from monitor.report.build import Request, Table, build_report
from monitor.report.gather import LabelledRows, by_model, check_counts
from monitor.report.result import Report
from monitor.stats.options import Binning, Choices

_CHUNK = 1 << 17


def evaluate(
    probability: Any,
    label: Any,
    *,
    cluster: Any = None,
    segments: Any = None,
    time: Any = None,
    period: str = "auto",
    binning: Binning = "equal_width",
    bins: int | Iterable[float] = 10,
    thresholds: float | Iterable[float] = (),
    seed: int = 0,
) -> Report:
    """What `calmon report` gives, from lists or NumPy, pandas or Polars columns.

    >>> report = evaluate([0.10, 0.90, 0.21, 0.90, 0.50], [0, 1, 0, 1, 0])
    >>> round(report["spiegelhalter_z"], 3)
    -0.757

    Print the report to read it, or call `to_dict()` for its JSON form. Columns are matched by
    position. Rows with a missing probability or label are skipped, and over 5% of invalid ones
    raise a `ValueError`.

    Args:
        probability: The probability of the positive class, or both columns of `predict_proba`.
            A dict or data frame holds several models, of which the first is the champion.
        label: 0 or 1, or booleans.
        cluster: What correlated rows share, such as a customer.
        segments: A dict or data frame of columns, each value of which is also reported alone.
        time: When each prediction was made, to split the report by `period`: auto, hour, day,
            week, month, quarter or year.
        binning: The Murphy bins: equal_width, equal_count, isotonic or distinct.
        bins: How many bins, or their edges.
        thresholds: Probabilities above which to count rows, precision and recall.
        seed: For the cluster bootstrap.
    """
    count_or_edges = int(bins) if isinstance(bins, int | np.integer) else _floats(bins)
    request = Request(Choices(binning, count_or_edges, _floats(thresholds)), period, seed=seed)
    if time is None and period != "auto":
        raise InputError("`period` needs `time`: when each prediction was made")
    scores = _named(probability) or {"default": _positive_class(probability)}
    splits = _named(segments)
    if segments is not None and not splits:
        raise InputError('`segments` takes columns by name, such as {"country": countries}')
    optional = {"cluster": cluster, "time": time}
    frame = _frame(
        {f"probability {name}": column for name, column in scores.items()}
        | {"label": label}
        | {role: column for role, column in optional.items() if column is not None}
        | {f"segment {name}": column for name, column in splits.items()}
    )
    fields: dict[str, str | None] = {"id": None, "model": None}
    fields |= {role: None if column is None else role for role, column in optional.items()}
    decoders = [
        _decoder("predictions", fields | {"probability": f"probability {name}"}, splits)
        for name in scores
    ]
    decoders.append(_decoder("labels", {"id": None, "time": None}, ()))

    gathered = LabelledRows(len(scores), timed=time is not None, keyed=len(scores) > 1)
    examples: list[dict[str, int]] = [{} for _ in decoders]
    for first in range(0, len(frame), _CHUNK):
        parts = [decoder.decode(frame.slice(first, _CHUNK), first, 0) for decoder in decoders]
        gathered.add(parts[:-1], parts[-1])
        for seen, decoded in zip(examples, parts, strict=True):
            for reason, rows in decoded.rejected.items():
                seen.setdefault(reason, int(rows[0]))
    for index, name in enumerate(scores):
        explain = partial(_explain, frame, name, examples[index] | examples[-1])
        subject = f"the model {name!r}" if len(scores) > 1 else "the arrays"
        check_counts(gathered.counts(index), subject, explain)

    models, counts = by_model([gathered.pop(index, name) for index, name in enumerate(scores)])
    models = dict(zip(scores, models.values(), strict=True))
    unit = None if cluster is None else str(getattr(cluster, "name", None) or "cluster")
    return build_report(Table(models, gathered.counts(), counts, cluster=unit), request)


def _explain(frame: pl.DataFrame, model: str, examples: Mapping[str, int], reason: str) -> str:
    role, row = reason.partition("_")[2], examples[reason]
    value = frame[f"probability {model}" if role == "probability" else role][row]
    text = f"{role}[{row}] is {value!r:.60}: {hint(reason, str(value)).problem}"
    if role == "label" and isinstance(value, float) and 0 < value < 1:
        return f"{text}; probabilities come first and labels second"
    return text


def _decoder(stream: Stream, fields: Mapping[str, Any], segments: Iterable[str]) -> TableDecoder:
    named = {name: f"segment {name}" for name in segments}
    return TableDecoder(
        stream, config.Mapping.model_validate({"fields": fields, "segments": named})
    )


def _floats(values: Any) -> tuple[float, ...]:
    return tuple(map(float, values)) if isinstance(values, Iterable) else (float(values),)


def _named(table: Any) -> dict[str, Any]:
    """The columns of a dict or data frame. Anything else has none."""
    names = table if isinstance(table, Mapping) else getattr(table, "columns", ())
    return {str(name): table[name] for name in names}


def _positive_class(probability: Any) -> Any:
    if len(getattr(probability, "shape", ())) != 2 or probability.shape[1] != 2:
        return probability
    both = np.asarray(probability, np.float64)
    if (np.abs(both.sum(axis=1) - 1) > 1e-3).any():
        raise InputError("two columns of probabilities must sum to 1; pass two models as a dict")
    return both[:, 1]


def _frame(columns: Mapping[str, Any]) -> pl.DataFrame:
    series = {name: _series(name, values) for name, values in columns.items()}
    if len({len(column) for column in series.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(column):,}" for name, column in series.items())
        raise InputError(f"the arrays differ in length: {lengths.replace(' default', '')}")
    return pl.DataFrame(series)


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if getattr(getattr(values, "dtype", None), "tz", None):
        values = values.array.tz_convert(None)  # pandas would hand over one object per row.
    array = np.asanyarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"`{name.split()[0]}` must be one column, but has the shape {array.shape}")
    if array.dtype.kind == "M":
        return pl.Series(array.astype("datetime64[us]"))
    if array.dtype.kind == "f" and not np.ma.isMaskedArray(array):
        return pl.Series(array.astype(np.float64, copy=False), nan_to_null=True)
    if array.dtype.kind != "O" and not np.ma.isMaskedArray(array):
        return pl.Series(array)
    missing = np.asarray(values.isna()).ravel() if hasattr(values, "isna") else array != array
    cells = array.astype(object)
    cells[missing] = None
    return pl.Series(cells.tolist(), strict=False)
