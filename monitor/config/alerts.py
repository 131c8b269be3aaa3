"""Alert rules, and where alerts go."""

import difflib
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from monitor.config.base import Duration, Strict, listed
from monitor.config.endpoints import HttpClient, HttpUrl
from monitor.stats.names import STATISTICS
from monitor.times import WEEK, parse_duration

DRIFT_SCORE = "drift_score"
EARLY_RATIO = "early_observed_expected_ratio"
PROVISIONAL = ("provisional_predictions", "provisional_mean_prediction", EARLY_RATIO)
HIGHEST_DRIFT_SCORE = 24

FEED_ALERTS = (
    "CalibrationFeedStale",
    "CalibrationSourceDown",
    "CalibrationLabelsMissing",
    "CalibrationLabelsLate",
    "CalibrationLabelsUnmatched",
    "CalibrationIdsReused",
    "CalibrationPredictionsRejected",
    "CalibrationSeriesLimit",
    "CalibrationRecordsLost",
    "CalibrationReadingPaused",
)


def _statistic(name: str) -> str:
    known = dict.fromkeys([*STATISTICS, DRIFT_SCORE, *PROVISIONAL])
    if name not in known:
        close = difflib.get_close_matches(name.lower(), known, n=1)
        hint = f"; did you mean `{close[0]}`?" if close else "."
        raise ValueError(f"unknown statistic{hint} Valid statistics: {', '.join(known)}")
    return name


def _label_value(text: str) -> str:
    if not (text.strip() and text.isprintable() and len(text) <= 100):
        raise ValueError("expected one line of 1 to 100 characters")
    return text


def _rule_name(name: str) -> str:
    if name in FEED_ALERTS:
        raise ValueError(
            f"{name} is a feed alert, which has no rule. Choose another name, or route or "
            "silence the feed alert in Alertmanager"
        )
    return _label_value(name)


RuleName = Annotated[str, AfterValidator(_rule_name)]
Texts = Annotated[tuple[str, ...], BeforeValidator(listed)]


class Alertmanager(HttpClient):
    urls: Annotated[tuple[HttpUrl, ...], BeforeValidator(listed)] = ()
    """Every Alertmanager to push to. List each replica, not a load balancer."""


class Condition(Strict):
    above: float | None = None
    """Holds while the statistic is greater than this."""
    below: float | None = None
    """Holds while the statistic is less than this."""
    clear: float | None = None
    """A firing alert clears once the statistic is back at this level. Default: the threshold."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.above is not None and self.below is not None:
            raise ValueError("give `above` or `below`; to watch both sides, write two rules")
        if self.clear is not None and self.has_threshold and self.exceeds(self.clear):
            side = "at most `above`" if self.below is None else "at least `below`"
            raise ValueError(f"`clear` must be {side}, or the alert would clear as it fires")
        return self

    @property
    def has_threshold(self) -> bool:
        return self.above is not None or self.below is not None

    def exceeds(self, value: Any) -> Any:
        """Whether a number, or each of an array, is past the threshold."""
        return value > self.above if self.below is None else value < self.below

    def clears(self, value: Any) -> Any:
        if self.below is None:
            return value <= (self.above if self.clear is None else self.clear)
        return value >= (self.below if self.clear is None else self.clear)

    def amending(self, base: "Condition") -> "Condition":
        if not self.has_threshold:
            return Condition(above=base.above, below=base.below, clear=self.clear)
        same_side = (self.below is None) == (base.below is None)
        if self.clear is None and same_side and base.clear and not self.exceeds(base.clear):
            return self.model_copy(update={"clear": base.clear})
        return self


class Rule(Strict):
    name: RuleName = ""
    """The alert's name. Required in a list of rules; otherwise it is the key."""
    when: dict[Annotated[str, AfterValidator(_statistic)], Condition] = Field(default_factory=dict)
    """Conditions by statistic. The rule fires when all hold, and clears when any one clears."""
    window: Texts = ()
    """One of the task's windows, or a list, any of which may fire. Default: every window of 7d
    or less, or else the shortest."""
    min_samples: int = Field(default=100, ge=0)
    """With fewer labelled rows in a window, the rule neither fires nor clears there."""
    for_: Duration = Field(default=0, alias="for")
    """How long the conditions must hold, in wall time, before the alert fires."""
    severity: Annotated[str, AfterValidator(_label_value)] = "warning"
    """The alert's `severity` label, such as `critical`, `warning` or `info`."""
    models: Texts = ()
    """Judge only these models. Default: all."""
    segments: bool = True
    """Judge each segment as well as the whole model."""
    enabled: bool = True
    """`false` turns the rule off."""


