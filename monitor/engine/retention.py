"""Keep a task's history from growing without bound, without changing any window's sums."""

import numpy as np

from monitor.engine.coverage import Coverage
from monitor.sums.book import Book, Pause
from monitor.times import DAY, MINUTE

_SPANS = ((5 * MINUTE, 0), (DAY, 0), (30 * DAY, 90 * DAY))
"""Each length of span, and how much older than need be a pane is when it joins one."""
_MOST_SPANS, _MOST_BYTES = 20, 24 << 20
"""To make, and to read, in one evaluation. The first span is made whatever its size."""
_TIMELINE_PANES, _TIMELINE_AGE = 20_000, 400 * DAY


def roll_up(book: Book, coverage: Coverage, before: int, pause: Pause) -> None:
    """Merge panes that end by `before` into longer spans. Those left out of windows stay apart."""
    made = read = 0
    for length, age in _SPANS:
        starts, ends = book.panes.bounds()
        old = int(np.searchsorted(ends, (before - age) // length * length, "right"))
        starts, ends = starts[:old], ends[:old]
        groups = starts // length * 2 + coverage.excluded(starts, ends)
        firsts = np.flatnonzero(np.diff(groups, prepend=groups[:1] - 1))
        lasts = np.append(firsts, old)[1:] - 1
        several = np.flatnonzero(lasts > firsts)
        for first, last in zip(firsts[several], lasts[several], strict=True):
            # An empty stretch between two panes may be excluded, and would exclude their span.
            span = starts[first : first + 1], ends[last : last + 1]
            if coverage.excluded(*span)[0] == groups[first] % 2:
                made, read = made + 1, read + book.panes.size(starts[first : last + 1].tolist())
                book.roll_up(int(starts[first]), int(starts[last]))
                pause()
                if made == _MOST_SPANS or read >= _MOST_BYTES:
                    return


def timeline_begins(clock: int, frontier: int, pane: int, horizon: int) -> int:
    return min(frontier - horizon, clock - 2 * horizon - min(_TIMELINE_AGE, _TIMELINE_PANES * pane))
