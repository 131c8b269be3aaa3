"""Pick a few fields out of many Avro records, without making objects of the rest.

fastavro takes several microseconds over even a small record. Here a schema becomes a list of
steps that a kernel follows through each body. What it cannot read is left to fastavro.
"""

from typing import Any

import numpy as np

from monitor.arrays import Bytes, Ints, Mask
from monitor.decode.column import BOOLEAN, FLOAT, INSTANT, INTEGER, OTHER, TEXT, WALL_TIME, Column
from monitor.decode.parser import Glance
from monitor.decode.paths import Path
from monitor.decode.spans import Spans
from monitor.decode.wire import blank_cells, little_endian, unzigzag, varint
from monitor.jit import kernel

OWN = "calmon-"
"""Marks the logical types that fastavro is to leave to calmon."""
TIME_TYPES = {"date": (WALL_TIME, 86_400 * 10**9)} | {
    f"{prefix}timestamp-{unit}": (kind, nanoseconds)
    for prefix, kind in (("", INSTANT), ("local-", WALL_TIME))
    for unit, nanoseconds in (("millis", 10**6), ("micros", 10**3), ("nanos", 1))
}
"""Each logical type's kind, and its unit in nanoseconds."""

# A step is (operation, column or -1, kind, argument). Those from _LONG on start with a varint.
_FIXED, _JUMP, _NEXT, _LONG, _STRING, _ENUM, _UNION, _BLOCK = range(8)
_FIXED_TYPES = {"boolean": (BOOLEAN, 1), "float": (FLOAT, 4), "double": (FLOAT, 8)}
_MAX_STEPS, _MAX_DEPTH = 20_000, 30


class Walker:
    def __init__(self, schema: Any, named: dict[str, Any], leaves: list[Path]) -> None:
        """Raises NotImplementedError if the schema recurs, or a path meets a rare type."""
        self._named, self._leaves = named, leaves
        self._steps: list[list[int]] = []
        self._symbols = b""
        self._add(schema, (), 0)
        self._program = np.array(self._steps, np.int64).reshape(-1, 4)

    def walk(self, bodies: Spans) -> Glance:
        text, bounds = bodies.joined(self._symbols)
        cells = blank_cells(len(self._leaves), len(bodies))
        read = _walk(self._program, text, bounds, *cells)
        columns = [Column(*parts, text) for parts in zip(*cells, strict=True)]
        return columns, np.flatnonzero(~read).tolist()

    def _step(
        self, operation: int, column: int = -1, kind: int = 0, argument: int = 0
    ) -> list[int]:
        self._steps.append([operation, column, kind, argument])
        return self._steps[-1]

    def _add(self, schema: Any, path: Path | None, depth: int) -> None:
        """`path` is None inside an array or a map."""
        if depth > _MAX_DEPTH or len(self._steps) > _MAX_STEPS:
            raise NotImplementedError
        if isinstance(schema, list):
            return self._add_union(schema, path, depth + 1)
        node: dict[str, Any] = {"type": schema} if isinstance(schema, str) else schema
        name = node["type"]
        if not isinstance(name, str) or name in self._named:
            return self._add(self._named[name] if isinstance(name, str) else name, path, depth + 1)
        column = self._leaves.index(path) if path in self._leaves else -1
        logical = node.get("logicalType", "").removeprefix(OWN)
        is_entered = path is not None and any(leaf[: len(path)] == path for leaf in self._leaves)
        if is_entered and (name in ("array", "map", "fixed") or logical == "decimal"):
            raise NotImplementedError
        if name in ("record", "error"):
            self._step(_FIXED, column, OTHER)
            for field in node["fields"]:
                self._add(
                    field["type"], None if path is None else (*path, field["name"]), depth + 1
                )
        elif name in ("array", "map"):
            self._add_blocks(
                ["string", node["values"]] if name == "map" else [node["items"]], depth
            )
        elif name == "enum":
            self._step(_ENUM, column, TEXT, len(node["symbols"]))
            for symbol in map(str.encode, node["symbols"]):
                self._step(_JUMP, len(self._symbols), len(symbol))
                self._symbols += symbol
        elif name in ("int", "long"):
            self._step(_LONG, column, *TIME_TYPES.get(logical, (INTEGER, 1000)))
        elif name in ("string", "bytes"):
            self._step(_STRING, column, TEXT)
        elif name != "null":
            self._step(_FIXED, column, *_FIXED_TYPES.get(name, (OTHER, node.get("size", 0))))
        return None

    def _add_union(self, branches: list[Any], path: Path | None, depth: int) -> None:
        self._step(_UNION, argument=len(branches))
        entries = [self._step(_JUMP) for _ in branches]
        exits = []
        for entry, branch in zip(entries, branches, strict=True):
            entry[3] = len(self._steps)
            self._add(branch, path, depth)
            exits.append(self._step(_JUMP))
        for jump in exits:
            jump[3] = len(self._steps)

    def _add_blocks(self, entry: list[Any], depth: int) -> None:
        start, block = len(self._steps), self._step(_BLOCK)
        for schema in entry:
            self._add(schema, None, depth + 1)
        self._step(_NEXT, argument=start)
        block[3] = len(self._steps)


@kernel
def _walk(
    program: Ints, text: Bytes, bounds: Ints, kinds: Bytes, numbers: Ints, lengths: Ints
) -> Mask:
    """Whether each body was read."""
    read = np.zeros(len(bounds) - 1, np.bool_)
    entries_left = np.zeros(len(program), np.int64)
    for row in range(len(read)):
        at, end = bounds[row], bounds[row + 1]
        step, sound = 0, at < end
        while sound and step < len(program):
            operation, column = program[step, 0], program[step, 1]
            kind, argument = program[step, 2], program[step, 3]
            step += 1
            number = length = 0
            if operation >= _LONG:
                number, at = varint(text, at, end)
                number, sound = unzigzag(number), at <= end
            if operation == _STRING:
                sound &= 0 <= number <= end - at
                number, length, at = at, number, at + number
            elif operation == _LONG and argument < 1000:
                number //= 1000
            elif operation == _LONG and argument > 1000:
                is_endless = abs(float(number)) * argument > 1e21
                number = 2**62 if is_endless else number * (argument // 1000)
            elif operation == _FIXED:
                sound = 0 <= argument <= end - at
                if sound and column >= 0:
                    number = little_endian(text, at, argument, kind == FLOAT)
                at += argument
            elif operation in (_UNION, _ENUM):
                # One step per branch or symbol follows, as a table.
                sound &= 0 <= number < argument
                entry = step + number if sound else 0
                number, length = program[entry, 1], program[entry, 2]
                step = program[entry, 3] if operation == _UNION else step + argument
            elif operation == _JUMP:
                step = argument
            elif operation == _BLOCK:
                # A negative count, which brings a byte size, is rare enough to leave.
                sound &= 0 <= number <= end - at
                entries_left[step - 1] = number
                step = step if number else argument
            elif operation == _NEXT:
                entries_left[argument] -= 1
                step = argument + (entries_left[argument] > 0)
            if sound and column >= 0:
                kinds[column, row], numbers[column, row] = kind, number
                lengths[column, row] = length
        read[row] = sound and at == end
    return read
