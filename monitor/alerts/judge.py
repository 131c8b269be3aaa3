"""Decide which of a task's alerts fire, and the status of each series."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from msgspec.structs import replace

from monitor.alerts.alert import Alert, Status
from monitor.alerts.breaches import Breach, Reading, RuleBreaches, read
from monitor.alerts.evidence import Evidence
from monitor.alerts.scoring import Scoring
from monitor.alerts.text import Writer
from monitor.arrays import Mask
from monitor.config.alerts import DEFAULT_CONDITIONS, Rule
from monitor.config.task import Task
from monitor.events import Series
from monitor.times import HOUR

_REWRITE_AFTER = HOUR
_REWRITES_PER_EVALUATION = 2
"""Bringing a firing alert's figures up to date can wait, so its cost is bounded."""

_Key = tuple[str, str, str]
"""An alert's rule, model and segment."""


@dataclass(frozen=True, slots=True)
class Verdict:
    statuses: Sequence[Status]
    status: Status
    """The task's own: its feed's, `firing` if any series is, `ok` if each model in service is."""
    firing: list[Alert]
    changed: list[Alert]
    """Those that started or ended in this evaluation."""
    rules: Mapping[str, str]
    """The severity of each calibration rule in force, by name."""


class _Saved(msgspec.Struct):
    now: int | None = None
    clock: int = 0
    """Wall time that has passed. Unlike the wall clock, it never steps back."""
    scoring: Scoring = msgspec.field(default_factory=Scoring)
    alerts: msgspec.Raw = msgspec.Raw(b"[]")
    breaches: msgspec.Raw = msgspec.Raw(b"{}")


