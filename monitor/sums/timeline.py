"""A task's traffic pane by pane, without regard to series: the pulse of its feeds."""

from dataclasses import dataclass

from monitor.arrays import Ints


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
