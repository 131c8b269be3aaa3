"""The outcome of an evaluation. It never changes, so HTTP threads read it without locks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from monitor.alerts.alert import Alert, Status
from monitor.arrays import Floats, Ints, Mask
from monitor.config.task import Task
from monitor.events import Series, SourceKey, Stream
from monitor.feed.verdict import FeedVerdict
from monitor.sources.reader import SourceHealth
from monitor.stats.bins import Bins, Thresholds
from monitor.sums.delays import Delays
from monitor.sums.sparse import SparseSums
from monitor.sums.timeline import Timeline

TREND_STATISTICS = (
    "samples",
    "spiegelhalter_z",
    "brier_score",
    "reliability",
    "resolution",
    "uncertainty",
)


class Figures(NamedTuple):
    """The parts of a `WindowSnapshot` that are computed from its sums."""

    values: Mapping[str, Floats]
    bins: Bins
    thresholds: Thresholds


@dataclass(frozen=True, slots=True)
class WindowSnapshot:
    start: int
    end: int
    values: Mapping[str, Floats]
    """Every statistic by its public name, one element per series, NaN where undefined."""
    bins: Bins
    thresholds: Thresholds
    sums: SparseSums
    """`sums.of([series])` gives dense `Sums`, from which a page derives anything further."""
    preceding: SparseSums | None
    """The window of equal length just before this one. `all` has none."""
    pairs: Mapping[tuple[str, str], Floats]
    """For two models, sorted by name, on the ids that both scored: shape (65, 3), holding n, Σe
    and Σe² per cluster group (the last is for no group), e = (y−p₂)² − (y−p₁)²."""
    provisional: Mapping[str, Floats]
    """`provisional_predictions`, `provisional_mean_prediction` and
    `early_observed_expected_ratio`, over this length's worth of the newest, unsettled panes."""


@dataclass(frozen=True, slots=True)
class Trend:
    """One series' statistics over the task's shortest window, as panes settled."""

    window: str
    ends: Ints
    values: Mapping[str, Floats]
    """By the names in `TREND_STATISTICS`."""


@dataclass(frozen=True, slots=True)
class Reject:
    source: SourceKey
    partition: str
    offset: int
    reason: str


@dataclass(frozen=True, slots=True)
class Counts:
    """Since the state was created."""

    outcomes: Mapping[tuple[Stream, str], int]
    rejects: Mapping[tuple[SourceKey, str], int]
    lost_records: Mapping[SourceKey, int]
    conflicting_predictions: int
    never_joined_labels: int
    series_overflow: int


@dataclass(frozen=True, slots=True)
class TaskSnapshot:
    """Arrays and sequences "per series" share the order of `series`."""

    name: str
    config: Task
    pane: int
    horizon: int
    clock: int | None
    start: int | None
    settled_until: int | None
    frontier: int | None
    series: Sequence[Series]
    """All but the dormant."""
    dormant: Mapping[Series, int]
    """Retired series whose sums are only on disk, each with the time of its newest prediction."""
    retired: Mask
    """A retired series has no gauges, but keeps its history."""
    newest_prediction: Ints
    statuses: Sequence[Status]
    status: Status
    """The task's own, which exists even with no series: see `Verdict.status`."""
    drift_score: Floats
    least_inflation: Floats
    """The φ of the last 7 days, which is a floor for that of every window."""
    windows: Mapping[str, WindowSnapshot]
    """Shortest first, then `all`. They hold no rows until the task has a clock."""
    rules: Mapping[str, str]
    """The severity of each calibration rule in force, by name."""
    alerts: Sequence[Alert]
    """Those firing, feed alerts included."""
    feed: FeedVerdict
    delays: Delays
    timeline: Timeline
    pending: int
    """Predictions that have no label and may still get one."""
    counts: Counts
    recent_rejects: Sequence[Reject]
    sources: Sequence[SourceHealth]


@dataclass(frozen=True, slots=True)
class Snapshot:
    evaluated: int
    evaluation_seconds: float
    tasks: Mapping[str, TaskSnapshot]
    state_bytes: int
    stored_events: int
    disk_free_bytes: int
    disk_size_bytes: int
    paused: str | None

    @property
    def firing(self) -> list[Alert]:
        return [alert for task in self.tasks.values() for alert in task.alerts]
