"""What the feed checks conclude about a task."""

from dataclasses import dataclass
from typing import Literal

FeedStatus = Literal["stale", "labels_missing", "labels_late"]
FEED_RULES = {
    "CalibrationFeedStale": "warning",
    "CalibrationSourceDown": "warning",
    "CalibrationLabelsMissing": "warning",
    "CalibrationLabelsLate": "warning",
    "CalibrationLabelsUnmatched": "warning",
    "CalibrationIdsReused": "warning",
    "CalibrationPredictionsRejected": "warning",
    "CalibrationSeriesLimit": "warning",
    "CalibrationRecordsLost": "warning",
    "CalibrationReadingPaused": "critical",
}
"""The severity of each feed alert. A verdict has at most one finding of each."""


@dataclass(frozen=True, slots=True)
class Finding:
    """A fault of a feed or of the daemon. It is a feed alert for as long as it is found."""

    rule: str
    severity: str
    summary: str
    """A fixed headline."""
    description: str
    """The cause, the source, the figures and what to do."""

    @classmethod
    def of(cls, rule: str, summary: str, *sentences: str) -> "Finding":
        return cls(rule, FEED_RULES[rule], summary, " ".join(sentences))


@dataclass(frozen=True, slots=True)
class Exclusion:
    """Panes that overlap this stretch of prediction time are in no window."""

    start: int
    end: int
    reason: str


@dataclass(frozen=True, slots=True)
class FeedVerdict:
    status: FeedStatus | None
    """Under any of these, calibration alerts neither start nor clear."""
    findings: list[Finding]
    exclusions: list[Exclusion]
    """In order of their starts. They may overlap."""
    coverage: float | None
    """The share of recently settled predictions that have a label."""
    match_rate: float | None
    """The share of recent labels that found a prediction."""
    late_share: tuple[float | None, float | None]
    """Per class, the share of labels that came after their pane settled."""
    doubtful: bool = False
    """The newest labels may be the start of a gap. Until that is known, no alert starts or clears
    and the CUSUMs wait, but a series that no rule objects to keeps its status."""
