"""What is wrong with a rejected value, and which option would settle it."""

import re
from typing import NamedTuple

from monitor.config.mapping import MAX_NAME_LENGTH
from monitor.decode import reasons
from monitor.decode.dates import AmbiguousDateError, read_date
from monitor.decode.values import number_in


class Hint(NamedTuple):
    problem: str
    option: str | None = None
    """The config key that settles it."""
    value: str = ""
    """What to set that key to."""

    def __str__(self) -> str:
        return f"{self.problem}; set `{self.option}: {self.value}`" if self.option else self.problem


_COMPACT = {8: '"%Y%m%d"', 14: '"%Y%m%d%H%M%S"'}
_PROBLEMS = {
    "undecodable": "it is cut short, or not in the expected format",
    "unknown_schema": "the registry does not know the schema that it names",
    "bad_schema": "the schema that it names cannot be read, or is of another format",
    "too_large": f"it is over {reasons.MAX_RECORD_BYTES >> 20} MiB",
    "too_deep": "it is nested too deeply",
    "too_many_events": f"it holds over {reasons.MAX_EVENTS_PER_RECORD:,} events",
    "bad_id": (
        f"an id is a whole number or text of up to {reasons.MAX_TEXT_BYTES:,} bytes, and a long "
        "number that was saved as a float has lost digits: export ids as text"
    ),
    "bad_model": f"a model's name is up to {MAX_NAME_LENGTH} printable characters",
}


def hint(reason: str, text: str) -> Hint:
    """`text` is the value that was rejected."""
    number = number_in(text, from_file=True)
    if reason == "bad_probability":
        if number and not number[1] and 1 < float(number[0]) <= 100:
            return Hint("it is above 1, and may be a percentage", "probability_scale", "100")
        return Hint("a probability is a number from 0 to 1")
    if reason == "bad_label":
        return Hint(
            "it is known to mean neither 1 nor 0",
            "label_values",
            "{positive: [WORDS], negative: [WORDS], pending: [WORDS]}",
        )
    if reason == "bad_time":
        return _time_hint(text.strip(), is_number=number is not None)
    if reason.startswith("missing_"):
        return Hint(f"it has no {reason.removeprefix('missing_')}")
    return Hint(_PROBLEMS.get(reason, reason.replace("_", " ")))


def _time_hint(text: str, is_number: bool) -> Hint:
    if is_number and text.startswith(("19", "20")) and len(text) in _COMPACT:
        return Hint("it could be a date or an epoch number", "time_format", _COMPACT[len(text)])
    if re.fullmatch(r"[345]\d{4}([.,]\d+)?", text):
        return Hint("it looks like a spreadsheet's day number: format the column as dates")
    if is_number:
        return Hint("it is no plausible epoch time as it stands", "time_unit", "s, ms, us or ns")
    try:
        read_date(text, None)
    except AmbiguousDateError:
        return Hint("the day or the month could be first", "date_order", "day_first or month_first")
    except (ValueError, OverflowError):
        return Hint("it is spelled as no usual time", "time_format", "a strptime pattern")
    return Hint("it is outside the years 1800 to 2199, or does not fit the configured date format")
