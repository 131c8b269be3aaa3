"""One thing being predicted: its sources, its timing and its rules."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from monitor.config.alerts import Rule, Rules, rules_in_force
from monitor.config.base import Duration, Instant, PositiveDuration, listed
from monitor.config.sources import Source
from monitor.config.statistics import StatisticsOptions
from monitor.events import STREAMS, Stream
from monitor.times import DAY, HOUR, MINUTE, SECOND, duration_text, parse_duration

ALL = "all"
"""The window of every settled pane, which every task has."""

_USUAL_PANES = (SECOND, 10 * SECOND, MINUTE, 5 * MINUTE, HOUR, DAY)


def _window_name(name: str) -> str:
    if name != ALL and not parse_duration(name):
        raise ValueError("expected a duration above zero, such as 1h or 7d")
    return name


def _lengths(windows: tuple[str, ...]) -> dict[str, int]:
    lengths = {name: parse_duration(name) for name in windows if name != ALL}
    return dict(sorted(lengths.items(), key=lambda item: item[1]))


Sources = Annotated[tuple[Source, ...], BeforeValidator(listed), Field(min_length=1)]
WindowNames = Annotated[
    tuple[Annotated[str, AfterValidator(_window_name)], ...], BeforeValidator(listed)
]


class Task(StatisticsOptions):
    predictions: Sources
    """One source or a list."""
    labels: Sources
    """One source or a list."""
    settle_after: Duration
    """The age by which 99% of the slower class has its label. No default would be safe."""
    horizon: PositiveDuration | None = None
    """How far from its prediction a label may lie. Default: twice `settle_after`, at least 1d."""
    stale_after: PositiveDuration | None = None
    """How long a feed may stand still. Default: `settle_after`, but from 1h to 3d, or 1.5 times
    the longest silence seen twice, if greater."""
    start: Instant | None = None
    """Panes that begin earlier are in no window. Default: when the labels on hand begin."""
    missing_label: Literal["ignore", "negative"] = "ignore"
    """`negative` counts a prediction as 0 until a label says otherwise."""
    windows: WindowNames = ("1d", "7d", "30d")
    """The sliding windows. `all` is always added."""
    pane: PositiveDuration | None = None
    """The step by which windows slide. Default: the longest of 1s, 10s, 1m, 5m, 1h and 1d that
    fits five times in the shortest window."""
    max_series: int = Field(default=2_000, ge=1)
    """Past this, new segment values count in the whole model only and new models are rejected."""
    segment_bins: bool = False
    """Export the `bin_` gauges for segments as well as for whole models."""
    alerts: Rules | None = None
    """Rules by name amend the default ones and add to them. A list of rules replaces them."""

    @cached_property
    def window_lengths(self) -> dict[str, int]:
        """The sliding windows by name, shortest first."""
        return _lengths(self.windows)

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        """The enabled rules, each with its name, conditions and windows filled in."""
        return rules_in_force(self.alerts, self.window_lengths)

    @property
    def sources(self) -> list[tuple[Stream, Source]]:
        return [(stream, source) for stream in STREAMS for source in getattr(self, stream)]

    @property
    def first_horizon(self) -> int:
        """The horizon that a new state records."""
        return self.horizon or max(2 * self.settle_after, DAY)

    @property
    def first_pane(self) -> int:
        """The pane that a new state records."""
        lengths = self.window_lengths.values()
        fitting = [
            pane
            for pane in _USUAL_PANES
            if 5 * pane <= min(lengths) and not any(length % pane for length in lengths)
        ]
        return self.pane or max(fitting, default=SECOND)

    def check_fit(self, pane: int, horizon: int) -> None:
        for name, length in self.window_lengths.items():
            if length % pane:
                raise ValueError(
                    f"the window {name} is not a whole number of {duration_text(pane)} panes"
                )
        if horizon < self.settle_after:
            raise ValueError(
                f"`horizon` ({duration_text(horizon)}) must be at least `settle_after` "
                f"({duration_text(self.settle_after)}), or labels that are on time would not join"
            )

    @field_validator("alerts")
    @classmethod
    def _complete_rules(cls, rules: Rules | None, info: ValidationInfo) -> Rules | None:
        if windows := _lengths(info.data.get("windows", ())):
            rules_in_force(rules, windows)
        return rules

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.window_lengths:
            raise ValueError("`windows` needs at least one duration, such as [7d]")
        self.check_fit(self.first_pane, self.first_horizon)
        names = [(stream, source.name) for stream, source in self.sources]
        for stream, name in names:
            if names.count((stream, name)) > 1:
                raise ValueError(f"two sources of {stream} are both called {name!r}")
        return self