class Judge:
    """The alert state of one task. On a change of config, pass `save()` to a new judge."""

    def __init__(self, name: str, task: Task, url: str, saved: bytes | None = None) -> None:
        self._name = name
        self._writer = Writer(name, task, url)
        self._state = msgspec.json.decode(saved, type=_Saved) if saved else _Saved()
        alerts = msgspec.json.decode(self._state.alerts, type=list[Alert])
        self._alerts = {(alert.rule, alert.model, alert.segment): alert for alert in alerts}
        self._written: dict[_Key, int] = {}
        known = msgspec.json.decode(
            self._state.breaches, type=dict[str, dict[str, dict[int, Breach]]]
        )
        self._rules = {
            rule.name: RuleBreaches(rule, _carried_over(rule, known.get(rule.name, {})))
            for rule in task.rules
        }
        self._severities = {rule.name: rule.severity for rule in task.rules}
        self._learn_series([])
        self._firing: dict[_Key, tuple[int, str]] | None = None
        self._unsaved = True

    def judge(self, evidence: Evidence) -> Verdict:
        state = self._state
        if state.now is not None:
            state.clock += max(evidence.now - state.now, 0)
        state.now = int(evidence.now)
        stopped = state.scoring.stopped(evidence, state.clock)
        active = ~(stopped | evidence.retired)
        frozen = evidence.feed.status is not None or evidence.unsteady

        if len(self._whole) != len(evidence.series):
            self._learn_series(evidence.series)

        judged = np.zeros(len(evidence.series), bool)
        readings: dict[str, dict[str, Reading]] = {}
        moved = False
        for name, breaches in self._rules.items():
            eligible = active & self._scopes[name]
            waits = frozen or (evidence.young and name in DEFAULT_CONDITIONS)
            readings[name] = {
                window: read(breaches.rule, window, evidence, eligible)
                for window in breaches.rule.window
                if window in evidence.windows and not waits
            }
            moved |= breaches.forget(~eligible)
            moved |= breaches.advance(readings[name], evidence, state.clock)
            for reading in readings[name].values():
                judged |= reading.judged

        changed = self._follow_feed(evidence)
        if moved or self._firing is None:
            self._firing = {
                (name, *evidence.series[series]): (series, window)
                for name, breaches in self._rules.items()
                for series, window in breaches.firing().items()
            }
            changed += self._follow_rules(self._firing, readings, evidence, stopped)
        self._rewrite(self._firing, readings, evidence)
        self._unsaved |= moved or bool(changed)

        statuses: list[Status] = ["ok" if seen else "waiting" for seen in judged.tolist()]
        for series, _ in self._firing.values():
            statuses[series] = "firing"
        models = judged[active & self._whole]
        sound = len(models) and models.all()
        status: Status = "firing" if self._firing else "ok" if sound else "waiting"
        if evidence.feed.status:
            status = evidence.feed.status
            statuses = [status] * len(statuses)
        return Verdict(statuses, status, list(self._alerts.values()), changed, self._severities)

    def save(self) -> bytes:
        if self._unsaved:
            breaches = {name: rule.by_window for name, rule in self._rules.items()}
            self._state.alerts = msgspec.Raw(msgspec.json.encode(list(self._alerts.values())))
            self._state.breaches = msgspec.Raw(msgspec.json.encode(breaches))
            self._unsaved = False
        return msgspec.json.encode(self._state)

    def _learn_series(self, series: Sequence[Series]) -> None:
        self._whole: Mask = np.array([one.whole for one in series], bool)
        self._scopes: dict[str, Mask] = {}
        for name, breaches in self._rules.items():
            rule = breaches.rule
            named = np.array([not rule.models or one.model in rule.models for one in series], bool)
            self._scopes[name] = named & (self._whole | rule.segments)

    def _follow_feed(self, evidence: Evidence) -> list[Alert]:
        found = self._writer.feed_alerts(evidence.feed.findings, evidence.now)
        changed = []
        for key in [key for key, alert in self._alerts.items() if alert.of_feed]:
            alert, current = self._alerts[key], found.get(key[0])
            if current is None or current.severity != alert.severity:
                changed.append(self._end(key, evidence.now))
            elif current.annotations != alert.annotations:
                self._put(key, replace(alert, annotations=current.annotations))
        for rule, alert in found.items():
            if (key := (rule, alert.model, alert.segment)) not in self._alerts:
                changed.append(self._put(key, alert))
        return changed

    def _follow_rules(
        self,
        firing: Mapping[_Key, tuple[int, str]],
        readings: Mapping[str, Mapping[str, Reading]],
        evidence: Evidence,
        stopped: Mask,
    ) -> list[Alert]:
        changed = []
        over = [key for key, old in self._alerts.items() if not old.of_feed and key not in firing]
        indexes = {one: index for index, one in enumerate(evidence.series)} if over else {}
        for key in over:
            series = indexes[Series(*key[1:])]
            if key[0] not in self._rules or not self._scopes[key[0]][series]:
                reason = "rule removed"
            elif stopped[series] or evidence.retired[series]:
                reason = "no longer scoring"
            else:
                reason = "recovered"
            changed.append(self._end(key, evidence.now, reason))

        for key, (series, window) in firing.items():
            rule, alert = self._rules[key[0]].rule, self._alerts.get(key)
            if alert is None:
                values = readings[rule.name][window].values
                alert = self._writer.rule_alert(rule, series, window, values, evidence)
                changed.append(self._put(key, alert))
            elif alert.severity != rule.severity:
                # Severity is a label, so to Alertmanager this is another alert.
                changed.append(self._end(key, evidence.now, "severity changed"))
                started = max(evidence.now, alert.started + 1)
                changed.append(
                    self._put(key, replace(alert, severity=rule.severity, started=started))
                )
        return changed

    def _rewrite(
        self,
        firing: Mapping[_Key, tuple[int, str]],
        readings: Mapping[str, Mapping[str, Reading]],
        evidence: Evidence,
    ) -> None:
        """Refresh the oldest texts. One on its way to clearing keeps describing its fault."""
        stale = [key for key in self._alerts if key in firing and self._due(key)]
        stale.sort(key=lambda key: self._written.get(key, 0))
        left = _REWRITES_PER_EVALUATION
        for key in stale:
            series, window = firing[key]
            reading = readings[key[0]].get(window)
            if left and reading and reading.exceeds[series]:
                rule, old = self._rules[key[0]].rule, self._alerts[key]
                new = self._writer.rule_alert(
                    rule, series, window, reading.values, evidence, old.started
                )
                self._put(key, replace(old, annotations=new.annotations))
                left -= 1

    def _due(self, key: _Key) -> bool:
        return key not in self._written or self._state.clock - self._written[key] >= _REWRITE_AFTER

    def _put(self, key: _Key, alert: Alert) -> Alert:
        self._alerts[key] = alert
        self._written[key] = self._state.clock
        self._unsaved = True
        return alert

    def _end(self, key: _Key, now: int, reason: str = "recovered") -> Alert:
        self._written.pop(key, None)
        return self._alerts.pop(key).resolved(now, reason)


def _carried_over(rule: Rule, known: dict[str, dict[int, Breach]]) -> dict[str, dict[int, Breach]]:
    """Breaches in windows that the rule has lost stand until its first window is judged."""
    kept = {window: known.pop(window, {}) for window in rule.window}
    for breaches in known.values():
        for series, breach in breaches.items():
            if breach.firing:
                kept[rule.window[0]][series] = breach
    return kept
