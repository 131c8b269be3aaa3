"""What a report holds, whichever way it was asked for and is shown."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from monitor.stats.bins import Bins, Thresholds
from monitor.stats.comparison import BrierChange, PairedTest, Recalibration
from monitor.stats.reading import Reading
from monitor.stats.sums import Sums

MOST_RESULTS = 2_000
"""Of models, segments and periods together."""


@dataclass(frozen=True, slots=True)
class RowCounts:
    """Every row read is used, skipped or rejected."""

    used: int
    skipped: Mapping[str, int] = field(default_factory=dict)
    rejected: Mapping[str, int] = field(default_factory=dict)

    @property
    def read(self) -> int:
        return self.used + sum(self.skipped.values()) + sum(self.rejected.values())


@dataclass(frozen=True, slots=True)
class Result:
    """One model's statistics over all its rows, one segment or one period."""

    model: str
    split: str
    """`all`, `field=value`, or a period such as `2026-03`."""
    values: Mapping[str, float | None]
    """Every statistic by its public name. None where undefined."""
    sums: Sums
    """A single series, as are `bins` and `thresholds`."""
    bins: Bins
    thresholds: Thresholds
    design_effect: float
    """For `bins.interval`: 1 without clusters, NaN with too few."""
    reading: Reading
    recalibration: Recalibration | None

    def __getitem__(self, name: str) -> float | None:
        return self.values[name]


@dataclass(frozen=True, slots=True)
class Period:
    start: int
    end: int
    result: Result
    change: BrierChange | None
    """From the last earlier period that has rows."""


@dataclass(frozen=True, slots=True)
class ModelReport:
    whole: Result
    intervals: Mapping[str, tuple[float, float]]
    """95% cluster-bootstrap intervals, by statistic. Empty without clusters, or with too few."""
    segments: tuple[Result, ...]
    """The strongest sign of miscalibration first."""
    periods: tuple[Period, ...]
    rows: RowCounts | None
    """Set where the model is one of several probability columns."""

    @property
    def model(self) -> str:
        return self.whole.model

    def __getitem__(self, name: str) -> float | None:
        return self.whole[name]


@dataclass(frozen=True, slots=True)
class Comparison:
    """A challenger against the champion, which is the first model."""

    champion: str
    challenger: str
    paired: PairedTest | None
    """None where no rows are known to be shared."""
    change: BrierChange | None
    """From champion to challenger: on the shared rows if there are any, else on all."""


@dataclass(frozen=True, slots=True, repr=False)
class Report:
    source: str
    """The file's name, or "" for arrays."""
    rows: RowCounts
    labels: RowCounts | None
    """Set where the labels came in a file of their own."""
    cluster: str | None
    """What correlated rows share."""
    models: tuple[ModelReport, ...]
    comparisons: tuple[Comparison, ...]

    def __getitem__(self, name: str) -> float | None:
        """A statistic of the only model."""
        if len(self.models) != 1:
            raise KeyError(f"there are {len(self.models)} models: use .models[i][{name!r}]")
        return self.models[0][name]

    def to_dict(self) -> dict[str, Any]:
        """What `calmon report --format json` prints."""
        from monitor.report.document import report_document

        return report_document(self)

    def __repr__(self) -> str:
        from monitor.report.text import report_text

        return report_text(self)
