"""One task's evaluation: move the clock, check the feeds, slide the windows, judge the rules."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import numpy as np

from monitor.alerts.evidence import Evidence, WindowEvidence, unseen_share
from monitor.alerts.judge import Judge, Verdict
from monitor.arrays import Ints
from monitor.config.task import Task
from monitor.engine import retention, retirement
from monitor.engine.clock import Clock, first_complete_time
from monitor.engine.coverage import Coverage
from monitor.engine.filling import Fill, fill_of, has_grown
from monitor.engine.progress import Progress
from monitor.engine.provisional import Provisional, Unsettled
from monitor.engine.settings import Settings
from monitor.engine.settling import Settled
from monitor.engine.windows import Windows
from monitor.events import SourceKey
from monitor.feed.facts import FeedFacts
from monitor.feed.verdict import FeedVerdict
from monitor.feed.watch import FeedWatch
from monitor.sources.reader import SourceHealth
from monitor.state.entries import Shelf
from monitor.stats.drift import Drift
from monitor.sums.book import Book, Pause
from monitor.sums.timeline import Timeline
from monitor.times import NEVER, WEEK, or_never

KIND, JUDGE, _FEED, _DRIFT = "assessment", "judge", "feed", "drift"


class Memory(msgspec.Struct):
    clock: Clock = msgspec.field(default_factory=Clock)
    coverage: Coverage = Coverage()
    drift_until: int = NEVER
    trend_until: int = NEVER
    trend_window: str = ""
    never_joined_until: int = NEVER
    never_joined_labels: int = 0
    fill: list[Fill] = []
    """Of each window, at the last evaluation."""


@dataclass(frozen=True, slots=True)
class Assessment:
    facts: FeedFacts
    evidence: Evidence
    verdict: Verdict
    windows: dict[str, WindowEvidence]
    """Unlike the evidence's, these exist before there is a clock, and go by the roster's rows."""


class Assessor:
    def __init__(
        self, shelf: Shelf, task: Task, url: str, settings: Settings, book: Book, progress: Progress
    ) -> None:
        self.name, self.task, self.settings, self.book = shelf.task, task, settings, book
        self.progress = progress
        self.keeps_retired = False
        """If set, no series goes dormant."""
        self.sources = [SourceKey(self.name, stream, one.name) for stream, one in task.sources]
        self.windows = Windows(book, task)
        self._shelf, self._url = shelf, url
        self._labels = [key for key in self.sources if key.stream == "labels"]
        self.restore()

    def restore(self) -> None:
        """Carry on from the evaluation that the shelf holds."""
        shelf = self._shelf
        self.memory = shelf.load(KIND, Memory) or Memory()
        self._feed = FeedWatch(self.task, shelf.read(_FEED))
        self._judge = Judge(self.name, self.task, self._url, shelf.read(JUDGE))
        self._drift = Drift(shelf.read(_DRIFT))
        self._backlog: Iterator[int] | None = None

    def catch_up(self) -> bool:
        """Deal with one settled pane that an evaluation had no time for. False if none is left."""
        if self._backlog is not None and next(self._backlog, None) is None:
            self._backlog = None
        return self._backlog is not None

    def series_limit(self) -> int:
        """A retired series makes room for a new one."""
        return self.task.max_series + int(retirement.retired(self.book, self.task).sum())

    def label_time(self, now: int) -> int | None:
        """The newest time of the slowest label source: the clock's next value, once vouched for."""
        newest = [self.progress.source(key).newest for key in self._labels]
        known = [time for time in newest if time is not None]
        return min(now, *known) if len(known) == len(newest) else None

    def time_reached(self) -> int:
        """Either witness alone may have been ahead. The clock has passed both, and stays."""
        clock = self.memory.clock
        newest = max(or_never(self.progress.source(key).newest) for key in self.sources)
        return max(or_never(clock.value), min(or_never(clock.read_at), newest))

    def assess(
        self,
        now: int,
        reached: int | None,
        health: list[SourceHealth],
        paused: str | None,
        pause: Pause,
        patience: float = math.inf,
    ) -> Assessment:
        """Settled panes that take more than `patience` seconds are left to `catch_up`."""
        memory, book, task = self.memory, self.book, self.task
        timeline = book.timeline()
        leapt = self._move_clock(reached, now, timeline)
        facts = self._facts(now, timeline, health, paused, pause)
        feed = self._feed.check(facts)
        memory.coverage = msgspec.structs.replace(memory.coverage, exclusions=feed.exclusions)
        counted = memory.coverage.counted(*book.panes.bounds())
        unsteady = self._filling(timeline) | leapt
        unseen = unseen_share(task, feed)
        clock, end = facts.clock, facts.settled_until
        young = clock is None or not len(counted) or clock - counted[0] < 2 * task.settle_after
        if end is not None and not unsteady:
            if feed.status == "labels_late":
                memory.drift_until = max(memory.drift_until, end)
            settled = Settled(task, book, self.windows, counted, end, pause)
            drifts = not (feed.status or feed.doubtful or young)
            self._backlog = self._backlog or self._work_through(settled, drifts, unseen)
            deadline = time.monotonic() + patience
            while self.catch_up() and time.monotonic() < deadline:
                pass
        evidence, windows = self._evidence(facts, feed, counted, unsteady, bool(young), pause)
        verdict = self._judge.judge(evidence)
        self._let_go(timeline, pause)
        self._shelf.save(KIND, memory)
        self._shelf.write(_FEED, self._feed.save())
        self._shelf.write(JUDGE, self._judge.save())
        self._shelf.write(_DRIFT, self._drift.save())
        return Assessment(facts, evidence, verdict, windows)

    def retell(
        self,
        now: int,
        feed: FeedVerdict,
        verdict: Verdict,
        health: list[SourceHealth],
        paused: str | None,
        pause: Pause,
    ) -> Assessment:
        """The figures behind verdicts that were reached elsewhere. Nothing is judged or saved."""
        facts = self._facts(now, self.book.timeline(), health, paused, pause)
        counted = self.memory.coverage.counted(*self.book.panes.bounds())
        evidence, windows = self._evidence(facts, feed, counted, False, False, pause)
        return Assessment(facts, evidence, verdict, windows)

    def _evidence(
        self,
        facts: FeedFacts,
        feed: FeedVerdict,
        counted: Ints,
        unsteady: bool,
        young: bool,
        pause: Pause,
    ) -> tuple[Evidence, dict[str, WindowEvidence]]:
        book, now, unseen = self.book, facts.now, unseen_share(self.task, feed)
        self._choose_roster(pause)
        windows = self._window_evidence(counted, now, unseen, pause)
        judged = {name: retirement.by_series(one, book.roster) for name, one in windows.items()}
        evidence = Evidence(
            now=now,
            pane=book.pane,
            series=tuple(book.catalog.series),
            windows=judged if facts.clock is not None else {},
            drift=self._drift,
            feed=feed,
            unsteady=unsteady,
            young=young,
            newest_prediction=book.activity.newest,
            usual_silence=book.activity.usual_silence,
            retired=retirement.retired(book, self.task),
        )
        return evidence, windows

    def _choose_roster(self, pause: Pause) -> None:
        """A series stays in memory until its trend is complete."""
        until = min(or_never(self.memory.coverage.settled_until), self.memory.trend_until)
        dormant = retirement.dormant(self.book, self.task, NEVER if self.keeps_retired else until)
        self.book.hold(~dormant, pause)

    def _move_clock(self, reached: int | None, now: int, timeline: Timeline) -> bool:
        clock, pane, horizon = self.memory.clock, self.settings.pane, self.settings.horizon
        leapt = clock.advance(reached, now, pane, horizon)
        settled_until = None
        if clock.value is not None:
            settled_until = (clock.value - self.task.settle_after) // pane * pane
            if clock.found_start is None:
                labels = [self.progress.source(key) for key in self._labels]
                delay = self.progress.shortest_delay or 0
                clock.found_start = first_complete_time(labels, delay, timeline, pane, horizon)
        start = clock.found_start if self.task.start is None else self.task.start
        self.memory.coverage = Coverage(start, settled_until, self.memory.coverage.exclusions)
        return leapt

    def _facts(
        self,
        now: int,
        timeline: Timeline,
        health: list[SourceHealth],
        paused: str | None,
        pause: Pause,
    ) -> FeedFacts:
        self._choose_roster(pause)
        clock, coverage, progress = self.memory.clock, self.memory.coverage, self.progress
        counted = coverage.counted(*self.book.panes.bounds())
        recent = counted[counted >= (clock.value or 0) - self.settings.horizon - WEEK]
        counts = progress.counts(self.sources, 0)
        sources = {key: progress.source(key) for key in self.sources}
        by_source = {}
        for key in self._labels if self._labels[1:] else ():
            starts, labels = self.book.label_counts(key.name).columns()
            by_source[key.name] = np.zeros(len(timeline.starts), np.int64)
            by_source[key.name][np.isin(timeline.starts, starts)] = labels[
                np.isin(starts, timeline.starts)
            ]
        return FeedFacts(
            now=now,
            pane=self.settings.pane,
            horizon=self.settings.horizon,
            clock=clock.value,
            start=coverage.start,
            settled_until=coverage.settled_until,
            timeline=timeline,
            delays=self.windows.delays(recent, counted, coverage.settled_until, pause),
            newest={key: source.newest for key, source in sources.items()},
            outcomes=counts.outcomes,
            rejects=counts.rejects,
            series_overflow=progress.series_overflow,
            losses=progress.loss_stretches(),
            sources=health,
            paused=paused,
            frontier=clock.frontier,
            lost={
                key: (one.losses, one.lost_records) for key, one in sources.items() if one.losses
            },
            labels_by_source=by_source,
        )

    def _filling(self, timeline: Timeline) -> bool:
        """Whether the panes that were in a window at the last evaluation have grown much since."""
        memory, negative = self.memory, self.settings.negative
        filling = any(has_grown(fill, timeline, negative) for fill in memory.fill)
        if (until := memory.coverage.settled_until) is not None:
            starts = (until - reach.length for reach in self.windows.named.values())
            memory.fill = [fill_of(start, until, timeline, negative) for start in starts]
        return filling

    def _work_through(self, settled: Settled, drifts: bool, unseen: float) -> Iterator[int]:
        memory = self.memory
        memory.trend_window = next(iter(self.task.window_lengths))
        for until in settled.record_trend(self._shelf, memory.trend_until):
            memory.trend_until = until
            yield until
        if drifts and settled.end > (until := memory.drift_until):
            # On a copy, or a fault that ended long ago could alert while it is being passed.
            drift = Drift(self._drift.save())
            for until in settled.follow_drift(drift, memory.drift_until, memory.coverage, unseen):
                yield until
            self._drift, memory.drift_until = drift, max(memory.drift_until, until)

    def _window_evidence(
        self, counted: Ints, now: int, unseen: float, pause: Pause
    ) -> dict[str, WindowEvidence]:
        windows, coverage, book = self.windows, self.memory.coverage, self.book
        end = coverage.settled_until
        if end is None:
            end = (now - self.task.settle_after) // book.pane * book.pane
        else:
            book.forget_settled(end)
        windows.slide(counted, end, pause)
        week, clock = windows[windows.week].table, self.memory.clock.value
        lengths = [reach.length for reach in windows.named.values()]
        unsettled = Unsettled(book, coverage, clock, week, self.task.settle_after, lengths, pause)
        oldest = int(counted[0]) if len(counted) else end
        return {
            name: WindowEvidence(
                start=end - reach.length if reach.preceding else oldest,
                end=end,
                statistics=windows.statistics(reach, unseen),
                provisional=Provisional(unsettled, reach.length),
            )
            for name, reach in windows.named.items()
        }

    def _let_go(self, timeline: Timeline, pause: Pause) -> None:
        """Deal with what the frontier has passed."""
        memory, (pane, horizon) = self.memory, (self.settings.pane, self.settings.horizon)
        clock, frontier, end = (
            memory.clock.value,
            memory.clock.frontier,
            memory.coverage.settled_until,
        )
        if clock is None or frontier is None or end is None:
            return
        final = timeline.between(memory.never_joined_until, frontier // pane * pane)
        memory.never_joined_labels += int((timeline.labels[final] - timeline.matched[final]).sum())
        memory.never_joined_until = frontier // pane * pane
        needed = min(end, memory.drift_until if memory.drift_until != NEVER else end)
        before = min(frontier, needed - self.windows.depth, clock - horizon - WEEK)
        if self._backlog is None:
            retention.roll_up(self.book, memory.coverage, before, pause)
        begins = retention.timeline_begins(clock, frontier, pane, horizon)
        self.book.counts.forget(begins)
        for key in self._labels[1:] and self._labels:
            self.book.label_counts(key.name).forget(begins)
