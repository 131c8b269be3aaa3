"""The join rule in plain Python, written from its description and sharing no code with it."""

from collections import Counter, defaultdict
from typing import NamedTuple


class Prediction(NamedTuple):
    id: int
    model: str
    time: int
    p: float


class Label(NamedTuple):
    id: int
    time: int
    y: int
    stamp: int


class Row(NamedTuple):
    prediction: Prediction
    label: Label | None
    first_given: int | None


def standing_rows(predictions, labels, horizon):
    by_id = defaultdict(list)
    for label in labels:
        by_id[label.id].append(label)
    rivals = defaultdict(set)
    for prediction in predictions:
        rivals[prediction.id, prediction.model].add(prediction)
    rows = []
    for group in rivals.values():
        for one in group:
            if any(
                (other.time, other.p) < (one.time, one.p) and one.time - other.time <= horizon
                for other in group
            ):
                continue
            near = [label for label in by_id[one.id] if abs(label.time - one.time) <= horizon]
            label = max(near, key=lambda label: (label.time, label.stamp, label.y), default=None)
            given = min((other.time for other in near if other.y == label.y), default=None)
            rows.append(Row(one, label, given))
    return rows


class Arrivals:
    """Gives each event its outcome, and remembers those that did not expire."""

    def __init__(self, horizon):
        self.horizon = horizon
        self.predictions, self.labels = set(), set()
        self.outcomes = Counter()
        self._seen_labels = set()
        self._final = []
        self._frontier = float("-inf")

    def move_frontier(self, frontier):
        """Rows behind it keep what they have now, whatever comes later."""
        if frontier is not None and frontier > self._frontier:
            self._final += [row for row in self._live() if row.prediction.time < frontier]
            self._frontier = frontier

    def predict(self, prediction):
        if prediction.time < self._frontier:
            self.outcomes["predictions", "expired"] += 1
            return
        repeated = prediction in self.predictions
        self.outcomes["predictions", "duplicate" if repeated else "accepted"] += 1
        self.predictions.add(prediction)

    def label(self, label):
        if label.time < self._frontier - self.horizon:
            self.outcomes["labels", "expired"] += 1
            return
        self.outcomes["labels", "duplicate" if label[:3] in self._seen_labels else "accepted"] += 1
        self._seen_labels.add(label[:3])
        self.labels.add(label)

    def rows(self):
        return self._final + self._live()

    def _live(self):
        rows = standing_rows(self.predictions, self.labels, self.horizon)
        return [row for row in rows if row.prediction.time >= self._frontier]
