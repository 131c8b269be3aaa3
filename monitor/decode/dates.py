"""Dates as people and spreadsheets spell them."""

import re
from datetime import datetime, timedelta

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, len(name))
}
_SPELLING = re.compile(
    r"""
    (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\ )?
    (?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<separator>[-/.,\ ]{1,2})
    (?P<second>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.,\ ]{1,2}
    (?P<third>\d{1,4})
    (?:(?:t|,?\ (?:at\ )?)
        (?P<hour>\d{1,2}):(?P<rest>\d\d(?::\d\d(?:[.,]\d+)?)?)\ ?(?P<half>[ap]m)?
        \ ?(?P<utc>z|utc|gmt)?(?P<offset>[+-]\d\d(?::?\d\d)?)?
    )?
    """,
    re.VERBOSE | re.ASCII,
)
_SAS_DATE = re.compile(r"^(\d\d)([a-z]{3})(\d{4})[: ]?")


class AmbiguousDateError(ValueError):
    """The day and the month could be either way round."""


def read_date(text: str, order: str | None) -> datetime:
    """Raises ValueError unless the text can mean only one moment.

    >>> read_date("Mar 5, 2026 1:30 PM", None).isoformat()
    '2026-03-05T13:30:00'
    """
    match = _SPELLING.fullmatch(_SAS_DATE.sub(r"\1 \2 \3 ", " ".join(text.lower().split())).strip())
    if not match:
        return datetime.fromisoformat(text.upper())
    year, month, day = _calendar_date(match, order)
    hour = int(match["hour"] or 0)
    if match["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(text)
        hour = hour % 12 + 12 * (match["half"] == "pm")
    zone = match["offset"] or ("Z" if match["utc"] else "")
    clock = f"{hour % 24:02}:{match['rest'] or '00'}{zone}"
    moment = datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{clock}")
    if hour > 24 or (hour == 24 and (moment.minute or moment.second)):
        raise ValueError(text)
    return moment + timedelta(days=hour // 24)


def _calendar_date(match: re.Match[str], order: str | None) -> tuple[int, int, int]:
    first, second, third = match["first"], match["second"], match["third"]
    if len(first) == 4 and first.isdigit():
        return int(first), _month(second), int(third)
    if len(third) not in (2, 4):
        raise ValueError(third)
    # As POSIX does, read 69 to 99 as the 1900s.
    year = int(third) + (0 if len(third) == 4 else 1900 if third >= "69" else 2000)
    if first.isalpha() or second.isalpha():
        day_first = second.isalpha()
    elif order or match["separator"].startswith("."):
        # Dates with points are day first wherever they are the custom.
        day_first = order != "month_first"
    elif len(third) == 4 and (max(int(first), int(second)) > 12 or int(first) == int(second)):
        day_first = int(first) > 12
    else:
        raise AmbiguousDateError(match[0])
    day, month = (first, second) if day_first else (second, first)
    return year, _month(month), int(day)


def _month(text: str) -> int:
    return _MONTH_NUMBERS.get(text) or int(text)
