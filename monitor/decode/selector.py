"""Pick rows of field values out of a parsed message."""

import struct
from collections.abc import Iterator
from typing import Any

from monitor.config.mapping import Mapping, word_of
from monitor.decode import reasons
from monitor.decode.assemble import Assembler
from monitor.decode.expressions import Finder, compile_location
from monitor.decode.functions import RecordFunctions
from monitor.decode.reasons import NoEvent

_MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, struct.error)


class Selector:
    """Applies `keep`, `root`, `each` and the fields' expressions, in that order."""

    def __init__(self, mapping: Mapping, assembler: Assembler) -> None:
        self.context = RecordFunctions()
        self.calls: set[str] = set()
        """The functions that the mapping uses."""
        self._per_entry: set[Finder] = set()
        self._keep = [(self._compile(at), words) for at, words in assembler.keep.items()]
        self._root = self._compile(mapping.root) if mapping.root else None
        self._each = self._compile(mapping.each) if mapping.each else None
        self._fields = [self._compile(location) for location in assembler.locations]
        self._nothing = (
            reasons.MISSING_LABEL if "label" in assembler.roles else reasons.MISSING_PROBABILITY
        )

    def rows(self, document: Any) -> list[list[Any]]:
        """One or more rows, or else NoEvent."""
        if not isinstance(document, dict) and not (self._root or self._each or self.calls):
            raise NoEvent(reasons.UNDECODABLE)
        try:
            for find, words in self._keep:
                if word_of(find(document)) not in words:
                    raise NoEvent(reasons.FILTERED)
            if self._root:
                document = self._root(document)
            if not self._each:
                return [[find(document) for find in self._fields]]
            return self._fan_out(document, self._entries(self._each(document)))
        except RecursionError:
            raise NoEvent(reasons.TOO_DEEP) from None
        except _MISSHAPEN:
            raise NoEvent(reasons.UNDECODABLE) from None

    def rooted(self, document: Any) -> Any:
        """The part of a message in which fields are looked up, or None."""
        try:
            return self._root(document) if self._root else document
        except (*_MISSHAPEN, RecursionError):
            return None

    def _fan_out(self, document: Any, entries: Iterator[tuple[int | str, Any]]) -> list[list[Any]]:
        shared = [None if find in self._per_entry else find(document) for find in self._fields]
        # Each row carries its own copy, so one long value must not be multiplied.
        shared = [[] if _is_bulky(value) else value for value in shared]
        varying = [(at, find) for at, find in enumerate(self._fields) if find in self._per_entry]
        rows = []
        for entry in entries:
            self.context.row, self.context.item = entry
            rows.append(row := shared.copy())
            for at, find in varying:
                row[at] = find(document)
        return rows

    def _entries(self, entries: Any) -> Iterator[tuple[int | str, Any]]:
        if not isinstance(entries, list | dict) or not entries:
            raise NoEvent(self._nothing)
        if len(entries) > reasons.MAX_EVENTS_PER_RECORD:
            raise NoEvent(reasons.TOO_MANY_EVENTS)
        return iter(entries.items()) if isinstance(entries, dict) else enumerate(entries)

    def _compile(self, location: str) -> Finder:
        find, calls = compile_location(location, self.context)
        self.calls |= calls
        if calls & {"row", "item"}:
            self._per_entry.add(find)
        return find


def _is_bulky(value: Any) -> bool:
    is_long = isinstance(value, str | bytes) and len(value) > reasons.MAX_TEXT_BYTES
    return is_long or isinstance(value, list | dict)
