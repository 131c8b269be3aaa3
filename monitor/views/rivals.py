"""A model against the others that scored the same ids."""

from collections.abc import Iterator

from msgspec import Struct

from monitor.engine.snapshot import TaskSnapshot, WindowSnapshot
from monitor.events import Series
from monitor.stats.comparison import PairedTest, brier_change, paired_test
from monitor.stats.documents import Document, change_document, paired_document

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


def rivals(task: TaskSnapshot, window: WindowSnapshot, model: str) -> list[Rival]:
    """Those that share the most rows with it."""
    tests = sorted(paired_tests(window, model), key=lambda found: -found[2].samples)
    found = []
    for _, baseline, test in tests[:_MOST_RIVALS]:
        sides = (window.sums.of([task.series.index(Series(name))]) for name in (baseline, model))
        before, after = sides
        same_rows = before.bins[:, :, 0].sum() == after.bins[:, :, 0].sum() == test.samples
        error = test.standard_error if same_rows else None
        change = change_document(brier_change(before, after, error))
        found.append(Rival(baseline, paired_document(test), test.summary(baseline, model), change))
    return found
