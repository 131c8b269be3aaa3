"""The stored history as tables: per pane, per fine bin, or of alerts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.alerts.alert import Alert
from monitor.arrays import Ints
from monitor.engine.history import History, Pane
from monitor.errors import InputError
from monitor.events import Series
from monitor.stats.groups import Groups
from monitor.stats.names import COUNTS
from monitor.stats.options import DEFAULTS, Options
from monitor.stats.statistics import Statistics
from monitor.stats.sums import TRAFFIC, Sums
from monitor.times import WEEK

PANE_STATISTICS = (
    "samples",
    "positives",
    "base_rate",
    "mean_prediction",
    "probability_min",
    "probability_max",
    "observed_expected_ratio",
    "spiegelhalter_z",
    "spiegelhalter_p_value",
    "observed_error",
    "expected_error",
    "error_variance",
    "design_effect",
    "certain_misses",
    "brier_score",
    "log_loss",
    "reliability",
    "resolution",
    "uncertainty",
    "ece",
)
_TIME = pl.Datetime("us", "UTC")
_BATCH = 1_000
"""Series-panes whose statistics are taken at once. Dense, each is 20 kB."""
_LISTED = 10


@dataclass(frozen=True, slots=True)
class Selection:
    """None selects all."""

    task: str | None = None
    model: str | None = None
    segment: str | None = None
    since: int | None = None
    until: int | None = None

    def takes(self, model: str, segment: str) -> bool:
        return self.model in (None, model) and self.segment in (None, segment)

    def overlaps(self, start: int, end: int | None) -> bool:
        over = self.since is not None and end is not None and end <= self.since
        return not over and (self.until is None or start < self.until)


class _Piece(NamedTuple):
    pane: Pane
    series: Ints


def evidence(history: History, alert_id: str) -> Selection:
    """The panes that an alert fired on. For a feed alert: its task's, from a week before it."""
    alert = next((one for one in history.alerts() if one.id == alert_id.strip().lower()), None)
    if alert is None:
        raise InputError(f"no alert has the id {alert_id!r}: `calmon export --alerts` lists them")
    since, until = alert.evidence or (alert.started - WEEK, alert.ended)
    return Selection(alert.task, alert.model or None, alert.segment, since, until)


def alert_table(history: History, selection: Selection) -> pl.DataFrame:
    """Those that were firing at some point in the selected time, oldest first."""
    tasks = _selected(history, selection)

    def wanted(alert: Alert) -> bool:
        chosen = alert.task in tasks and selection.takes(alert.model, alert.segment)
        return chosen and selection.overlaps(alert.started, alert.ended)

    texts = ("id", "rule", "task", "model", "segment", "severity")
    times = ("started", "ended", "evidence_start", "evidence_end")
    rows = [
        (
            *(getattr(alert, name) for name in texts),
            *(alert.started, alert.ended, *(alert.evidence or (None, None))),
            alert.annotations.get("description"),
        )
        for alert in sorted(filter(wanted, history.alerts()), key=lambda alert: alert.started)
    ]
    schema = [*((name, pl.String) for name in texts), *((name, pl.Int64) for name in times)]
    table = pl.DataFrame(rows, [*schema, ("description", pl.String)], orient="row")
    return table.with_columns(pl.col(times).cast(_TIME))


def pane_tables(
    history: History, selection: Selection, options: Mapping[str, Options], bins: bool = False
) -> Iterator[pl.DataFrame]:
    """A row for each series and pane that has predictions, in parts of bounded size.

    The first part is empty, so that there are columns even when there are no rows.
    """
    tasks = _selected(history, selection)
    yield _table("", _names([]), [], DEFAULTS, bins)
    for task, series in tasks.items():
        names = _names(series)
        wanted = np.flatnonzero([selection.takes(*one) for one in series])
        for batch in _batches(history.panes(task, selection.since, selection.until), wanted):
            yield _table(task, names, batch, options.get(task, DEFAULTS), bins)


def _selected(history: History, selection: Selection) -> dict[str, list[Series]]:
    """Each selected task's series. A name that matches nothing is a mistake, not an empty table."""
    _require("task", selection.task, history.tasks())
    tasks = {
        task: history.series(task) for task in history.tasks() if selection.task in (None, task)
    }
    series = [one for found in tasks.values() for one in found]
    _require("model", selection.model, [one.model for one in series])
    segments = [one.segment for one in series if selection.model in (None, one.model)]
    _require("segment", selection.segment, ["all", *segments])
    return tasks


def _require(kind: str, name: str | None, names: Iterable[str]) -> None:
    known = sorted(set(names))
    if name is not None and name not in known:
        listed = ", ".join(map(repr, known[:_LISTED])) + ", …" * (len(known) > _LISTED)
        raise InputError(f"the state has no {kind} {name!r}; it has {listed or 'none'}")


def _names(series: Sequence[Series]) -> pl.DataFrame:
    return pl.DataFrame(series, {"model": pl.String, "segment": pl.String}, orient="row")


def _batches(panes: Iterable[Pane], wanted: Ints) -> Iterator[list[_Piece]]:
    batch, size = list[_Piece](), 0
    for pane in panes:
        present = np.intersect1d(pane.sums.occupied(), wanted, assume_unique=True)
        for first in range(0, len(present), _BATCH):
            series = present[first : first + _BATCH]
            if size + len(series) > _BATCH:
                yield batch
                batch, size = [], 0
            batch.append(_Piece(pane, series))
            size += len(series)
    if batch:
        yield batch


def _table(
    task: str, names: pl.DataFrame, batch: list[_Piece], options: Options, bins: bool
) -> pl.DataFrame:
    parts = [pane.sums.of(series) for pane, series in batch] or [Sums.empty(0)]
    sums = parts[0] if len(parts) == 1 else Sums.stacked(parts)
    panes = pl.DataFrame(
        [(task, pane.start, pane.end, pane.settled, pane.excluded) for pane, _ in batch],
        {"task": pl.String, "start": pl.Int64, "end": pl.Int64, "settled": bool, "excluded": bool},
        orient="row",
    )[np.repeat(np.arange(len(batch)), [len(series) for _, series in batch] or 0)]
    rows = names[np.concatenate([np.zeros(0, np.int64), *(series for _, series in batch)])]
    keys = panes.hstack(rows).select(
        "task", "model", "segment", pl.col("start", "end").cast(_TIME), "settled", "excluded"
    )
    if bins:
        groups = Groups.of_sums(sums)
        return keys[groups.series].hstack(_bin_columns(groups))
    return keys.hstack(_pane_columns(Statistics(sums, options)))


def _pane_columns(statistics: Statistics) -> pl.DataFrame:
    traffic = statistics.sums.table[:, TRAFFIC]
    columns = {"predictions": traffic[:, 0], "labelled": traffic[:, 2]}
    frame = pl.DataFrame(columns | {name: statistics[name] for name in PANE_STATISTICS})
    return frame.fill_nan(None).with_columns(pl.col(*columns, *COUNTS).round().cast(pl.Int64))


def _bin_columns(groups: Groups) -> pl.DataFrame:
    names = ("samples", "positives", "sum_p", "sum_p_squared", "sum_p_of_positives")
    sums = dict(zip(names, groups.table, strict=True))
    frame = pl.DataFrame({"lower": groups.lower, "upper": groups.upper} | sums)
    return frame.with_columns(pl.col("samples", "positives").round().cast(pl.Int64))
