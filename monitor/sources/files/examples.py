"""Say why a row was rejected: its column, its value, and the option that would settle it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from monitor.config.mapping import Mapping
from monitor.decode.assemble import Assembler
from monitor.decode.hints import Hint, hint
from monitor.decode.json_parser import parse_json
from monitor.decode.paths import getter, plain_path
from monitor.decode.reasons import NoEvent
from monitor.decode.selector import Selector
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


class Raw(NamedTuple):
    """One record or row, parsed but not judged."""

    document: Any
    """None if it could not be parsed."""
    key: bytes | None = None
    headers: dict[str, bytes | None] | None = None
    in_table: bool = False

    def fields(self, stream: Stream, mapping: Mapping) -> list[dict[str, list[Any]]]:
        """For each event that it should hold, the values of each field's parts."""
        assembler = Assembler(stream, mapping, from_file=False)
        if self.in_table:
            rows = [[_cell(self.document, location) for location in assembler.locations]]
        else:
            selector = Selector(mapping, assembler)
            selector.context.key, selector.context.headers = self.key, self.headers or {}
            try:
                rows = selector.rows(self.document)
            except NoEvent:
                return []
        found = [dict(zip(assembler.locations, row, strict=True)) for row in rows]
        roles = assembler.roles.items()
        return [{role: [row[at] for at in parts] for role, parts in roles} for row in found]


def raw_row(chunk: Table | Lines, row: int) -> Raw:
    index = int(np.searchsorted(chunk.rows, row))
    if isinstance(chunk, Table):
        return Raw(chunk.frame.row(index, named=True), in_table=True)
    try:
        return Raw(parse_json(chunk.values[index] or b""))
    except NoEvent:
        return Raw(None)


def example_in(
    chunk: Table | Lines, row: int, reason: str, stream: Stream, mapping: Mapping
) -> Example:
    place = f"row {row}"
    if reason == RAGGED:
        return Example(place, None, None, _RAGGED)
    if reason == "undecodable" and isinstance(chunk, Lines):
        try:
            (chunk.values[int(np.searchsorted(chunk.rows, row))] or b"").decode()
        except UnicodeDecodeError:
            return Example(place, None, None, Hint(f"it is {NOT_UTF8}"))
        return Example(place, None, None, Hint("it is not one whole JSON object"))
    return example_of(raw_row(chunk, row), place, reason, stream, mapping)


def example_of(raw: Raw, place: str, reason: str, stream: Stream, mapping: Mapping) -> Example:
    role = reason.partition("_")[2]
    locations = mapping.locations(stream).get(role, ())
    events = raw.fields(stream, mapping) if locations else []
    # Which of a record's several events was at fault is not known.
    values = events[0][role] if len(events) == 1 else []
    text = ":".join(str(value) for value in values if value is not None)
    # An id may be personal, and its value would explain little.
    shown = None if role == "id" else text
    return Example(place, ", ".join(locations) or None, shown, hint(reason, text))


def _cell(row: dict[str, Any], location: str) -> Any:
    return row[location] if location in row else getter(plain_path(location) or (location,))(row)
