"""A task's traffic pane by pane, without regard to series: the pulse of its feeds."""

from dataclasses import dataclass

import numpy as np

from monitor.arrays import Ints
from monitor.state.entries import Shelf

COLUMNS = 7
_PANES_PER_ENTRY = 64


@dataclass(frozen=True, slots=True)
class Timeline:
    """One element per pane that saw any event, oldest first."""

    starts: Ints
    predictions: Ints
    """Standing predictions, of every model, by prediction time."""
    labelled: Ints
    """How many of those have a label."""
    positives: Ints
    """How many of those have the label 1."""
    conflicts: Ints
    """Predictions that do not stand, because their id and model were used before."""
    labels: Ints
    """Distinct labels, by the label's own time."""
    matched: Ints
    """How many of those have a prediction within the horizon."""
    joined: Ints
    """Predictions that have a label, by the time at which its value was first given."""

    def between(self, start: int, end: int) -> slice:
        return slice(*np.searchsorted(self.starts, (start, end)))


class PaneCounts:
    """A stored table of counts, with one row for each pane that has any."""

    def __init__(self, shelf: Shelf, kind: str, pane: int, columns: int) -> None:
        self._shelf, self._kind = shelf, kind
        self._entry_span = pane * _PANES_PER_ENTRY
        stored = b"".join(entry.data for entry in shelf.scan(kind))
        self._rows = np.frombuffer(stored, np.int64).reshape(-1, 1 + columns).copy()

    def columns(self) -> Ints:
        """A copy: the panes' starts, then each count."""
        return self._rows.T.copy()

    def add(self, starts: Ints, counts: Ints) -> None:
        """Each pane must be listed once."""
        places = np.searchsorted(self._rows[:, 0], starts)
        known = places < len(self._rows)
        known[known] = self._rows[places[known], 0] == starts[known]
        self._rows[places[known], 1:] += counts[known]
        if not known.all():
            new = np.column_stack([starts, counts])[~known]
            order = np.argsort(new[:, 0])
            self._rows = np.insert(self._rows, places[~known][order], new[order], axis=0)
        entries = np.unique(starts // self._entry_span)
        bounds = np.searchsorted(
            self._rows[:, 0], np.array([entries, entries + 1]) * self._entry_span
        )
        for entry, first, end in zip(entries.tolist(), *bounds, strict=True):
            self._shelf.put(self._kind, entry, 0, self._rows[first:end].tobytes())

    def forget(self, before: int) -> None:
        entry = before // self._entry_span
        if len(self._rows) and self._rows[0, 0] < entry * self._entry_span:
            self._rows = self._rows[self._rows[:, 0] >= entry * self._entry_span]
            self._shelf.delete(self._kind, last=entry - 1)
