"""A task's label gaps. They follow from the timeline while it lasts, and are then remembered."""

from collections.abc import Iterable

import msgspec
import numpy as np

from monitor.feed.facts import FeedFacts
from monitor.feed.pulse import Grid, cell_length, pulses
from monitor.feed.search import Gap, search
from monitor.times import DAY, NEVER, WEEK, or_never

MIN_DELAYS = 100
HINDSIGHT = 3 * WEEK
"""How long after a lull its twins can still show that it was rhythm."""
MAX_DOUBT = 2 * DAY
RECENT_CELLS = 5_000
"""With short panes, gaps older than this are looked for again only if their counts change."""


class Gaps(msgspec.Struct):
    """The gaps of one task, with what must be remembered to find them again."""

    found: list[Gap] = []
    delays: list[list[float]] = []
    """The last sound histogram, since a long gap leaves no settled pane to measure one on."""
    scanned_until: int | None = None
    oldest_pane: int | None = None
    older_counts: tuple[int, int, int] | None = None
    """A stretch before the recent cells, and its events at the last scan."""
    newest_lulls: list[Gap] = []
    """Those still open at the last scan, whether or not they counted."""
    refills: list[tuple[int, int]] = []
    """The clock, and the age of an open lull that late arrivals then filled."""
    doubt_since: int | None = None

    def in_doubt(self, now: int) -> bool:
        """A lull tells against a model sooner than it proves itself a gap, so it is given time."""
        return self.doubt_since is not None and now - self.doubt_since < MAX_DOUBT

    def update(self, facts: FeedFacts, settle_after: int) -> None:
        measured = facts.delays.since_prediction
        if measured.sum() >= MIN_DELAYS or measured.sum() > sum(map(sum, self.delays)):
            self.delays = measured.tolist()
        starts, clock = facts.timeline.starts, facts.clock
        if clock is None or not self.delays or not len(starts):
            return
        final = self._final_until(facts, clock)
        since = max(int(starts[0]), or_never(facts.start), final - 4 * WEEK - 2 * facts.horizon)
        if since >= clock:
            return
        step = cell_length(facts.pane, settle_after)
        recent = min(clock, or_never(self.scanned_until)) - RECENT_CELLS * step
        if self._older_unchanged(facts, since, clock - RECENT_CELLS * step):
            final, since = max(final, recent), max(since, recent - 4 * RECENT_CELLS * step)
        grid = Grid.covering(since, clock, step)
        final = max(final, grid.origin - grid.step)
        # Weeks of thin labels that came within the last day may be a batch that is still loading.
        loading = clock if facts.frontier is None else facts.frontier + facts.horizon - WEEK // 2
        results = [
            search(pulse, grid, loading)
            for pulse in pulses(facts, grid, np.array(self.delays), settle_after)
        ]
        fresh = [gap for gaps, _ in results for gap in gaps]
        doubt = any(doubtful for _, doubtful in results)
        self.doubt_since = (self.doubt_since or facts.now) if doubt else None
        kept = [_continued(gap, facts, clock) for gap in self.found if gap.start < final]
        self.found = _merged(
            kept
            + [
                msgspec.structs.replace(gap, start=max(gap.start, final))
                for gap in self._overdue(fresh, clock, settle_after)
                if gap.end > final
            ]
        )
        self.scanned_until = clock

    def _final_until(self, facts: FeedFacts, clock: int) -> int:
        """Gaps before this stay as found: no label can close them, or their panes will soon go."""
        oldest = int(facts.timeline.starts[0])
        self.oldest_pane = oldest if self.oldest_pane is None else min(oldest, self.oldest_pane)
        final = NEVER if facts.frontier is None else facts.frontier - HINDSIGHT
        if oldest > self.oldest_pane:
            final = max(final, min(oldest + (clock - oldest) // 4, clock - facts.horizon))
        return min(final, or_never(self.scanned_until))

    def _older_unchanged(self, facts: FeedFacts, since: int, until: int) -> bool:
        timeline = facts.timeline

        def events(start: int, end: int) -> int:
            rows = timeline.between(start, end)
            return int(timeline.predictions[rows].sum() + timeline.joined[rows].sum())

        before = self.older_counts
        # The very oldest panes are left out, since they are dropped as time passes.
        start = since + (until - since) // 16
        self.older_counts = (start, until, events(start, until)) if until > since else None
        return before is not None and start >= before[0] and events(*before[:2]) == before[2]

    def _overdue(self, gaps: list[Gap], clock: int, settle_after: int) -> list[Gap]:
        """Leave out the newest lull of a feed whose labels often arrive behind their own times."""
        self.refills += [
            (clock, (self.scanned_until or clock) - lull.start)
            for lull in self.newest_lulls
            if not any(gap.start <= lull.start < gap.end for gap in gaps)
        ]
        self.newest_lulls = [gap for gap in gaps if gap.open]
        recent = (refill for refill in self.refills if clock - refill[0] <= 2 * WEEK + settle_after)
        self.refills = sorted(recent, key=lambda refill: refill[::-1], reverse=True)[:8]
        patience = min(self.refills[2][1] * 3 // 2, settle_after) if len(self.refills) > 2 else 0
        return [gap for gap in gaps if not gap.open or clock - gap.start > patience]


def _continued(gap: Gap, facts: FeedFacts, clock: int) -> Gap:
    """An open gap goes on until labels join again, even with no usual level left in view."""
    if not gap.open or gap.source not in (None, *facts.labels_by_source):
        return msgspec.structs.replace(gap, open=False)
    starts = facts.timeline.starts
    joined = facts.labels_by_source[gap.source] if gap.source else facts.timeline.joined
    after = np.searchsorted(starts, gap.end - facts.pane, side="right")
    resumed = after + np.searchsorted(np.cumsum(joined[after:]), 1)
    if resumed == len(starts):
        return msgspec.structs.replace(gap, end=max(gap.end, clock))
    return msgspec.structs.replace(gap, end=int(starts[resumed]) + facts.pane, open=False)


def _merged(gaps: Iterable[Gap]) -> list[Gap]:
    merged: list[Gap] = []
    for gap in sorted(gaps, key=lambda gap: (gap.source or "", gap.start)):
        if merged and merged[-1].source == gap.source and gap.start <= merged[-1].end:
            last = merged.pop()
            merged.append(
                msgspec.structs.replace(max(gap, last, key=lambda g: g.end), start=last.start)
            )
        else:
            merged.append(gap)
    return merged
