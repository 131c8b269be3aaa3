"""A model against the others that scored the same ids."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from monitor.engine.snapshot import TaskSnapshot, WindowSnapshot
from monitor.events import Series
from monitor.stats.comparison import PairedTest, brier_change, paired_test
from monitor.stats.documents import Document, change_document, paired_document
from monitor.stats.sums import Sums

if TYPE_CHECKING:
    from monitor.engine.history import History

_MOST_RIVALS = 6
_SWAPPED = (1, -1, 1)
"""Swapping the two models of a table of n, Σe and Σe² changes the sign of e."""


class Rival(Struct):
    baseline: str
    paired: Document | None
    """Its `difference` is this model's Brier score less the baseline's, on the ids both scored."""
    summary: str
    change: Document | None
    """From the baseline to this model, each on all its own rows."""


def paired_tests(
    window: WindowSnapshot, model: str | None = None
) -> Iterator[tuple[str, str, PairedTest]]:
    """A model, a baseline and their test, for each pair both ways round."""
    for (first, second), table in window.pairs.items():
        for baseline, other, signs in ((first, second, 1), (second, first, _SWAPPED)):
            if model in (None, other) and (test := paired_test(table * signs)):
                yield other, baseline, test


def rivals(task: TaskSnapshot, window: WindowSnapshot, model: str, history: History) -> list[Rival]:
    """Those that share the most rows with it."""
    tests = sorted(paired_tests(window, model), key=lambda found: -found[2].samples)[:_MOST_RIVALS]
    sums = _sums_of([model, *(baseline for _, baseline, _ in tests)], task, window, history)
    found = []
    for _, baseline, test in tests:
        before, after = sums[baseline], sums[model]
        same_rows = before.bins[:, :, 0].sum() == after.bins[:, :, 0].sum() == test.samples
        error = test.standard_error if same_rows else None
        change = change_document(brier_change(before, after, error))
        found.append(Rival(baseline, paired_document(test), test.summary(baseline, model), change))
    return found


def _sums_of(
    models: list[str], task: TaskSnapshot, window: WindowSnapshot, history: History
) -> dict[str, Sums]:
    """One that the snapshot lacks is a rival only in `all`, since either side is dormant."""
    series = list(map(Series, models))
    sums = {
        one.model: window.sums.of([task.series.index(one)]) for one in series if one in task.series
    }
    if absent := [one for one in series if one.model not in sums]:
        stored = history.all_window(task.name, absent)
        sums |= {one.model: stored.of([index]) for index, one in enumerate(absent)}
    return sums
