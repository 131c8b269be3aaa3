"""Turn a task's latest assessment into a snapshot that later changes cannot touch."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monitor.alerts.evidence import WindowEvidence, unseen_share
from monitor.arrays import Floats
from monitor.engine.assessor import Assessment, Assessor
from monitor.engine.figures import Sliced, WindowCopy
from monitor.engine.snapshot import Figures, Snapshot, TaskSnapshot, WindowSnapshot
from monitor.engine.windows import Reach
from monitor.state.directory import Disk
from monitor.stats.statistics import Statistics

_Pairs = dict[tuple[str, str], Floats]


class _Copied(NamedTuple):
    """A window as it was copied, and its figures once they are known."""

    statistics: Statistics
    """Replaced by `Windows` whenever the sums change."""
    copy: WindowCopy
    pairs: _Pairs
    figures: Figures | None = None


class Portraitist:
    """Copies a window's sums and computes all its statistics only when they have changed."""

    def __init__(self, assessor: Assessor) -> None:
        self._assessor = assessor
        self._windows: dict[str, _Copied] = {}

    def begin(self, assessment: Assessment) -> Sliced[TaskSnapshot]:
        """Copy all that is needed now, so that events may be joined between the slices."""
        assessor = self._assessor
        unseen = unseen_share(assessor.task, assessment.evidence.feed)
        week = assessor.windows.statistics(assessor.windows.week, unseen)
        seen = {
            name: replace(window, provisional=dict(window.provisional))
            for name, window in assessment.windows.items()
        }
        for name, reach in assessor.windows.named.items():
            self._copy(name, reach, week.inflation, unseen)
        return self._finish(self._outline(assessment, week.inflation), seen)

    def _copy(self, name: str, reach: Reach, least_inflation: Floats, unseen: float) -> None:
        windows = self._assessor.windows
        statistics = windows.statistics(reach, unseen)
        statistics.forget_groups()
        if name not in self._windows or self._windows[name].statistics is not statistics:
            preceding = windows[reach.preceding].table.sparse() if reach.preceding else None
            copy = WindowCopy(windows[reach].table.sparse(), preceding, least_inflation, unseen)
            self._windows[name] = _Copied(statistics, copy, self._pairs(reach))

    def _finish(self, task: TaskSnapshot, seen: dict[str, WindowEvidence]) -> Sliced[TaskSnapshot]:
        windows = {}
        for name, evidence in seen.items():
            copied = self._windows[name]
            figures = copied.figures or (yield from copied.copy.figures(task.config))
            self._windows[name] = copied._replace(figures=figures)
            windows[name] = WindowSnapshot(
                start=evidence.start,
                end=evidence.end,
                **figures._asdict(),
                sums=copied.copy.sums,
                preceding=copied.copy.preceding,
                pairs=copied.pairs,
                provisional=evidence.provisional,
            )
        return replace(task, windows=windows)

    def _outline(self, assessment: Assessment, least_inflation: Floats) -> TaskSnapshot:
        """All but the windows."""
        assessor, facts, roster = self._assessor, assessment.facts, self._assessor.book.roster
        evidence, verdict, timeline = assessment.evidence, assessment.verdict, facts.timeline
        held, dormant = roster.series.tolist(), np.flatnonzero(~roster.held).tolist()
        newest = evidence.newest_prediction.tolist()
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
            series=tuple(evidence.series[index] for index in held),
            dormant={evidence.series[index]: newest[index] for index in dormant},
            retired=evidence.retired[roster.series],
            newest_prediction=evidence.newest_prediction[roster.series],
            statuses=[verdict.statuses[index] for index in held],
            status=verdict.status,
            drift_score=evidence.drift.score(len(evidence.series))[roster.series],
            least_inflation=least_inflation,
            windows={},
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

    def _pairs(self, reach: Reach) -> _Pairs:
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


def begin_snapshot(
    assessed: Sequence[tuple[Portraitist, Assessment]],
    evaluated: int,
    evaluation_seconds: float,
    disk: Disk,
    stored_events: int,
    paused: str | None,
) -> Sliced[Snapshot]:
    """Of every task. Its own work is added to the evaluation's seconds."""
    began = time.perf_counter()
    tasks = [portraitist.begin(assessment) for portraitist, assessment in assessed]
    outline = Snapshot(
        evaluated=evaluated,
        evaluation_seconds=evaluation_seconds + time.perf_counter() - began,
        tasks={},
        state_bytes=disk.used,
        stored_events=stored_events,
        disk_free_bytes=disk.free,
        disk_size_bytes=disk.size,
        paused=paused,
    )
    return _with_tasks(outline, tasks)


def _with_tasks(outline: Snapshot, tasks: list[Sliced[TaskSnapshot]]) -> Sliced[Snapshot]:
    began, done = time.perf_counter(), {}
    for work in tasks:
        task = yield from work
        done[task.name] = task
    seconds = outline.evaluation_seconds + time.perf_counter() - began
    return replace(outline, tasks=done, evaluation_seconds=seconds)
