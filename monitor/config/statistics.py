"""The choices that shape a task's statistics."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from monitor.config.base import Strict, listed
from monitor.stats.options import DEFAULTS, check_options, fixed_edges


def _count_or_edges(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    try:
        return handler(value)
    except ValueError:
        raise ValueError("expected a number of bins, or edges such as [0.01, 0.1, 0.5]") from None


def _off_grid(values: list[float]) -> str | None:
    """Describe the first value that the stored sums cannot split at."""
    from monitor.stats.grid import EDGES

    for value in values:
        if value not in EDGES:
            above = int(EDGES.searchsorted(value))
            return f"{value:.15g} lies between {EDGES[above - 1]:.15g} and {EDGES[above]:.15g}"
    return None


class StatisticsOptions(Strict):
    binning: Literal["equal_width", "equal_count", "isotonic"] = "equal_width"
    """How predictions are binned for the Murphy terms, `ece` and the `bin_*` gauges."""
    bins: Annotated[int | tuple[float, ...], WrapValidator(_count_or_edges)] = DEFAULTS.bins
    """The number of bins, or a list of their edges, such as `[0.001, 0.01, 0.1]`."""
    thresholds: Annotated[tuple[float, ...], BeforeValidator(listed)] = ()
    """Probabilities above which to count rows, precision and recall."""

    @model_validator(mode="after")
    def _exact_on_the_grid(self) -> Self:
        check_options(self)
        if self.bins != DEFAULTS.bins and (fault := _off_grid(fixed_edges(self) or [])):
            if isinstance(self.bins, int):
                raise ValueError(
                    "equal-width `bins` must divide 100 (such as 5, 10 or 20) to be exact"
                )
            raise ValueError(f"`bins` must be edges at which sums are kept: {fault}; use either")
        if 0 in self.thresholds:
            raise ValueError("`thresholds` must be above 0; the least is 0.000001")
        if self.thresholds and (fault := _off_grid(list(self.thresholds))):
            raise ValueError(
                f"`thresholds` must be edges at which sums are kept: {fault}; use either"
            )
        return self
