"""A report as plain text, grouped by the question that each figure answers."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any

from monitor.phrases import printable
from monitor.report.result import Comparison, ModelReport, Report, Result, RowCounts
from monitor.stats.documents import bins_document, thresholds_document
from monitor.stats.names import QUESTIONS, STATISTICS

_WIDTH = 100
_MOST_LINES = 120
_CLUSTER_STATISTICS = ("design_effect", "cluster_z", "cluster_p_value")
_SUMMARY = {
    "samples": "samples",
    "base_rate": "base rate",
    "brier_score": "Brier",
    "spiegelhalter_z": "Z",
    "observed_expected_ratio": "O/E",
    "slope": "slope",
    "roc_auc": "ROC AUC",
}
_VERDICTS = {"miscalibrated": "miscalibrated", "small": "off, but slightly"}


def report_text(report: Report) -> str:
    blocks = [list(_opening(report))]
    if len(report.models) > 1:
        models = [(model.model, model.whole) for model in report.models]
        blocks.append(["Which model is better?", *_summary("model", models)])
        blocks += [list(_comparison(comparison)) for comparison in report.comparisons]
    for model in report.models:
        blocks += _model(model, clustered=report.cluster is not None)
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks)


def number_text(value: float | None) -> str:
    """
    >>> [number_text(value) for value in (None, 12345, 12345.6, 0.123456, 3.2e-9)]
    ['undefined', '12,345', '12,346', '0.1235', '3.2e-09']
    """
    if value is None:
        return "undefined"
    if isinstance(value, int) or 1_000 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    # Four digits would show a probability just under 1 as certainty.
    return f"{value:.10g}" if 0.9999 < value < 1 else f"{value:.4g}"


def _signed(difference: float) -> str:
    return "0" if abs(difference) < 1e-14 else f"{difference:+.3g}"


def counts_text(counts: RowCounts) -> str:
    parts = [f"{counts.read:,} read", f"{counts.used:,} used"]
    for outcome, reasons in (("skipped", counts.skipped), ("rejected", counts.rejected)):
        if reasons:
            causes = ", ".join(f"{reason} {count:,}" for reason, count in sorted(reasons.items()))
            parts.append(f"{sum(reasons.values()):,} {outcome} ({causes})")
    return ", ".join(parts)


def wrapped(text: str) -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
    )


def table(rows: Sequence[Sequence[str]], align: str) -> Iterator[str]:
    """`align` has a < or > per column."""
    shown = rows[: _MOST_LINES + 1]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    for row in shown:
        cells = zip(row, align, widths, strict=True)
        yield "  " + "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip()
    if len(rows) > len(shown):
        yield f"  ... and {len(rows) - len(shown):,} more, which the JSON form holds"


def _opening(report: Report) -> Iterator[str]:
    yield f"Calibration report{' on ' + report.source if report.source else ''}"
    yield f"  Rows: {counts_text(report.rows)}"
    if report.labels:
        yield f"  Labels: {counts_text(report.labels)}"
    yield f"  Clusters: {report.cluster or 'none given, so rows are taken as independent'}"


def _summary(title: str, results: Iterable[tuple[str, Result]]) -> Iterator[str]:
    rows = []
    columns = dict(_SUMMARY)
    for name, result in results:
        if result.sums.groups.any():
            columns = {n.replace("spiegelhalter", "cluster"): t for n, t in _SUMMARY.items()}
            columns["cluster_z"] = "cluster Z"
        verdict = _VERDICTS.get(result.reading.verdict, result.reading.verdict.replace("_", " "))
        rows.append([name, *(number_text(result[column]) for column in columns), verdict])
    return table([[title, *columns.values(), "reading"], *rows], f"<{'>' * len(columns)}<")


def _chance(splits: Sized) -> Iterator[str]:
    if len(splits) >= 10:
        expected = round(len(splits) / 10)
        yield f"  Of {len(splits):,}, about {expected} would show weak evidence by chance alone."


def _comparison(comparison: Comparison) -> Iterator[str]:
    yield f"How does {comparison.challenger} compare with {comparison.champion}?"
    if comparison.paired:
        yield from wrapped(comparison.paired.summary(comparison.champion, comparison.challenger))
    else:
        yield "  No rows are known to be shared, so each is taken on its own rows."
    if change := comparison.change:
        yield from wrapped(change.summary)
        parts = [
            [part.name, _signed(part.value), f"If worse: {part.action}"] for part in change.parts
        ]
        yield from table(parts, "<><")


def _model(model: ModelReport, *, clustered: bool) -> Iterator[list[str]]:
    whole, title = model.whole, f"Model {model.model}"
    yield [title, "=" * len(title), *([f"  Rows: {counts_text(model.rows)}"] if model.rows else [])]
    yield [line for sentence in whole.reading.sentences for line in wrapped(sentence)]
    width = max(map(len, STATISTICS))
    for question, answers in QUESTIONS.items():
        lines = [question + (f" ({whole.bins.rule})" if "reliability" in answers else "")]
        for name, text in answers.items():
            if clustered or name not in _CLUSTER_STATISTICS:
                lines.append(f"  {name:<{width}} {number_text(whole[name]):>10}  {text}")
        yield lines
    if model.intervals:
        rows = [
            [name, number_text(whole[name]), f"{number_text(low)} to {number_text(high)}"]
            for name, (low, high) in model.intervals.items()
        ]
        yield ["How sure is this? (95% cluster-bootstrap intervals)", *table(rows, "<><")]
    yield [f"Where is it off? ({whole.bins.rule})", *_bins(whole)]
    if records := thresholds_document(whole.thresholds):
        rows = [[number_text(value) for value in record.values()] for record in records]
        yield ["What lies above each threshold?", *table([list(records[0]), *rows], ">" * 5)]
    if model.segments:
        results = ((result.split, result) for result in model.segments)
        yield ["Which segments are off?", *_summary("segment", results), *_chance(model.segments)]
    if model.periods:
        yield from _periods(model)


def _bins(result: Result) -> Iterator[str]:
    def span(record: dict[str, Any], low: str, high: str) -> str:
        ends = dict.fromkeys(number_text(record[name]) for name in (low, high))
        return " to ".join(ends)

    rows = [["probability", "samples", "predicted", "observed", "95% interval", "gap"]]
    rows += [
        [
            span(record, "lower", "upper"),
            *(
                number_text(record[name])
                for name in ("samples", "mean_prediction", "observed_rate")
            ),
            span(record, "observed_low", "observed_high"),
            _signed(record["gap"]),
        ]
        for record in bins_document(result.bins, effect=result.design_effect)
        if record["samples"]
    ]
    return table(rows, "<>>>>>")


def _periods(model: ModelReport) -> Iterator[list[str]]:
    results = ((period.result.split, period.result) for period in model.periods)
    yield ["How has it changed?", *_summary("period", results), *_chance(model.periods)]
    rows = [["period", "change", "calibration", "discrimination", "base rate", "cause"]]
    actions = {}
    for period in model.periods:
        if change := period.change:
            values = (change.change, *(part.value for part in change.parts))
            cause = change.cause.name if change.cause else "none beyond noise"
            rows.append([period.result.split, *(_signed(value) for value in values), cause])
            if change.cause and change.change > 0:
                actions[cause] = f"  Worse through {cause}: {change.cause.action}"
    if len(rows) > 1:
        title = "Why did the Brier score move from the period before?"
        yield [title, *table(rows, "<>>>><"), *actions.values()]