def _shape(rules: Any) -> str:
    return "[by name]" if isinstance(rules, dict) else "[list]"


def _list_or_mapping(rules: Any) -> Any:
    if not isinstance(rules, dict | list | tuple):
        raise ValueError("expected rules by name, which amend the default ones, or a list of rules")
    return rules


Rules = Annotated[
    Annotated[tuple[Rule, ...], Tag("[list]")] | Annotated[dict[RuleName, Rule], Tag("[by name]")],
    Discriminator(_shape),
    BeforeValidator(_list_or_mapping),
]

DEFAULT_CONDITIONS: dict[str, dict[str, dict[str, float]]] = {
    "CalibrationZ": {"guarded_z": {"above": 5, "clear": 3}},
    "CalibrationReliability": {
        "reliability_gap": {"above": 0.15, "clear": 0.10},
        "reliability_p_value": {"below": 1e-7, "clear": 1e-3},
    },
    "CalibrationDrift": {DRIFT_SCORE: {"above": 16, "clear": 8}},
    "CalibrationCertainMisses": {
        "certain_misses": {"above": 0},
        "certain_miss_p_value": {"below": 1e-7, "clear": 1e-3},
    },
}


def rules_in_force(rules: Rules | None, windows: Mapping[str, int]) -> tuple[Rule, ...]:
    """Complete the configured rules from the defaults. `windows`: the lengths, shortest first."""
    amending = not isinstance(rules, tuple)
    if isinstance(rules, tuple):
        named = {rule.name: rule for rule in rules}
        if "" in named:
            raise ValueError("each rule in a list needs a `name`")
        if len(named) < len(rules):
            names = [rule.name for rule in rules]
            raise ValueError(f"two rules are both called {max(names, key=names.count)}")
    else:
        named = {name: Rule() for name in DEFAULT_CONDITIONS} | (rules or {})

    complete = []
    for name, rule in named.items():
        try:
            if rule.name not in ("", name):
                raise ValueError("its key is its name, so leave `name` out")
            when = _conditions(name, rule, amending)
            update = {"name": name, "when": when, "window": _windows(rule, when, windows)}
        except ValueError as error:
            # Pydantic's own text, for a merged condition, has a preamble and a link.
            reason = error.errors()[0]["ctx"]["error"] if hasattr(error, "errors") else error
            raise ValueError(f"the rule {name}: {reason}") from None
        if rule.enabled:
            complete.append(rule.model_copy(update=update))
    return tuple(complete)


def _conditions(name: str, rule: Rule, amending: bool) -> dict[str, Condition]:
    defaults = DEFAULT_CONDITIONS.get(name, {})
    when = {key: Condition(**levels) for key, levels in defaults.items()}
    if amending and rule.when.keys() <= when.keys():
        when |= {key: condition.amending(when[key]) for key, condition in rule.when.items()}
    else:
        when = rule.when or when
    if not when:
        raise ValueError(
            "it needs `when`, such as {abs_z: {above: 3}}, "
            f"unless it is one of {', '.join(DEFAULT_CONDITIONS)}"
        )
    for statistic, condition in when.items():
        if not condition.has_threshold:
            raise ValueError(f"`{statistic}` needs `above` or `below`")
        if statistic == DRIFT_SCORE and (condition.above or 0) >= HIGHEST_DRIFT_SCORE:
            raise ValueError(f"`{statistic}` never goes above {HIGHEST_DRIFT_SCORE}")
    return when


def _windows(
    rule: Rule, when: Mapping[str, Condition], windows: Mapping[str, int]
) -> tuple[str, ...]:
    if not rule.window:
        if when.keys() == {DRIFT_SCORE}:
            # The score has no window, so this one only counts rows for `min_samples`.
            return (max(windows, key=windows.__getitem__),)
        short = tuple(name for name, length in windows.items() if length <= WEEK)
        return short or (next(iter(windows)),)
    by_length = {length: name for name, length in windows.items()}
    chosen = set()
    for name in rule.window:
        try:
            chosen.add(name if name == "all" else by_length[parse_duration(name)])
        except (KeyError, ValueError):
            raise ValueError(
                f"the task has no window {name!r}. Use one of {', '.join(windows)} or all, "
                "or add it to `windows`"
            ) from None
    if "all" in chosen and when.keys() & set(PROVISIONAL):
        raise ValueError("provisional statistics have no window `all`")
    return tuple(name for name in (*windows, "all") if name in chosen)
