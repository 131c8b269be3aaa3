"""A task's event time: how far its labels are known to be complete, and what follows from that."""

import msgspec
import numpy as np

from monitor.engine.progress import SourceProgress
from monitor.sums.timeline import Timeline
from monitor.times import DAY, MINUTE

FRONTIER_LAG = DAY
"""Wall time for which history may go on arriving, in any order, without expiring."""
_SAMPLE_EVERY = 5 * MINUTE


class Clock(msgspec.Struct):
    value: int | None = None
    frontier: int | None = None
    found_start: int | None = None
    """The `start` that applies unless the config gives one."""
    read_at: int | None = None
    samples: list[tuple[int, int]] = []
    """Wall time and value, over the last day."""

    def advance(self, reached: int | None, now: int, pane: int, horizon: int) -> bool:
        """Move on to `reached`, if given. True if that was a leap rather than time passing."""
        before, elapsed = self.value, max(now - (self.read_at or now), 0)
        self.read_at = now
        if reached is not None and (before is None or reached > before):
            self.value = reached
        if self.value is None:
            return False
        if self.samples and self.samples[-1][0] > now:
            self.samples = [(min(wall, now), value) for wall, value in self.samples]
        if not self.samples or now - self.samples[-1][0] >= _SAMPLE_EVERY:
            self.samples.append((now, self.value))
        while self.samples[0][0] <= now - FRONTIER_LAG:
            self.frontier = self.samples.pop(0)[1] - horizon
        return before is None or self.value - before > elapsed + pane


def first_complete_time(
    labels: list[SourceProgress], shortest_delay: int, timeline: Timeline, pane: int, horizon: int
) -> int:
    """The time from which predictions can have all their labels among those on hand."""
    truncated = [
        oldest for source in labels for oldest in source.oldest_by_truncated_partition.values()
    ]
    oldest = min(source.oldest for source in labels if source.oldest is not None)
    matched = timeline.starts[timeline.matched > 0]
    if len(matched) and oldest < matched[0] - horizon:
        # One stray label from long ago must not vouch for all the time since.
        near = (timeline.starts >= matched[0] - horizon) & (timeline.labels > 0)
        oldest = int(timeline.starts[np.argmax(near)]) + pane
    return max([oldest, *truncated]) - max(shortest_delay, 0)
