"""Hand a judge evidence made from rows, with no engine in between."""

import textwrap

import numpy as np
from scipy.special import expit

from monitor.alerts.evidence import Evidence, WindowEvidence
from monitor.alerts.judge import Judge
from monitor.config.load import parse_config
from monitor.events import Series
from monitor.feed.verdict import FeedVerdict
from monitor.stats.drift import Drift
from monitor.stats.statistics import Statistics
from monitor.stats.sums import NO_GROUP, Sums
from monitor.times import DAY, HOUR

START = 20_454 * DAY
"""2026-01-01."""
URL = "https://calmon.example/monitor"


def task_with(settings=""):
    head = "tasks:\n  fraud:\n    predictions: {topic: p}\n    labels: {topic: l}\n"
    body = textwrap.indent("settle_after: 1d\n" + textwrap.dedent(settings), "    ")
    return parse_config(head + body).tasks["fraud"]


def sums_of(p, y, groups=None):
    """One series."""
    p, y = np.asarray(p, float), np.asarray(y, float)
    groups = np.full(len(p), NO_GROUP) if groups is None else np.asarray(groups)
    return Sums.of_rows(1, np.zeros(len(p), np.int64), p, y, groups.astype(np.uint8))


def exact_rows(*cells):
    """From (p, rows, positives) cells."""
    p = np.concatenate([np.full(rows, p) for p, rows, _ in cells])
    return p, np.concatenate([np.arange(rows) < positives for _, rows, positives in cells])


def drawn_rows(seed, count, truth=lambda x: x, mean=0.0, deviation=1.2):
    random = np.random.default_rng(seed)
    x = random.normal(mean, deviation, count)
    return expit(x), random.random(count) < expit(truth(x))


def stacked(parts):
    if not parts:
        return Sums.empty(0)
    return Sums(*(np.concatenate([getattr(p, name) for p in parts]) for name in Sums.__slots__))


def feed(status=None, findings=(), late_positives=None):
    return FeedVerdict(status, list(findings), [], None, None, (None, late_positives))


class Court:
    """A judge that is restarted from its saved state before every evaluation, and one that is not.

    They must always agree, so every test also shows that alert state survives a restart.
    """

    def __init__(self, settings="", series=(("v1", "all"),)):
        self.series = [Series(*one) for one in series]
        self.now = START
        self.drift = Drift(None)
        self._judge = None
        self.reload(settings)

    def reload(self, settings):
        self.task = task_with(settings)
        self._judge = Judge("fraud", self.task, URL, self._judge and self._judge.save())

    def judge(self, *sums, after=HOUR, by_window=None, provisional=None, **changes):
        """`sums`, one per series, fill every window that `by_window` does not name."""
        self.now += after
        windows = {}
        for name, length in {**self.task.window_lengths, "all": 365 * DAY}.items():
            statistics = Statistics(stacked((by_window or {}).get(name, sums)))
            windows[name] = WindowEvidence(self.now - length, self.now, statistics, provisional)
        zeros = np.zeros(len(self.series), np.int64)
        usual = {
            "now": self.now,
            "pane": HOUR,
            "series": self.series,
            "windows": windows,
            "drift": self.drift,
            "feed": feed(),
            "unsteady": False,
            "young": False,
            "newest_prediction": zeros + self.now,
            "usual_silence": zeros,
            "retired": zeros > 0,
        }
        evidence = Evidence(**usual | changes)
        restarted = Judge("fraud", self.task, URL, self._judge.save()).judge(evidence)
        verdict = self._judge.judge(evidence)
        assert restarted.statuses == verdict.statuses
        for part in ("firing", "changed"):
            assert _identities(getattr(restarted, part)) == _identities(getattr(verdict, part))
        return verdict


def _identities(alerts):
    return sorted((alert.id, alert.ended or 0) for alert in alerts)
