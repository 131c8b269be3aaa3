"""The gauges of each series: statistics, bins, thresholds, comparisons, alerts and status."""

from collections.abc import Iterator, Sequence

import numpy as np

from monitor.alerts.alert import STATUSES
from monitor.engine.snapshot import Snapshot, TaskSnapshot, WindowSnapshot
from monitor.feed.verdict import FEED_RULES
from monitor.serve.metrics.columns import Column, ColumnGauge, labels
from monitor.stats.names import STATISTICS
from monitor.views.rivals import paired_tests

HELP = {
    **STATISTICS,
    "drift_score": "Evidence of a lasting change in calibration: the largest of 32 CUSUMs.",
    "bin_samples": "Labelled predictions in the bin.",
    "bin_mean_prediction": "Mean predicted probability in the bin.",
    "bin_observed_rate": "Share of the bin's labels that are 1.",
    "bin_gap": "Observed rate less mean prediction. Above 0, predictions are too low.",
    "bin_upper_edge": "The greatest probability that falls in the bin.",
    "threshold_samples": "Labelled predictions above the threshold.",
    "threshold_positives": "Those of them whose label is 1.",
    "threshold_precision": "Share of labels that are 1 above the threshold.",
    "threshold_recall": "Share of all positives that lie above the threshold.",
    "paired_samples": "Labelled ids that both the model and the baseline scored.",
    "paired_brier_difference": "On those, the model's Brier score less the baseline's.",
    "paired_t": "Student's t for that difference. Below 0, the model is the better.",
    "paired_p_value": "Two-sided p-value of that difference.",
    "provisional_predictions": "Provisional: predictions in unsettled panes, labelled or not.",
    "provisional_mean_prediction": "Provisional: their mean predicted probability.",
    "early_observed_expected_ratio": "Provisional: their positives so far over those due by now.",
    "alert": "1 while the rule is firing, else 0. A feed alert has no model.",
    "status": "1 for the series' status, and 0 for the others.",
}

RENAMED = {"tjur_d": "tjur_discrimination"}
"""promtool takes a final `_d` for an abbreviation of days, and refuses it."""

_PAIRED = {
    "paired_samples": "samples",
    "paired_brier_difference": "difference",
    "paired_t": "t",
    "paired_p_value": "p_value",
}

_Columns = Iterator[tuple[str, Column]]


def series_gauges(snapshot: Snapshot) -> list[ColumnGauge]:
    gauges = {name: ColumnGauge(RENAMED.get(name, name), text) for name, text in HELP.items()}
    for task in snapshot.tasks.values():
        for name, column in _TaskColumns(task).columns():
            gauges[name].columns.append(column)
    return list(gauges.values())


class _TaskColumns:
    def __init__(self, task: TaskSnapshot) -> None:
        self._task = task
        self._live = np.flatnonzero(~task.retired)
        self._series = [task.series[index] for index in self._live.tolist()]
        self._rows = [
            labels(task=task.name, model=model, segment=segment) for model, segment in self._series
        ]

    def columns(self) -> _Columns:
        task = self._task
        yield "drift_score", Column(self._rows, b"", task.drift_score[self._live])
        yield from self._statuses()
        yield from self._alerts()
        for name, window in task.windows.items():
            shared = labels(window=name)
            for statistic, values in (*window.values.items(), *window.provisional.items()):
                if statistic in STATISTICS or statistic in window.provisional:
                    yield statistic, Column(self._rows, shared, values[self._live])
            yield from self._bins(name, window)
            yield from self._thresholds(name, window)
            yield from self._pairs(name, window)

    def _statuses(self) -> _Columns:
        current = np.array(self._task.statuses, dtype=str)[self._live]
        for status in STATUSES:
            yield "status", Column(self._rows, labels(status=status), 1.0 * (current == status))

    def _alerts(self) -> _Columns:
        task = self._task
        firing = {(alert.rule, alert.model, alert.segment) for alert in task.alerts}

        def column(
            rule: str, severity: str, rows: list[bytes], series: Sequence[tuple[str, str]]
        ) -> Column:
            values = np.array([(rule, *one) in firing for one in series], dtype=np.float64)
            return Column(rows, labels(rule=rule, severity=severity), values)

        for rule, severity in task.rules.items():
            yield "alert", column(rule, severity, self._rows, self._series)
        feed = [labels(task=task.name, model="", segment="all")]
        for rule, severity in FEED_RULES.items():
            yield "alert", column(rule, severity, feed, [("", "all")])

    def _bins(self, name: str, window: WindowSnapshot) -> _Columns:
        everywhere = self._task.config.segment_bins
        places = [place for place, one in enumerate(self._series) if everywhere or one.whole]
        rows, chosen, bins = (
            [self._rows[place] for place in places],
            self._live[places],
            window.bins,
        )
        tables = {
            # A series with fewer bins than another is padded with bins that have no edges.
            "bin_samples": np.where(np.isnan(bins.upper[chosen]), np.nan, bins.samples[chosen]),
            "bin_mean_prediction": bins.mean_prediction[chosen],
            "bin_observed_rate": bins.observed_rate[chosen],
            "bin_gap": bins.gap[chosen],
            "bin_upper_edge": bins.upper[chosen],
        }
        for gauge, table in tables.items():
            for index, values in enumerate(table.T):
                yield gauge, Column(rows, labels(window=name, bin=str(index)), values)

    def _thresholds(self, name: str, window: WindowSnapshot) -> _Columns:
        for index, level in enumerate(window.thresholds.levels):
            shared = labels(window=name, threshold=f"{level:.15g}")
            for measure in ("samples", "positives", "precision", "recall"):
                values = getattr(window.thresholds, measure)[self._live, index]
                yield f"threshold_{measure}", Column(self._rows, shared, values)

    def _pairs(self, name: str, window: WindowSnapshot) -> _Columns:
        live = {one.model for one in self._series}
        tests = {
            labels(task=self._task.name, model=model, baseline=baseline): test
            for model, baseline, test in paired_tests(window)
            if model in live and baseline in live
        }
        for gauge, measure in _PAIRED.items():
            values = np.array([getattr(test, measure) for test in tests.values()], dtype=np.float64)
            yield gauge, Column(list(tests), labels(window=name), values)
