"""Turn a task's latest assessment into a snapshot that later changes cannot touch."""

from dataclasses import replace

import numpy as np

from monitor.alerts.evidence import WindowEvidence
from monitor.engine.assessor import Assessment, Assessor
from monitor.engine.snapshot import TaskSnapshot, WindowSnapshot
from monitor.engine.windows import Reach
from monitor.stats.statistics import Statistics


class Portraitist:
    """Copies a window's sums and computes all its statistics only when they have changed."""

    def __init__(self, assessor: Assessor) -> None:
        self._assessor = assessor
        self._windows: dict[str, tuple[Statistics, WindowSnapshot]] = {}

    def snapshot(self, assessment: Assessment) -> TaskSnapshot:
        assessor, facts = self._assessor, assessment.facts
        evidence, verdict, timeline = assessment.evidence, assessment.verdict, facts.timeline
        live = (
            slice(None) if facts.frontier is None else timeline.starts + facts.pane > facts.frontier
        )
        return TaskSnapshot(
            name=assessor.name,
            config=assessor.task,
            pane=facts.pane,
            horizon=facts.horizon,
            clock=facts.clock,
            start=facts.start,
            settled_until=facts.settled_until,
            frontier=facts.frontier,
            series=evidence.series,
            retired=evidence.retired,
            newest_prediction=evidence.newest_prediction,
            statuses=verdict.statuses,
            status=verdict.status,
            drift_score=evidence.drift.score(len(evidence.series)),
            windows={
                name: self._window(name, reach, assessment.windows[name])
                for name, reach in assessor.windows.named.items()
            },
            rules=verdict.rules,
            alerts=verdict.firing,
            feed=evidence.feed,
            delays=facts.delays,
            timeline=timeline,
            pending=int((timeline.predictions[live] - timeline.labelled[live]).sum()),
            counts=assessor.progress.counts(assessor.sources, assessor.memory.never_joined_labels),
            recent_rejects=assessor.progress.recent_rejects,
            sources=facts.sources,
        )

    def _window(self, name: str, reach: Reach, evidence: WindowEvidence) -> WindowSnapshot:
        statistics, windows = evidence.statistics, self._assessor.windows
        if name not in self._windows or self._windows[name][0] is not statistics:
            self._windows[name] = (
                statistics,
                WindowSnapshot(
                    start=evidence.start,
                    end=evidence.end,
                    values={name: np.array(values) for name, values in statistics.items()},
                    bins=statistics.bins,
                    thresholds=statistics.thresholds,
                    sums=windows[reach].table.sparse(),
                    preceding=windows[reach.preceding].table.sparse() if reach.preceding else None,
                    pairs=self._pairs(reach),
                    provisional={},
                ),
            )
            statistics.forget_groups()
        return replace(
            self._windows[name][1],
            start=evidence.start,
            end=evidence.end,
            provisional=dict(evidence.provisional),
        )

    def _pairs(self, reach: Reach) -> dict[tuple[str, str], np.ndarray]:
        catalog, table = self._assessor.book.catalog, self._assessor.windows[reach].table
        pairs = {}
        for number, (first, second) in enumerate(catalog.pairs):
            sums = table.pair(number)
            names = catalog.series[first].model, catalog.series[second].model
            if names[0] > names[1]:
                names, sums = names[::-1], sums * (1, -1, 1)
            if sums[:, 0].any():
                pairs[names] = sums
        return pairs
