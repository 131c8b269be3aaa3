"""Status `labels_late`: one class misses `settle_after` so often that the rows are biased."""

import math

import msgspec

from monitor.config.task import Task
from monitor.feed.facts import FeedFacts
from monitor.feed.verdict import Finding
from monitor.feed.wording import percent, source_names
from monitor.times import duration_text

TOLERANCE = 0.02
MIN_LATE = 5
_CLASSES = ("negative", "positive")


def late_shares(facts: FeedFacts, task: Task) -> tuple[float | None, float | None]:
    negatives, positives = (late / count if count else None for late, count in _counts(facts, task))
    return negatives, positives


def evidently_biased(late: int, count: int, other_share: float) -> bool:
    """Whether one class has too many late labels, given the late share of the other."""
    allowed = _allowed(count, other_share)
    return late >= MIN_LATE and late > allowed + 3 * math.sqrt(allowed)


def _allowed(count: int, other_share: float) -> float:
    return count * (other_share + TOLERANCE)


class Guard(msgspec.Struct):
    withholding: bool = False

    def check(self, facts: FeedFacts, task: Task) -> Finding | None:
        counts = _counts(facts, task)
        shares = [late / max(count, 1) for late, count in counts]
        # Only the class with the larger late share can be over its allowance.
        slow = int(shares[1] >= shares[0])
        late, count = counts[slow]
        if evidently_biased(late, count, shares[1 - slow]):
            self.withholding = True
        elif late <= _allowed(count, shares[1 - slow]):
            self.withholding = False
        if not self.withholding:
            return None
        needed = facts.delays.quantile(slow, 0.99) or 0
        return Finding.of(
            "CalibrationLabelsLate",
            "`settle_after` is too short, so no model is being judged",
            f"{percent(shares[slow])} of {_CLASSES[slow]} labels ({late:,} of {count:,}) from "
            f"{source_names(task, 'labels')} came after `settle_after` "
            f"({duration_text(task.settle_after)}), against {percent(shares[1 - slow])} of "
            f"{_CLASSES[1 - slow]} ones, which makes a sound model look wrong.",
            f"Unless this is a passing backlog, raise `settle_after` to {duration_text(needed)}, "
            "by when 99% of them had come."
            if needed < facts.horizon
            else "Unless this is a passing backlog, raise `settle_after` and `horizon`, since "
            f"labels keep coming up to the horizon ({duration_text(facts.horizon)}).",
        )


def _counts(facts: FeedFacts, task: Task) -> list[tuple[int, int]]:
    """Late labels and all labels, per class."""
    delays = facts.delays
    counts = [(delays.late(label, task.settle_after), delays.count(label)) for label in (0, 1)]
    if task.missing_label == "negative":
        # A prediction counted as 0 when it settled, so a late 0 changes nothing.
        counts[0] = (0, counts[0][1])
    return counts
