"""Predictions and labels that meet by id, under the daemon's join rule."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from monitor.arrays import Bytes, Ints, Mask
from monitor.errors import InputError
from monitor.events import Decoded, Events, Names
from monitor.join.batch import join_once
from monitor.report.gather import Columns, Scored
from monitor.report.layout import (
    Layout,
    Warn,
    check_file,
    has_column,
    warn_of_rejects,
)
from monitor.report.result import RowCounts
from monitor.report.rows import Rows
from monitor.sources.files import EventFile

_COLUMNS = ("ids", "times", "values", "offsets", "groups")
_EVENTS_AT_ONCE = 500_000
_NO_LABEL, _REPEAT = 2, 3


class EventLog:
    """Gathers one decoder's events whole."""

    def __init__(self) -> None:
        self._columns = Columns()
        self._used = 0
        self._skipped: Counter[str] = Counter()
        self._rejected: Counter[str] = Counter()

    def add(self, decoded: Decoded) -> None:
        self._columns.add(**{name: getattr(decoded.events, name) for name in _COLUMNS})
        self._columns.add_names(decoded.events, slice(None))
        self._used += len(decoded.events)
        self._skipped += decoded.skipped
        self._rejected.update({reason: len(rows) for reason, rows in decoded.rejected.items()})

    @property
    def counts(self) -> RowCounts:
        return RowCounts(self._used, dict(self._skipped), dict(self._rejected))

    def pop(self) -> Events:
        codes, names = self._columns.pop_models()
        columns = {name: self._columns.pop(name) for name in _COLUMNS}
        return Events(
            **columns,
            stamps=columns["offsets"],  # Between labels of one time, the later row stands.
            models=Names(codes, names) if names else None,
            segments=self._columns.pop_segments(),
        )


def read_joined(
    file: EventFile, labels_path: str | None, layout: Layout, warn: Warn
) -> tuple[list[Scored], RowCounts, RowCounts | None]:
    """Join by id. Without a labels file, the labels are among the predictions."""
    id_ = layout.id or ("id",)
    decoders = layout.prediction_decoders(file, id_)
    logs, labels = {column: EventLog() for column in layout.probabilities}, EventLog()
    if not labels_path:
        decoders.append(
            layout.decoder("labels", id=id_, time=layout.label_time, label=layout.label)
        )
    for parts in file.decode(decoders, 0):
        for log, decoded in zip([*logs.values(), labels], parts, strict=False):
            log.add(decoded)
    for column, log in logs.items():
        check_file(file, log.counts, column if len(logs) > 1 else None)
    if labels_path:
        _read_labels(labels_path, layout, labels, warn)
    else:
        check_file(file, labels.counts, layout.label)
        warn_of_rejects(file, [labels.counts], warn)

    scored, counts, label_counts = _join_columns(
        logs, labels, missing_is_negative=layout.missing_is_negative
    )
    if not label_counts.used or not all(column.counts.used for column in scored):
        raise InputError(
            f"no id in {file.name} has a label in {labels_path or 'it'}; check that --id names "
            "the same ids in both"
        )
    if any("no_label" in column.counts.skipped and column.rows.y.all() for column in scored):
        warn("every label is 1; if only positives are reported, give --missing-label negative")
    return scored, counts, label_counts


def _read_labels(path: str, layout: Layout, log: EventLog, warn: Warn) -> None:
    with EventFile(path) as file:
        fields: dict[str, Any] = {"id": layout.label_id or layout.id or "id", "label": layout.label}
        if layout.label_time or (layout.time and has_column(file, layout.time)):
            fields["time"] = layout.label_time or layout.time
        for (decoded,) in file.decode([layout.decoder("labels", **fields)], 0):
            log.add(decoded)
        check_file(file, log.counts)
        warn_of_rejects(file, [log.counts], warn)


def _join_columns(
    logs: dict[str, EventLog], label_log: EventLog, *, missing_is_negative: bool
) -> tuple[list[Scored], RowCounts, RowCounts]:
    """Each probability column's labelled rows; then what became of the rows, and of the labels."""
    labels = label_log.pop()
    matched = np.zeros(len(labels), np.bool_)
    scored, offsets = [], []
    for column, log in logs.items():
        events = log.pop()
        assert events.models is not None
        outcomes = _outcomes(events, labels, matched)
        if missing_is_negative:
            outcomes[outcomes == _NO_LABEL] = 0
        repeats, unlabelled = (int((outcomes == code).sum()) for code in (_REPEAT, _NO_LABEL))
        counts = _without(log.counts, repeat=repeats, no_label=unlabelled)
        kept = outcomes <= 1 if repeats or unlabelled else slice(None)
        columns = events.ids[:, 0], events.times, events.groups, events.segments
        rows = Rows(events.values, outcomes == 1, *columns).take(kept)
        models = Names(events.models.codes[kept], events.models.values)
        scored.append(Scored(column, rows, models, counts))
        offsets.append(events.offsets[kept])
    label_counts = _without(label_log.counts, no_prediction=int((~matched).sum()))
    return scored, _overall(scored, offsets), label_counts


def _outcomes(predictions: Events, labels: Events, matched: Mask) -> Bytes:
    """Each prediction's label, or why it has none. Labels that join are marked as `matched`.

    Ids are joined a share at a time, since the join needs several times its input's memory.
    """
    outcomes = np.full(len(predictions), _REPEAT, np.uint8)
    count = min(64, 1 + (len(predictions) + len(labels)) // _EVENTS_AT_ONCE)
    shares = [(one.ids[:, 1] % np.uint64(count)).astype(np.uint8) for one in (predictions, labels)]
    for share in range(count):
        ours, theirs = (np.flatnonzero(codes == share) for codes in shares)
        some_predictions, some_labels = _take(predictions, ours), _take(labels, theirs)
        standing, y = join_once(some_predictions, some_labels)
        outcomes[ours[standing]] = np.nan_to_num(y, nan=_NO_LABEL)
        predicted = pl.Series(some_predictions.ids[:, 0]).implode()
        matched[theirs] |= pl.Series(some_labels.ids[:, 0]).is_in(predicted).to_numpy()
    return outcomes


def _take(events: Events, chosen: Ints) -> Events:
    """Just what the join rule reads."""
    models, offsets = events.models, events.offsets[chosen]
    return Events(
        events.ids.take(chosen, axis=0),
        events.times[chosen],
        events.values[chosen],
        offsets,
        offsets,
        models and Names(models.codes[chosen].astype(np.int64), models.values),
    )


def _without(counts: RowCounts, **skipped: int) -> RowCounts:
    reasons = Counter(counts.skipped) + Counter(skipped)
    return RowCounts(counts.used - sum(skipped.values()), dict(reasons), counts.rejected)


def _overall(scored: Sequence[Scored], offsets: Sequence[Ints]) -> RowCounts:
    """A row is used if any column used it. Each column's own counts give the reasons."""
    first = scored[0].counts
    if len(scored) == 1:
        return first
    used = len(np.unique(np.concatenate(offsets)))
    rejected = Counter(first.rejected)
    for other in scored[1:]:
        rejected &= Counter(other.counts.rejected)
    unused = first.read - used - rejected.total()
    return RowCounts(used, {"unused": unused} if unused > 0 else {}, dict(rejected))
