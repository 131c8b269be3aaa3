"""Whether settled panes are still filling, as in a half-loaded batch of labels."""

from typing import NamedTuple

from monitor.sums.timeline import Timeline

_SHARE = 0.01
_POSITIVES = 5


class Fill(NamedTuple):
    start: int
    end: int
    rows: int
    positives: int


def fill_of(start: int, end: int, timeline: Timeline, negative: bool) -> Fill:
    rows = timeline.predictions if negative else timeline.labelled
    panes = timeline.between(start, end)
    return Fill(start, end, int(rows[panes].sum()), int(timeline.positives[panes].sum()))


def has_grown(then: Fill, timeline: Timeline, negative: bool) -> bool:
    """Positives count on their own too: where they are rare, or the only labels, half of them can
    be missing while the rows hardly change."""
    now = fill_of(then.start, then.end, timeline, negative)
    return (
        now.rows - then.rows > _SHARE * now.rows
        or now.positives - then.positives > _SHARE * now.positives + _POSITIVES
    )
