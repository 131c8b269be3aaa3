"""Which series are past a rule's thresholds, with hysteresis and `for`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.alerts.evidence import Evidence
from monitor.arrays import Floats, Mask
from monitor.config.alerts import DRIFT_SCORE, PROVISIONAL, Rule


class Breach(msgspec.Struct, array_like=True):
    """One series, past one rule's thresholds in one window."""

    since: int
    """On the judge's clock, which never goes back."""
    seen_until: int
    """The end of the window when it was last judged."""
    firing: bool = False


class Reading(NamedTuple):
    """One rule in one window. A series that is not judged neither exceeds nor clears."""

    values: Mapping[str, Floats]
    judged: Mask
    exceeds: Mask
    clears: Mask


def read(rule: Rule, window: str, evidence: Evidence, eligible: Mask) -> Reading:
    statistics = evidence.windows[window].statistics
    values = {name: _values(name, window, evidence) for name in rule.when}
    # φ is undefined with too few clusters, where no amount of rows is evidence.
    judged = eligible & (statistics["samples"] >= rule.min_samples) & (statistics.inflation > 0)
    exceeds, clears = np.ones_like(judged), np.zeros_like(judged)
    for name, condition in rule.when.items():
        judged &= ~np.isnan(values[name])
        exceeds &= condition.exceeds(values[name])
        clears |= condition.clears(values[name])
    if evidence.feed.doubtful:
        judged &= ~exceeds
    if evidence.feed.doubtful or (set(rule.when) != {DRIFT_SCORE} and _thinned(window, evidence)):
        clears[:] = False
    return Reading(values, judged, exceeds & judged, clears & judged)


def _thinned(window: str, evidence: Evidence) -> bool:
    """Whether label gaps take over a quarter of the window, so that a fault may just not show."""
    start, end = evidence.windows[window].start, evidence.windows[window].end
    lost, reached = 0, start
    for exclusion in evidence.feed.exclusions:
        lost += max(min(exclusion.end, end) - max(exclusion.start, reached), 0)
        reached = max(reached, exclusion.end)
    return 4 * lost > end - start


def _values(name: str, window: str, evidence: Evidence) -> Floats:
    if name == DRIFT_SCORE:
        return evidence.drift.score(len(evidence.series))
    if name in PROVISIONAL:
        return evidence.windows[window].provisional[name]
    return evidence.windows[window].statistics[name]


@dataclass(slots=True)
class RuleBreaches:
    """A rule fires for a series while any of its windows does."""

    rule: Rule
    by_window: dict[str, dict[int, Breach]]
    """By window, then by the series' index."""

    def advance(self, readings: Mapping[str, Reading], evidence: Evidence, clock: int) -> bool:
        """Start and clear breaches. Returns whether anything changed."""
        changed = False
        for window, reading in readings.items():
            breaches, end = self.by_window[window], int(evidence.windows[window].end)
            for series in np.flatnonzero(reading.exceeds).tolist():
                if series not in breaches:
                    breaches[series] = Breach(clock, end)
                    changed = True
            for series, breach in list(breaches.items()):
                if not reading.judged[series]:
                    over = self._outlived(series, breach, window, readings, evidence)
                elif breach.firing:
                    over = reading.clears[series]
                    if breach.seen_until != end:
                        breach.seen_until, changed = end, True
                else:
                    over = not reading.exceeds[series]
                    if not over and clock - breach.since >= self.rule.for_:
                        breach.firing = changed = True
                if over:
                    del breaches[series]
                    changed = True
        return changed

    def firing(self) -> dict[int, str]:
        """The firing series, each with the shortest window in which it fires."""
        return {
            series: window
            for window, breaches in reversed(self.by_window.items())
            for series, breach in breaches.items()
            if breach.firing
        }

    def forget(self, gone: Mask) -> bool:
        changed = False
        for breaches in self.by_window.values():
            for series in [series for series in breaches if gone[series]]:
                del breaches[series]
                changed = True
        return changed

    def _outlived(
        self,
        series: int,
        breach: Breach,
        window: str,
        readings: Mapping[str, Reading],
        evidence: Evidence,
    ) -> bool:
        """Whether a longer window clears a breach that has too few rows to clear itself.

        Otherwise an alert would fire for ever once traffic fell below `min_samples` a day.
        """
        longer = self.rule.window[self.rule.window.index(window) + 1 :]
        return any(
            readings[other].clears[series] and evidence.windows[other].start >= breach.seen_until
            for other in longer
            if other in readings
        )
