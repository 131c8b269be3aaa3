"""Run simulated traffic through the daemon's statistics, CUSUMs and judge, once per pane."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.acceptance.streams import Stream, Traffic, Truth, panes_in
from monitor.alerts.evidence import Evidence, WindowEvidence
from monitor.alerts.judge import Judge
from monitor.arrays import Floats, Mask
from monitor.config.task import Task
from monitor.events import Series
from monitor.feed.verdict import FeedVerdict
from monitor.stats.drift import BASIS_PANES, Drift
from monitor.stats.statistics import Statistics
from monitor.times import DAY, HOUR, duration_text

MONTH = 30 * DAY
DEFAULT = "default rules"
RIVALS = PLAIN_Z, NIGHTLY_Z, NIGHTLY_DEVIANCE = "plain Z", "nightly Z", "nightly deviance"
_BATCH = 200
_SOUND_FEED = FeedVerdict(None, [], [], 1.0, 1.0, (0.0, 0.0))


class Trial:
    """Series of one stream, each with its midnight at another hour of the simulation."""

    def __init__(self, stream: Stream, count: int, seed: list[int]) -> None:
        self.stream = stream
        self._lengths = {window: panes_in(window, stream) for window in stream.windows}
        self.traffic = Traffic(stream, count, {1, BASIS_PANES, *self._lengths.values()}, seed)
        self._series = [Series(str(index)) for index in range(count)]
        self._drift = Drift(None)
        self._judge = self.new_judge(None)
        self._day = DAY // stream.pane
        self._midnights = np.arange(count) * self._day // count

    def new_judge(self, alerts: Any) -> Judge:
        config = {
            "predictions": {"topic": "predictions"},
            "labels": {"topic": "labels"},
            "settle_after": "1d",
            "windows": self.stream.windows,
            "pane": duration_text(self.stream.pane),
            "alerts": alerts,
        }
        return Judge("trial", Task.model_validate(config), "http://localhost", None)

    @property
    def midnight(self) -> Mask:
        return self._midnights == self.traffic.panes % self._day

    def warm_up(self) -> None:
        """Fill the windows, and bring the CUSUMs to their usual level."""
        for left in reversed(range(self._lengths["7d"])):
            if left < 3 * BASIS_PANES:
                self.settle()
            else:
                self.traffic.advance()

    def settle(self, cusums: bool = True) -> Evidence:
        traffic, stream = self.traffic, self.stream
        traffic.advance()
        now = traffic.panes * stream.pane
        sums = {length: traffic.sums(length) for length in self._lengths.values()}
        week = Statistics(sums[self._lengths["7d"]], unseen=stream.unseen)
        windows = {}
        for name, length in self._lengths.items():
            own = Statistics(sums[length], least_inflation=week.inflation, unseen=stream.unseen)
            start = now - length * stream.pane
            windows[name] = WindowEvidence(start, now, week if name == "7d" else own, {})
        if cusums:
            basis = sums.get(BASIS_PANES) or traffic.sums(BASIS_PANES)
            self._drift.take(traffic.sums(1), basis, week.inflation, stream.unseen, now)
        zeros = np.zeros(traffic.count, np.int64)
        return Evidence(
            now=now,
            pane=stream.pane,
            series=self._series,
            windows=windows,
            drift=self._drift,
            feed=_SOUND_FEED,
            unsteady=False,
            young=False,
            newest_prediction=zeros + now,
            usual_silence=zeros,
            retired=zeros > 0,
        )

    def firing(self, evidence: Evidence) -> Mask:
        """The series for which any default rule fires."""
        return np.array([status == "firing" for status in self._judge.judge(evidence).statuses])


def _trials(stream: Stream, count: int, seed: list[int]) -> Iterator[Trial]:
    # Short panes need a longer history per series, so fewer series fit in memory at once.
    batch = _BATCH if stream.pane >= HOUR else _BATCH // 4
    for first in range(0, count, batch):
        yield Trial(stream, min(batch, count - first), [*seed, first])


@dataclass(frozen=True)
class Quiet:
    """What a stream without a fault gave."""

    months: int
    pages: int
    months_paged: int
    peaks: dict[str, Floats]
    """Each rival's most extreme statistic in each series-month; p-values are negated."""

    def rival_rules(self) -> list[dict[str, Any]]:
        """The rivals, as sensitive as they can be while paging in no more months than we did."""
        rank = min(self.months_paged, self.months - 1)
        level = {name: float(-np.sort(-peaks)[rank]) for name, peaks in self.peaks.items()}
        deviance = {"reliability_p_value": {"below": -level[NIGHTLY_DEVIANCE]}}
        return [
            {"name": PLAIN_Z, "when": {"abs_z": {"above": level[PLAIN_Z]}}},
            {"name": NIGHTLY_Z, "window": "1d", "when": {"abs_z": {"above": level[NIGHTLY_Z]}}},
            {"name": NIGHTLY_DEVIANCE, "window": "1d", "when": deviance},
        ]


