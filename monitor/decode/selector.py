"""Pick rows of field values out of a parsed message."""

import struct
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.visitor import Options, TreeInterpreter

from monitor.config.mapping import Mapping, word_of
from monitor.decode import reasons
from monitor.decode.assemble import Assembler
from monitor.decode.functions import RecordFunctions
from monitor.decode.paths import getter, plain_path
from monitor.decode.reasons import NoEvent
from monitor.errors import InputError

_MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, struct.error)


class Selector:
    """Applies `keep`, `root`, `each` and the fields' expressions, in that order."""

    def __init__(self, mapping: Mapping, assembler: Assembler) -> None:
        self.context = RecordFunctions()
        self.calls: set[str] = set()
        """The functions that the mapping uses."""
        self._interpreter = TreeInterpreter(Options(custom_functions=self.context))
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
            rows = []
            for entry in self._entries(self._each(document)):
                self.context.row, self.context.item = entry
                rows.append([find(document) for find in self._fields])
            return rows
        except RecursionError:
            raise NoEvent(reasons.TOO_DEEP) from None
        except _MISSHAPEN:
            raise NoEvent(reasons.UNDECODABLE) from None
        finally:
            self.context.row = self.context.item = None

    def rooted(self, document: Any) -> Any:
        """The part of a message in which fields are looked up, or None."""
        try:
            return self._root(document) if self._root else document
        except (*_MISSHAPEN, RecursionError):
            return None

    def _entries(self, entries: Any) -> Iterator[tuple[int | str, Any]]:
        if not isinstance(entries, list | dict) or not entries:
            raise NoEvent(self._nothing)
        if len(entries) > reasons.MAX_EVENTS_PER_RECORD:
            raise NoEvent(reasons.TOO_MANY_EVENTS)
        return iter(entries.items()) if isinstance(entries, dict) else enumerate(entries)

    def _compile(self, location: str) -> Callable[[Any], Any]:
        if path := plain_path(location):
            return getter(path)
        return partial(self._search, parse_expression(location, self.calls))

    def _search(self, tree: dict[str, Any], document: Any) -> Any:
        try:
            return self._interpreter.visit(tree, document)
        except JMESPathTypeError:
            # Such as a built-in function given a field that this record lacks.
            return None


def parse_expression(location: str, calls: set[str]) -> dict[str, Any]:
    """The expression's tree. The functions that it uses are added to `calls`."""
    advice = f"""a field with that very name is written '"{location}"'"""
    try:
        tree: dict[str, Any] = jmespath.compile(location).parsed
    except (JMESPathError, RecursionError):
        raise InputError(f"`{location}` is no path or JMESPath expression; {advice}") from None
    nodes = [tree]
    while nodes:
        node = nodes.pop()
        nodes += [child for child in node["children"] if isinstance(child, dict)]
        if node["type"] != "function_expression":
            continue
        name, given = node["value"], len(node["children"])
        if name not in RecordFunctions.FUNCTION_TABLE:
            raise InputError(f"`{location}` calls the unknown function {name}(); {advice}")
        wanted = RecordFunctions.FUNCTION_TABLE[name]["signature"]
        if given != len(wanted) and not (0 < len(wanted) < given and wanted[-1].get("variadic")):
            raise InputError(f"in `{location}`, {name}() takes {len(wanted)} argument(s)")
        calls.add(name)
    return tree
