"""Plain paths, such as `meta.ids[0]`: the locations that need no expression engine."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

Path = tuple[str | int, ...]

_KEY = r"""(?:"[^"\\]*"|[^][.()|&"'`@*{}=<>!]+)"""
_INDEX = r"\[\d{1,2}\]"
_PLAIN = re.compile(rf"{_KEY}(?:{_INDEX})*(?:\.{_KEY}(?:{_INDEX})*)*")


def plain_path(location: str) -> Path | None:
    """
    >>> plain_path('a."b.c".Win Chance[1]'), plain_path("a || b")
    (('a', 'b.c', 'Win Chance', 1), None)
    """
    if not _PLAIN.fullmatch(location):
        return None
    steps = re.findall(rf"({_INDEX})|({_KEY})", location)
    return tuple(json.loads(index)[0] if index else key.strip('"') for index, key in steps)


def getter(path: Path) -> Callable[[Any], Any]:
    if len(path) == 1 and isinstance(key := path[0], str):
        return lambda node: node.get(key) if isinstance(node, dict) else None

    def get(node: Any) -> Any:
        for step in path:
            if isinstance(step, str):
                node = node.get(step) if isinstance(node, dict) else None
            else:
                node = node[step] if isinstance(node, list) and step < len(node) else None
        return node

    return get


class Shape:
    """A msgspec type that holds the values at some paths, and lets the parser skip all else."""

    def __init__(self, paths: Iterable[Path]) -> None:
        """Raises ValueError if the paths disagree on what a node is."""
        self.leaves: list[Path] = []
        self.type = self._node((), list(dict.fromkeys(paths)))[0]

    def _node(self, at: Path, paths: list[Path]) -> tuple[Any, Any]:
        """The type and the default of the node `at`, through which all of `paths` go."""
        if paths in ([], [at]):
            self.leaves.append(at)
            return Any, None
        steps = list(dict.fromkeys(path[len(at)] for path in paths if path != at))
        indexes = [step for step in steps if isinstance(step, int)]
        if at in paths or 0 < len(indexes) < len(steps):
            raise ValueError(at)
        if indexes:
            steps = list(range(max(indexes) + 1))
        fields = []
        for number, step in enumerate(steps):
            below = [path for path in paths if path[len(at)] == step]
            fields.append((f"field{number}", *self._node((*at, step), below)))
        rename = {field[0]: str(step) for field, step in zip(fields, steps, strict=True)}
        node = msgspec.defstruct(
            "Node", fields, rename=rename, array_like=bool(indexes), frozen=True, gc=False
        )
        return node, node()
