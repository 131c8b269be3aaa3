"""Write alerts that can be acted on without opening anything else."""

import json
from collections.abc import Iterable, Mapping
from urllib.parse import urlencode

from monitor.alerts.alert import Alert
from monitor.alerts.diagnosis import Stretch, diagnose
from monitor.alerts.evidence import Evidence, SeriesStatistics, unseen_share
from monitor.arrays import Floats
from monitor.config.alerts import DEFAULT_CONDITIONS, DRIFT_SCORE, PROVISIONAL, Condition, Rule
from monitor.config.task import Task
from monitor.feed.verdict import Finding
from monitor.feed.wording import moment
from monitor.stats.drift import by_range

_SUMMARIES = {
    "CalibrationZ": "A model's errors are not the size that its probabilities imply",
    "CalibrationReliability": "A model's probabilities differ from the observed rates",
    "CalibrationDrift": "A model's probabilities have drifted from the observed rates",
    "CalibrationCertainMisses": "A model says 0 or 1 and is wrong",
}
_OWN_SUMMARY = "A model's statistics crossed a configured threshold"
_CERTAIN_ADVICE = (
    "check that the field holds the probability, not the predicted class, and that failed "
    "scoring does not fall back to 0 or 1"
)
_NO_PATTERN_ADVICE = "open the model's page and compare this window with the one before"


class Writer:
    def __init__(self, name: str, task: Task, url: str) -> None:
        self._name, self._task, self._url = name, task, url

    def feed_alerts(self, findings: Iterable[Finding], now: int) -> dict[str, Alert]:
        alerts = {}
        for finding in findings:
            rule = finding.rule
            annotations = {
                "summary": finding.summary,
                "description": finding.description,
                "dashboard_url": f"{self._url}/",
                "runbook_url": f"{self._url}/runbook#{rule.lower()}",
            }
            alerts[rule] = Alert(rule, self._name, "", "all", finding.severity, now, annotations)
        return alerts

    def rule_alert(
        self,
        rule: Rule,
        series: int,
        window: str,
        values: Mapping[str, Floats],
        evidence: Evidence,
        firing_since: int | None = None,
    ) -> Alert:
        model, segment = one = evidence.series[series]
        seen, is_default = evidence.windows[window], rule.name in DEFAULT_CONDITIONS
        if rule.when.keys() == {DRIFT_SCORE}:
            first_end, end, ranges = evidence.drift.episode(series)
            start, period = first_end - evidence.pane, ""
        else:
            start, end, period = seen.start, seen.end, f" in the {window} window"
            ranges = by_range(seen.statistics.fine_bins(series))

        subject = f"Model {_quoted(model)}" + ("" if one.whole else f" in {_quoted(segment)}")
        levels = " and ".join(
            f"{name} is {_number(values[name][series])} ({_threshold(condition)})"
            for name, condition in rule.when.items()
        )
        rows, positives, _ = ranges.sum(axis=0)
        sentences = [
            f"{subject} of task {self._name}: {levels}{period}.",
            f"Predictions from {moment(start)} to {moment(end)} have {rows:,.0f} labelled "
            f"rows, {positives:,.0f} of them positive.",
        ]
        if rule.when.keys() & set(PROVISIONAL):
            sentences.append("Provisional figures come from newer predictions, not yet settled.")
        unseen = unseen_share(self._task, evidence.feed)
        stretches, advice = diagnose(
            ranges, seen.statistics.inflation[series], unseen, proven=is_default
        )
        sentences += map(_stretch_sentence, stretches)
        if "certain_misses" in rule.when:
            advice = _CERTAIN_ADVICE
        elif misses := _material_certain_misses(seen.statistics, series):
            sentences.append(
                f"In the {window} window it said exactly 0 or 1 and was wrong {misses:,} times; "
                "if probabilities are rounded before they are sent, send more decimals."
            )
        if firing_since is not None:
            sentences.append(f"Firing since {moment(firing_since)}.")
        sentences.append(f"Next: {advice or _NO_PATTERN_ADVICE}.")

        query = urlencode({"task": self._name, "model": model, "segment": segment})
        anchor = rule.name if is_default else "CalibrationCustomRule"
        annotations = {
            "summary": _SUMMARIES.get(rule.name, _OWN_SUMMARY),
            "description": " ".join(sentences),
            "dashboard_url": f"{self._url}/model?{query}",
            "runbook_url": f"{self._url}/runbook#{anchor.lower()}",
        }
        identity = rule.name, self._name, model, segment, rule.severity
        return Alert(*identity, evidence.now, annotations, evidence=(int(start), int(end)))


def _material_certain_misses(statistics: SeriesStatistics, series: int) -> int:
    """Their number, if they are enough of the rarer class to trip a rule by themselves."""
    misses = int(statistics["certain_misses"][series])
    if misses < 5:
        return 0
    positives = statistics["positives"][series]
    return (
        misses if misses > 0.02 * min(positives, statistics["samples"][series] - positives) else 0
    )


def _stretch_sentence(stretch: Stretch) -> str:
    everywhere = (stretch.lower, stretch.upper) == (0, 1)
    where = "Overall" if everywhere else f"For p from {stretch.lower:g} to {stretch.upper:g}"
    return (
        f"{where} it {'under' if stretch.too_low else 'over'}-predicts: it said "
        f"{_percent(stretch.stated)} on average and {_percent(stretch.observed)} were positive "
        f"({stretch.rows:,.0f} rows)."
    )


def _quoted(name: str) -> str:
    """A name from a message, which must not break a line or become a chat mention or link."""
    return json.dumps(name, ensure_ascii=False).replace("<", "\\u003c")


def _threshold(condition: Condition) -> str:
    if condition.above is not None:
        return f"fires above {condition.above:g}"
    return f"fires below {condition.below:g}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.4g}"


def _percent(share: float) -> str:
    """Enough digits to tell two rates apart, next to 0 or to 1."""
    if share > 0.99:
        return f"{100 - float(f'{100 * (1 - share):.2g}'):.8g}%"
    return f"{100 * share:.3g}%"
