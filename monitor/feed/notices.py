"""Feed alerts that leave the models' statuses as they are."""

import msgspec

from monitor.config.task import Task
from monitor.feed.facts import FeedFacts
from monitor.feed.levels import Level, recent_level
from monitor.feed.verdict import Finding
from monitor.feed.wording import moment, percent, source_names
from monitor.times import DAY, HOUR, NEVER, duration_text

MIN_EVENTS = 20
UNMATCHED_LIMIT = 0.2
REUSED_LIMIT = 0.1
LINGER = DAY + HOUR
"""How long an alert outlasts its counter's last rise: long enough to bridge a daily batch."""


class Notices(msgspec.Struct):
    raised: set[str] = set()
    counters: dict[str, tuple[int, int]] = {}
    """Each counter's value, and when it last rose."""

    def labels_unmatched(self, facts: FeedFacts, task: Task, level: Level | None) -> Finding | None:
        unmatched, whole = (level.whole - level.part, level.whole) if level else (0, 0)
        if not self._high("unmatched", unmatched, whole, UNMATCHED_LIMIT) or level is None:
            return None
        return Finding.of(
            "CalibrationLabelsUnmatched",
            "Many labels find no prediction",
            f"{percent(unmatched / whole)} of the {whole:,} labels from "
            f"{source_names(task, 'labels')} since {moment(level.start)} have no prediction with "
            f"their id in {source_names(task, 'predictions')} within `horizon` "
            f"({duration_text(facts.horizon)}).",
            "Compare the ids of the two feeds with `calmon check`, and look for lost predictions.",
        )

    def ids_reused(self, facts: FeedFacts, task: Task) -> Finding | None:
        timeline = facts.timeline
        if not timeline.conflicts.any():
            return None
        received = timeline.predictions + timeline.conflicts
        level = recent_level(facts, timeline.conflicts, received, NEVER, facts.now + 1)
        if level is None or not self._high("reused", level.part, level.whole, REUSED_LIMIT):
            return None
        return Finding.of(
            "CalibrationIdsReused",
            "Many predictions reuse an id and are left out",
            f"{percent(level.share)} of the {level.whole:,} predictions from "
            f"{source_names(task, 'predictions')} since {moment(level.start)} share their id and "
            "model with an earlier one, and only the earliest is judged.",
            "Check that `fields.id` names one prediction and `fields.model` tells models apart.",
        )

    def series_limit(self, facts: FeedFacts, task: Task) -> Finding | None:
        if not self._rose("overflow", facts.series_overflow, facts.now):
            return None
        return Finding.of(
            "CalibrationSeriesLimit",
            "The task has too many series, so new ones are not watched",
            f"{facts.series_overflow:,} predictions from {source_names(task, 'predictions')} have "
            f"lost a segment or been rejected at `max_series` ({task.max_series:,}), most recently "
            f"at {moment(self.counters['overflow'][1])}.",
            "Look for a model or segment field with unbounded values, or raise `max_series`.",
        )

    def records_lost(self, facts: FeedFacts) -> Finding | None:
        sentences = [
            f"{f'{records:,} records' if records else 'An unknown number of records'} of "
            f"{source.stream} in `{source.name}` went unread, because they were deleted or the "
            "topic was recreated."
            for source, (occasions, records) in facts.lost.items()
            if self._rose(f"lost {source.stream} {source.name}", occasions, facts.now)
        ]
        if not sentences:
            return None
        return Finding.of(
            "CalibrationRecordsLost",
            "Records were deleted before they were read",
            *sentences,
            "Periods whose labels were lost are in no window. Raise the topic's retention above "
            "the longest outage that you want to survive.",
        )

    def _high(self, name: str, count: int, whole: int, limit: float) -> bool:
        """Clears at half the limit, so that a share near it does not flap."""
        if count >= MIN_EVENTS and count > limit * whole:
            self.raised.add(name)
        elif count <= limit * whole / 2:
            self.raised.discard(name)
        return name in self.raised

    def _rose(self, name: str, value: int, now: int) -> bool:
        if value > self.counters.get(name, (0, 0))[0]:
            self.counters[name] = value, now
        return name in self.counters and now - self.counters[name][1] < LINGER


def predictions_rejected(rejects: str | None) -> Finding | None:
    if rejects is None:
        return None
    return Finding.of(
        "CalibrationPredictionsRejected",
        "Many predictions are faulty and are left out",
        rejects,
        "The overview page lists recent rejects by offset. Correct the producer or the mapping.",
    )


def reading_paused(facts: FeedFacts) -> Finding | None:
    if facts.paused is None:
        return None
    return Finding.of(
        "CalibrationReadingPaused",
        "calmon has stopped reading",
        f"Reading is paused: {facts.paused.rstrip('.')}.",
        "It resumes by itself once that is mended. Never delete files from the state directory.",
    )
