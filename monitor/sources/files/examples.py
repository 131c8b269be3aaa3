"""Say why a row was rejected: its column, its value, and the option that would settle it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.config.mapping import Mapping
from monitor.decode.documents import parse_json
from monitor.decode.hints import Hint, hint
from monitor.decode.paths import getter, plain_path
from monitor.decode.reasons import NoEvent
from monitor.events import Stream
from monitor.sources.files.chunks import RAGGED, Lines, Table
from monitor.sources.files.content import NOT_UTF8

_RAGGED = Hint(
    "its cells do not line up with the header; put quotes around any cell that holds the "
    "separator, and close each quote"
)


@dataclass(frozen=True, slots=True)
class Example:
    place: str
    """Such as `row 7`."""
    field: str | None
    value: str | None
    hint: Hint

    def sentence(self, flags: dict[str, str] | None = None) -> str:
        """`flags` says how to set a config key on the command line instead."""
        found = ""
        if self.field and self.value:
            found = f", `{self.field}` is {self.value[:60]!r}"
        elif self.field:
            found = f", `{self.field}`"
        flag = (flags or {}).get(self.hint.option or "")
        advice = f"{self.hint.problem}; give {flag}" if flag else str(self.hint)
        return f"{self.place}{found}: {advice}"


def example_in(
    chunk: Table | Lines, row: int, reason: str, stream: Stream, mapping: Mapping
) -> Example:
    place, index = f"row {row}", int(np.searchsorted(chunk.rows, row))
    if reason == RAGGED:
        return Example(place, None, None, _RAGGED)
    if isinstance(chunk, Table):
        return example_of(chunk.frame.row(index, named=True), place, reason, stream, mapping)
    try:
        chunk.values[index].decode()
        document = parse_json(chunk.values[index])
    except UnicodeDecodeError:
        return Example(place, None, None, Hint(f"it is {NOT_UTF8}"))
    except NoEvent:
        document = None
    if reason == "undecodable":
        return Example(place, None, None, Hint("it is not one whole JSON object"))
    return example_of(document, place, reason, stream, mapping)


def example_of(document: Any, place: str, reason: str, stream: Stream, mapping: Mapping) -> Example:
    role = reason.partition("_")[2]
    locations = mapping.locations(stream).get(role, ())
    values = [_value_at(document, location, mapping.root) for location in locations]
    text = ":".join(str(value) for value in values if value is not None)
    # An id may be personal, and its value would explain little.
    shown = None if role == "id" else text
    return Example(place, ", ".join(locations) or None, shown, hint(reason, text))


def _value_at(document: Any, location: str, root: str | None) -> Any:
    if isinstance(document, dict) and location in document:
        return document[location]
    path = plain_path(f"{root}.{location}" if root else location)
    return getter(path)(document) if path else None
