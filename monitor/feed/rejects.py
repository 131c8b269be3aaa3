"""Whether over 5% of a stream's recent events were rejected."""

import math

import msgspec

from monitor.events import Stream
from monitor.feed.facts import FeedFacts
from monitor.feed.wording import percent
from monitor.times import DAY, MINUTE

LIMIT = 0.05
CLEAR = 0.04
MIN_REJECTS = 5
MEMORY_EVENTS = 1_000


class Rejects(msgspec.Struct):
    """Fading counts. They fade only as events arrive, so silence clears nothing."""

    total: int = 0
    rejected: int = 0
    by_cause: dict[str, int] = {}
    arrived: int | None = None
    recent_total: float = 0.0
    recent_rejected: float = 0.0
    recent_by_cause: dict[str, float] = {}
    excessive: bool = False

    def check(self, facts: FeedFacts, stream: Stream) -> str | None:
        """A sentence with the share and the chief causes, if there are too many."""
        self._take(facts, stream)
        share = self.recent_rejected / max(self.recent_total, 1)
        if self.excessive:
            self.excessive = share > CLEAR
        else:
            self.excessive = share > LIMIT and self.recent_rejected >= MIN_REJECTS
        if not self.excessive:
            return None
        causes = sorted(self.recent_by_cause.items(), key=lambda item: -item[1])[:3]
        chief = " and ".join(cause for cause, count in causes if count >= causes[0][1] / 10)
        return f"{percent(share)} of recent {stream} were rejected, chiefly as {chief}."

    def _take(self, facts: FeedFacts, stream: Stream) -> None:
        total = sum(
            count
            for (kind, outcome), count in facts.outcomes.items()
            if kind == stream and outcome != "skipped"
        )
        if total <= self.total:
            return
        rejected = facts.outcomes.get((stream, "rejected"), 0)
        by_cause = {
            f"`{reason}` from `{source.name}`": count
            for (source, reason), count in facts.rejects.items()
            if source.stream == stream
        }
        kept = self._kept(total - self.total, facts)
        self.recent_total = kept * self.recent_total + total - self.total
        self.recent_rejected = kept * self.recent_rejected + rejected - self.rejected
        self.recent_by_cause = {
            cause: kept * self.recent_by_cause.get(cause, 0) + count - self.by_cause.get(cause, 0)
            for cause, count in by_cause.items()
        }
        self.total, self.rejected, self.by_cause = total, rejected, by_cause
        self.arrived = facts.now

    def _kept(self, new: int, facts: FeedFacts) -> float:
        """The memory is 1,000 events, but at most a day's and at least a few minutes' worth."""
        elapsed = max(facts.now - (self.arrived or facts.now), 1)
        fading = min(
            max(new / MEMORY_EVENTS, elapsed / DAY), elapsed / min(facts.pane, 10 * MINUTE)
        )
        # A backfill may not outweigh the events that follow it.
        return math.exp(-fading) * min(1.0, new / fading / max(self.recent_total, 1))
