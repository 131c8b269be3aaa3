"""From each model's rows to a report."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from monitor.errors import InputError
from monitor.report.periods import Calendar
from monitor.report.result import (
    MOST_RESULTS,
    Comparison,
    ModelReport,
    Period,
    Report,
    Result,
    RowCounts,
)
from monitor.report.rows import Rows, shared_rows
from monitor.report.summing import plain_sums, summed
from monitor.stats.bootstrap import cluster_intervals
from monitor.stats.comparison import brier_change, pair_table, paired_test, recalibration
from monitor.stats.documents import numbers
from monitor.stats.options import DEFAULTS, Choices, check_options
from monitor.stats.reading import reading
from monitor.stats.statistics import Statistics
from monitor.stats.sums import NO_GROUP

_MODEL_GROUPS = 100_000
_SPLIT_GROUPS = 4_096


@dataclass(frozen=True, slots=True)
class Request:
    """What to compute, as opposed to where the rows come from."""

    choices: Choices = DEFAULTS
    period: str | None = None
    time_zone: str = "UTC"
    champion: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        try:
            check_options(self.choices)
        except ValueError as error:
            raise InputError(str(error)) from None


@dataclass(frozen=True, slots=True)
class Table:
    """The rows that stand, and what became of the others."""

    models: Mapping[str, Rows]
    """None is empty. The first is the champion unless another is asked for."""
    rows: RowCounts
    rows_by_model: Mapping[str, RowCounts]
    labels: RowCounts | None = None
    source: str = ""
    cluster: str | None = None


def build_report(table: Table, request: Request) -> Report:
    champion = request.champion or next(iter(table.models))
    if champion not in table.models:
        raise InputError(
            f"the champion {champion!r} is not among the models: {', '.join(table.models)}"
        )
    calendar = _calendar(table, request)
    _check_size(table, calendar)
    models = {
        name: _model_report(name, rows, request, calendar, table.rows_by_model.get(name))
        for name, rows in table.models.items()
    }
    comparisons = tuple(
        _comparison(models[champion].whole, model.whole, table.models)
        for name, model in models.items()
        if name != champion
    )
    return Report(
        table.source, table.rows, table.labels, table.cluster, tuple(models.values()), comparisons
    )


def _calendar(table: Table, request: Request) -> Calendar | None:
    times = [rows.times for rows in table.models.values() if rows.times is not None]
    if not request.period or not times:
        return None
    first, last = min(column.min() for column in times), max(column.max() for column in times)
    return Calendar.spanning(int(first), int(last), request.period, request.time_zone)


def _check_size(table: Table, calendar: Calendar | None) -> None:
    counts = {"models": len(table.models)}
    for rows in table.models.values():
        splits = {f"segments of {name}": names.codes for name, names in rows.segments.items()}
        if calendar and rows.times is not None:
            splits["periods"] = calendar.codes(rows.times)
        for name, codes in splits.items():
            counts[name] = counts.get(name, 0) + len(np.flatnonzero(np.bincount(codes + 1)[1:]))
    if sum(counts.values()) > MOST_RESULTS:
        found = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count > 1)
        raise InputError(
            f"a report holds at most {MOST_RESULTS:,} results, and this one would have {found}; "
            "split by a column with fewer values, or by a longer period"
        )


def _model_report(
    name: str, rows: Rows, request: Request, calendar: Calendar | None, counts: RowCounts | None
) -> ModelReport:
    def split(title: str, part: Rows) -> Result:
        return _result(name, title, summed(part, request.choices, _SPLIT_GROUPS).statistics)

    statistics, clusters = summed(rows, request.choices, _MODEL_GROUPS)
    whole = _result(name, "all", statistics)
    intervals = {}
    if clusters is not None and len(clusters) >= 5 and not math.isnan(whole.design_effect):
        intervals = cluster_intervals(clusters, request.seed)

    segments = [
        split(f"{field}={values[code]}", part)
        for field, (codes, values) in rows.segments.items()
        for code, part in rows.scored().split(codes)
    ]
    segments.sort(key=lambda result: (result.reading.rank, result.split))

    periods: list[Period] = []
    if calendar and rows.times is not None:
        for code, part in rows.scored().split(calendar.codes(rows.times)):
            result = split(calendar.names[code], part)
            change = brier_change(periods[-1].result.sums, result.sums) if periods else None
            start, end = calendar.edges[code : code + 2].tolist()
            periods.append(Period(start, end, result, change))
    return ModelReport(whole, intervals, tuple(segments), tuple(periods), counts)


def _result(model: str, split: str, statistics: Statistics) -> Result:
    return Result(
        model=model,
        split=split,
        values=numbers({name: values[0] for name, values in statistics.items()}),
        sums=statistics.sums,
        bins=statistics.bins,
        thresholds=statistics.thresholds,
        design_effect=float(statistics.clusters.effect[0]),
        reading=reading(statistics),
        recalibration=recalibration(statistics),
    )


def _comparison(champion: Result, challenger: Result, rows: Mapping[str, Rows]) -> Comparison:
    names = champion.model, challenger.model
    shared = shared_rows(rows[champion.model], rows[challenger.model])
    if shared is None:
        return Comparison(*names, None, brier_change(champion.sums, challenger.sums))
    first, second = shared
    groups = np.full(len(first), NO_GROUP, np.uint8) if first.groups is None else first.groups
    paired = paired_test(pair_table(first.p, second.p, first.y, groups))
    assert paired is not None
    sides = (
        whole.sums if len(part) == whole["samples"] else plain_sums(part)
        for whole, part in ((champion, first), (challenger, second))
    )
    return Comparison(*names, paired, brier_change(next(sides), next(sides), paired.standard_error))
