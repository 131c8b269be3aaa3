"""A report as JSON."""

from monitor.report.result import Comparison, ModelReport, Period, Report, Result, RowCounts
from monitor.stats.documents import (
    Document,
    bins_document,
    change_document,
    paired_document,
    reading_document,
    recalibration_document,
    thresholds_document,
)
from monitor.times import iso


def report_document(report: Report) -> Document:
    return {
        "rows": _counts(report.rows),
        **({"labels": _counts(report.labels)} if report.labels else {}),
        "cluster": report.cluster,
        "models": [_model(model) for model in report.models],
        "comparisons": [_comparison(comparison) for comparison in report.comparisons],
    }


def _counts(counts: RowCounts) -> Document:
    return {
        "read": counts.read,
        "used": counts.used,
        "skipped": sum(counts.skipped.values()),
        "rejected": dict(sorted(counts.rejected.items())),
    }


def _result(result: Result) -> Document:
    return {
        **result.values,
        "reading": reading_document(result.reading),
        "recalibration": recalibration_document(result.recalibration),
        "binning": result.bins.rule,
        "bins": bins_document(result.bins, effect=result.design_effect),
        "thresholds": thresholds_document(result.thresholds),
    }


def _model(model: ModelReport) -> Document:
    return {
        "model": model.model,
        **({"rows": _counts(model.rows)} if model.rows else {}),
        **_result(model.whole),
        "intervals": {name: list(interval) for name, interval in model.intervals.items()},
        "segments": [{"segment": result.split} | _result(result) for result in model.segments],
        "periods": [_period(period) for period in model.periods],
    }


def _period(period: Period) -> Document:
    return {
        "period": period.result.split,
        "start": iso(period.start),
        "end": iso(period.end),
        **_result(period.result),
        "brier_change": change_document(period.change),
    }


def _comparison(comparison: Comparison) -> Document:
    return {
        "champion": comparison.champion,
        "challenger": comparison.challenger,
        "paired": paired_document(comparison.paired),
        "brier_change": change_document(comparison.change),
    }