def watch(stream: Stream, count: int, months: int, seed: list[int]) -> Quiet:
    """Count pages, a series going from no rule firing to any, from a first start onwards."""
    pages = months_paged = 0
    peaks: dict[str, list[Floats]] = {name: [] for name in RIVALS}
    for trial in _trials(stream, count, seed):
        before = np.zeros(trial.traffic.count, bool)
        for _ in range(months):
            paged = np.zeros_like(before)
            peak = {name: np.full(len(before), -np.inf) for name in RIVALS}
            for _ in range(MONTH // stream.pane):
                evidence = trial.settle()
                firing = trial.firing(evidence)
                pages += int((firing & ~before).sum())
                paged |= firing
                before = firing
                for window, seen in evidence.windows.items():
                    statistics = seen.statistics
                    enough = statistics["samples"] >= 100
                    scores = [(PLAIN_Z, statistics["abs_z"], enough)]
                    if window == "1d":
                        due = enough & trial.midnight
                        scores.append((NIGHTLY_Z, statistics["abs_z"], due))
                        scores.append((NIGHTLY_DEVIANCE, -statistics["reliability_p_value"], due))
                    for name, values, counted in scores:
                        np.fmax(peak[name], values, out=peak[name], where=counted)
            months_paged += int(paged.sum())
            for name in RIVALS:
                peaks[name].append(peak[name])
    joined = {name: np.concatenate(parts) for name, parts in peaks.items()}
    return Quiet(count * months, pages, months_paged, joined)


def delays(
    stream: Stream, fault: Truth, runs: int, seed: list[int], rivals: list[dict[str, Any]]
) -> dict[str, float]:
    """Median hours from a fault's onset to each detector's page; infinite if over a month."""
    found: dict[str, list[Floats]] = {DEFAULT: [], **{rule["name"]: [] for rule in rivals}}
    for trial in _trials(stream, runs, seed):
        trial.warm_up()
        trial.traffic.become(fault)
        judge = trial.new_judge(rivals)
        first = {name: np.full(trial.traffic.count, np.inf) for name in found}
        for pane in range(1, MONTH // stream.pane + 1):
            # Runs past the 70th percentile of their batch cannot move the median.
            open_ = [name for name, panes in first.items() if np.isinf(panes).mean() > 0.3]
            if not open_:
                break
            evidence = trial.settle(cusums=DEFAULT in open_)
            if DEFAULT in open_:
                first[DEFAULT][trial.firing(evidence) & np.isinf(first[DEFAULT])] = pane
            midnight = trial.midnight
            for alert in judge.judge(evidence).firing:
                series = int(alert.model)
                if alert.rule == PLAIN_Z or midnight[series]:
                    first[alert.rule][series] = min(first[alert.rule][series], pane)
        for name in found:
            found[name].append(first[name])
    return {name: _median_hours(parts, stream) for name, parts in found.items()}


def recovery(stream: Stream, fault: Truth, runs: int, seed: list[int]) -> float:
    """Median hours until no rule fires, after two days of a fault."""
    found = []
    for trial in _trials(stream, runs, seed):
        trial.warm_up()
        trial.traffic.become(fault)
        for _ in range(2 * DAY // stream.pane):
            trial.firing(trial.settle())
        trial.traffic.become(stream.truth)
        first = np.full(trial.traffic.count, np.inf)
        for pane in range(1, MONTH // stream.pane + 1):
            first[~trial.firing(trial.settle()) & np.isinf(first)] = pane
            if np.isfinite(first).all():
                break
        found.append(first)
    return _median_hours(found, stream)


def _median_hours(panes: list[Floats], stream: Stream) -> float:
    return float(np.median(np.concatenate(panes))) * stream.pane / HOUR
