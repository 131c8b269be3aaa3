"""Status `stale`: the clock or the predictions stand still."""

import msgspec
import numpy as np

from monitor.arrays import Ints
from monitor.config.task import Task
from monitor.events import Stream
from monitor.feed.facts import FeedFacts
from monitor.feed.verdict import Finding
from monitor.feed.wording import moment, quoted, source_names
from monitor.times import DAY, HOUR, MINUTE, NEVER, or_never, rough_duration

WARM_UP = 5 * MINUTE


class Stillness(msgspec.Struct):
    """How long, by the wall clock, an event time has not advanced."""

    newest: int | None = None
    moved: int | None = None
    silences: list[int] = []
    """The two longest that have ended."""
    witnessed: int = 0
    """How long the present one had lasted when the sources were last seen to be read in full."""
    blind: bool = False

    def observe(self, newest: int | None, now: int, blind: bool) -> int:
        """While `blind`, the silence may be calmon's or the broker's, so it teaches nothing."""
        still = 0 if self.moved is None else now - self.moved
        moved = self.moved is None or or_never(newest) > or_never(self.newest)
        if not blind and not (moved and self.blind):
            self.witnessed = still
        self.blind = blind
        if not moved:
            return still
        if or_never(self.newest) > NEVER:
            self.silences = sorted([*self.silences, self.witnessed])[-2:]
        self.newest, self.moved, self.witnessed = newest, now, 0
        return 0


class Staleness(msgspec.Struct):
    clock: Stillness = msgspec.field(default_factory=Stillness)
    predictions: Stillness = msgspec.field(default_factory=Stillness)

    def check(self, facts: FeedFacts, task: Task, started: int) -> Finding | None:
        unread = any(health.fault or health.lag for health in facts.sources)
        blind = unread or bool(facts.paused) or facts.now - started < WARM_UP
        scored = min(max(_newest(facts, "predictions").values(), default=NEVER), facts.now)
        if any(one.ended and one.source.stream == "predictions" for one in facts.sources):
            scored = facts.now
        sentences = []
        for stillness, time, counts, explain in (
            (self.predictions, scored, facts.timeline.predictions, _predictions_cause),
            (self.clock, facts.clock, facts.timeline.labels, _clock_cause),
        ):
            still = stillness.observe(time, facts.now, blind)
            limit = task.stale_after or min(max(task.settle_after, HOUR), 3 * DAY)
            if still >= limit and task.stale_after is None:
                limit = max(limit, _usual_silence(facts, stillness, counts) * 3 // 2)
            if still >= limit:
                span = f"{rough_duration(still)} (`stale_after` is {rough_duration(limit)})"
                sentences.append(explain(facts, task, span))
        if not sentences:
            return None
        return Finding.of(
            "CalibrationFeedStale",
            "A feed has stood still, so no model is being judged",
            *sentences,
            "If this silence is normal, raise `stale_after`.",
        )


def _usual_silence(facts: FeedFacts, stillness: Stillness, counts: Ints) -> int:
    """The longest seen twice, by the wall clock or in the history that was loaded."""
    pauses = np.diff(facts.timeline.starts[counts > 0]) - facts.pane
    in_history = int(np.partition(pauses, -2)[-2]) if len(pauses) > 1 else 0
    return max(in_history, stillness.silences[0] if len(stillness.silences) > 1 else 0)


def _newest(facts: FeedFacts, stream: Stream) -> dict[str, int]:
    return {key.name: or_never(time) for key, time in facts.newest.items() if key.stream == stream}


def _dated(newest: int) -> str:
    if newest == NEVER:
        return "none has ever been accepted"
    return f"the newest is dated {moment(newest)}"


def _predictions_cause(facts: FeedFacts, task: Task, span: str) -> str:
    last = _dated(max(_newest(facts, "predictions").values(), default=NEVER))
    return (
        f"No new prediction has come from {source_names(task, 'predictions')} for {span}; {last}. "
        "Check that the model is scoring and that its records are not all rejected."
    )


def _clock_cause(facts: FeedFacts, task: Task, span: str) -> str:
    newest = _newest(facts, "labels")
    slowest = min(newest.values(), default=NEVER)
    if facts.clock is not None and slowest > facts.clock:
        behind = [health.source.name for health in facts.sources if health.lag or health.fault]
        return (
            f"The clock has stood at {moment(facts.clock)} for {span}, because "
            f"{quoted(behind) or 'a source'} could not be read to its end. Check the sources' lag."
        )
    names = quoted(name for name, time in newest.items() if time == slowest)
    return (
        f"No new label has come from {names} for {span}; {_dated(slowest)}. "
        "Check that the label job runs and that its records are not all rejected."
    )
