"""Every field that some records have, and what its values look like."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any

import msgspec

from monitor import times
from monitor.config.mapping import word_of
from monitor.decode.dates import AmbiguousDateError, read_date
from monitor.decode.values import is_blank, number_in

MAX_FIELDS = 500
MAX_DEPTH = 6
EACH = None
"""The step from a list of objects to each of them."""

Steps = tuple[str | int | None, ...]


@dataclass(eq=False)
class Profile:
    steps: Steps
    values: list[Any]
    """Without blanks."""
    records: int
    in_table: bool = False
    outside: str | list[str] | None = None
    """How to reach a value that is outside the message's body."""

    @property
    def each(self) -> str | None:
        """The list of objects that the field lies in."""
        return _path(self.steps[: self.steps.index(EACH)]) if EACH in self.steps else None

    @property
    def location(self) -> str:
        if self.in_table and len(self.steps) == 1:
            return str(self.steps[0])
        return _path(self.steps)

    @property
    def parent(self) -> str:
        return _path(self.steps[:-1])

    @cached_property
    def name(self) -> list[str]:
        """The words of its path: `eventTime` is `event`, `time`."""
        text = " ".join(str(step) for step in self.steps if step is not EACH)
        return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())

    @property
    def presence(self) -> float:
        return min(len(self.values) / self.records, 1)

    @cached_property
    def words(self) -> Counter[str]:
        return Counter(map(word_of, self.values))

    @cached_property
    def numbers(self) -> list[float]:
        """Empty unless most values are numbers. `12.5%` is 0.125."""
        numbers = [number for number in map(_number, self._probe) if number is not None]
        return numbers if 2 * len(numbers) > len(self._probe) else []

    @cached_property
    def instants(self) -> list[float]:
        """Empty unless most values are times. An ambiguous date is read day first."""
        found = [instant for instant in map(_instant, self._probe) if instant is not None]
        return found if 2 * len(found) > len(self._probe) else []

    @property
    def date_orders(self) -> list[str] | None:
        """The orders that fit all its dates, or None if they are ISO 8601 or numbers."""
        texts = {str(value).strip() for value in self.values if isinstance(value, str)}
        spelled = [
            text
            for text in texts
            if not re.match(r"\d{4}-|[\d.]{8,}$", text) or text.count(".") == 2
        ]
        if 2 * len(spelled) <= len(texts):
            return None
        orders = ("day_first", "month_first")
        fits = {order: sum(_reads(text, order) for text in spelled) for order in orders}
        best = [order for order in orders if fits[order] == max(fits.values())]
        # Where no date depends on the order, either will do.
        return best if any(_is_ambiguous(text) for text in spelled) else best[:1]

    @property
    def _probe(self) -> list[Any]:
        return self.values[:: len(self.values) // 500 + 1]


def profiles_of(documents: list[Any], in_table: bool) -> list[Profile]:
    found: defaultdict[Steps, list[Any]] = defaultdict(list)
    for document in documents:
        for steps, value in _leaves(document, (), in_table):
            if not is_blank(value) and (steps in found or len(found) < MAX_FIELDS):
                found[steps].append(value)
    return [Profile(steps, values, len(documents), in_table) for steps, values in found.items()]


def _leaves(node: Any, steps: Steps, in_table: bool) -> Iterator[tuple[Steps, Any]]:
    children: list[tuple[str | int | None, Any]] = []
    if isinstance(node, dict):
        children = [(key, child) for key, child in node.items() if key and '"' not in str(key)]
    elif not isinstance(node, list):
        yield steps, node
    elif all(isinstance(child, dict) for child in node):
        children = [] if in_table or EACH in steps else [(EACH, child) for child in node[:20]]
    elif len(node) <= 2:
        children = list(enumerate(node))
    for step, child in children if len(steps) < MAX_DEPTH else ():
        yield from _leaves(child, (*steps, step), in_table)


def _path(steps: Steps) -> str:
    """
    >>> _path(("a", "b.c", 1)), _path(("rows", EACH, "p"))
    ('a."b.c"[1]', 'item().p')
    """
    text = ""
    for step in steps:
        if step is EACH:
            text = ".item()"
        elif isinstance(step, int):
            text += f"[{step}]"
        else:
            text += f".{step}" if re.fullmatch(r"[A-Za-z_]\w*", step, re.ASCII) else f'."{step}"'
    return text[1:]


def _number(value: Any) -> float | None:
    spelled = None if isinstance(value, bool) else number_in(str(value), from_file=True)
    number = float(spelled[0]) / (100 if spelled[1] else 1) if spelled else math.nan
    return number if math.isfinite(number) else None


def _instant(value: Any) -> float | None:
    if isinstance(value, msgspec.msgpack.Ext):
        return int.from_bytes(value.data, signed=True)
    if isinstance(value, date):
        return times.from_datetime(datetime.fromisoformat(value.isoformat()))
    if (number := _number(value)) is not None:
        # From 2001 to 2096, in seconds, milliseconds, microseconds or nanoseconds.
        scaled = (number * 1e6 / 1000**power for power in range(4))
        return next((instant for instant in scaled if 1e15 <= instant < 4e15), None)
    order = next((one for one in ("day_first", "month_first") if _reads(str(value), one)), None)
    return times.from_datetime(read_date(str(value), order)) if order else None


def _reads(text: str, order: str) -> bool:
    try:
        read_date(text, order)
    except (ValueError, OverflowError):
        return False
    return True


def _is_ambiguous(text: str) -> bool:
    try:
        read_date(text, None)
    except (ValueError, OverflowError) as error:
        return isinstance(error, AmbiguousDateError)
    return False
