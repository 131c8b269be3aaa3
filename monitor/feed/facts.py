"""What the engine has measured of a task's feeds."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from monitor.arrays import Ints
from monitor.events import SourceKey, Stream
from monitor.sources.reader import SourceHealth
from monitor.sums.delays import Delays
from monitor.sums.timeline import Timeline


@dataclass(frozen=True, slots=True)
class FeedFacts:
    now: int
    pane: int
    horizon: int
    clock: int | None
    start: int | None
    settled_until: int | None
    """The end of the newest settled pane."""
    timeline: Timeline
    delays: Delays
    """Of the settled panes that are in windows and no older than `horizon` plus 7 days."""
    newest: Mapping[SourceKey, int | None]
    """Each configured source's newest accepted event time."""
    outcomes: Mapping[tuple[Stream, str], int]
    """Events by outcome since the state was created."""
    rejects: Mapping[tuple[SourceKey, str], int]
    """Rejects by reason since the state was created."""
    series_overflow: int
    """Predictions that lost a segment or were rejected at `max_series`, since then."""
    losses: Ints
    """Shape (n, 2): stretches of label time whose records were deleted unread."""
    sources: list[SourceHealth]
    paused: str | None
    """Why reading is paused, such as a full disk."""
    frontier: int | None = None
    lost: Mapping[SourceKey, tuple[int, int]] = field(default_factory=dict)
    """Per source, since the state was created: how often records were deleted unread, and how
    many are known to have been."""
    labels_by_source: Mapping[str, Ints] = field(default_factory=dict)
    """Only with several label sources: each one's accepted labels by their own time, one element
    per element of `timeline`. A small source's gap would not show in the total."""
