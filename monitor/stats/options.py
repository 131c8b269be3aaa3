"""The choices that shape the statistics."""

from dataclasses import dataclass
from typing import Literal, Protocol, get_args

Binning = Literal["equal_width", "equal_count", "isotonic", "distinct"]


class Options(Protocol):
    """A task's config is one, and so is `Choices`."""

    @property
    def binning(self) -> Binning: ...

    @property
    def bins(self) -> int | tuple[float, ...]:
        """How many bins, or their edges, which then override `binning`."""

    @property
    def thresholds(self) -> tuple[float, ...]: ...


@dataclass(frozen=True, slots=True)
class Choices:
    binning: Binning = "equal_width"
    bins: int | tuple[float, ...] = 10
    thresholds: tuple[float, ...] = ()


DEFAULTS = Choices()


def fixed_edges(options: Options) -> list[float] | None:
    """The bins' edges from 0 to 1, or None where the data decides them."""
    if not isinstance(options.bins, int):
        return sorted({0.0, *options.bins, 1.0})
    if options.binning == "equal_width":
        return [step / options.bins for step in range(options.bins + 1)]
    return None


def rule_text(options: Options) -> str:
    """The binning rule, as it is shown beside a result."""
    if not isinstance(options.bins, int):
        return "bins with edges " + ", ".join(f"{edge:.15g}" for edge in fixed_edges(options) or ())
    if options.binning == "isotonic":
        return "isotonic bins"
    if options.binning == "distinct":
        return "one bin per distinct probability"
    return f"{options.bins} {options.binning.replace('_', '-')} bin{'s' * (options.bins != 1)}"


def check_options(options: Options) -> None:
    """Raise a ValueError that says what would be valid."""
    if options.binning not in get_args(Binning):
        raise ValueError(
            f"`binning` is {options.binning!r}; expected {', '.join(get_args(Binning))}"
        )
    if isinstance(options.bins, int):
        if not 1 <= options.bins <= 100:
            raise ValueError(f"`bins` is {options.bins}; expected 1 to 100, or a list of edges")
    elif options.binning != "equal_width":
        raise ValueError(f"`bins` lists edges, so `binning` cannot be {options.binning} as well")
    elif not 1 <= len(options.bins) <= 101:
        raise ValueError(f"`bins` lists {len(options.bins)} edges; expected 1 to 101")
    if len(options.thresholds) > 100:
        raise ValueError(f"there are {len(options.thresholds)} thresholds; expected at most 100")
    for value in (*(fixed_edges(options) or ()), *options.thresholds):
        if not 0 <= value <= 1:
            raise ValueError(f"bin edges and thresholds lie from 0 to 1, and {value:g} does not")
