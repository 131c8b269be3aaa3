"""Runs every feed check of one task."""

import msgspec

from monitor.config.task import Task
from monitor.feed import levels, missing
from monitor.feed.facts import FeedFacts
from monitor.feed.gaps import Gaps
from monitor.feed.late import Guard, late_shares
from monitor.feed.notices import Notices, predictions_rejected, reading_paused
from monitor.feed.outages import Outages
from monitor.feed.rejects import Rejects
from monitor.feed.stale import Staleness
from monitor.feed.verdict import FeedStatus, FeedVerdict


class _Memory(msgspec.Struct):
    staleness: Staleness = msgspec.field(default_factory=Staleness)
    outages: Outages = msgspec.field(default_factory=Outages)
    gaps: Gaps = msgspec.field(default_factory=Gaps)
    guard: Guard = msgspec.field(default_factory=Guard)
    rejected_labels: Rejects = msgspec.field(default_factory=Rejects)
    rejected_predictions: Rejects = msgspec.field(default_factory=Rejects)
    notices: Notices = msgspec.field(default_factory=Notices)


class FeedWatch:
    def __init__(self, task: Task, saved: bytes | None) -> None:
        self._task = task
        self._memory = msgspec.json.decode(saved, type=_Memory) if saved else _Memory()
        self._started: int | None = None

    def check(self, facts: FeedFacts) -> FeedVerdict:
        task, memory, notices = self._task, self._memory, self._memory.notices
        self._started = self._started or facts.now

        memory.gaps.update(facts, task.settle_after)
        gaps = memory.gaps.found
        exclusions = missing.exclusions(facts, task, gaps)
        coverage = levels.coverage(facts, exclusions)
        match_rate = levels.match_rate(facts, task.settle_after)

        down = memory.outages.check(facts, self._started)
        still = memory.staleness.check(facts, task, self._started)
        rejects = memory.rejected_labels.check(facts, "labels")
        lacking = missing.labels_missing(facts, task, gaps, coverage, match_rate, rejects)
        late = memory.guard.check(facts, task)
        findings = (
            down,
            # An outage explains the stillness, and one fault is one alert.
            None if down else still,
            lacking,
            late,
            notices.labels_unmatched(facts, task, match_rate),
            notices.ids_reused(facts, task),
            predictions_rejected(memory.rejected_predictions.check(facts, "predictions")),
            notices.series_limit(facts, task),
            notices.records_lost(facts),
            reading_paused(facts),
        )
        status: FeedStatus | None = None
        if down or still:
            status = "stale"
        elif lacking:
            status = "labels_missing"
        elif late:
            status = "labels_late"
        return FeedVerdict(
            status=status,
            findings=[finding for finding in findings if finding],
            exclusions=exclusions,
            coverage=coverage.share if coverage else None,
            match_rate=match_rate.share if match_rate else None,
            late_share=late_shares(facts, task),
            doubtful=memory.gaps.in_doubt(facts.now),
        )

    def save(self) -> bytes:
        return msgspec.json.encode(self._memory)
