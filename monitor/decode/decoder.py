"""Messages become events."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

import numpy as np

from monitor.arrays import Bytes, Ints
from monitor.config.mapping import Mapping
from monitor.decode import reasons
from monitor.decode.assemble import Assembler
from monitor.decode.framing import Run, framing_for
from monitor.decode.parsers import Parser, refusing
from monitor.decode.paths import Path, Shape, getter, plain_path
from monitor.decode.reasons import NoEvent
from monitor.decode.records import Records
from monitor.decode.registry import Unavailable
from monitor.decode.rows import Rows
from monitor.decode.selector import Selector
from monitor.events import Decoded, Stream

__all__ = ["Decoder", "Unavailable"]

# Few enough rows that their objects stay in the CPU's cache and in the allocator's free lists.
_CHUNK = 256


class Decoder:
    """Decodes one source's messages. Not thread-safe."""

    def __init__(self, stream: Stream, mapping: Mapping, *, from_file: bool = False) -> None:
        """`from_file` is for JSON Lines, whose values follow the rules of tables."""
        self._assembler = Assembler(stream, mapping, from_file)
        self._selector = Selector(mapping, self._assembler)
        self._fields = {at: _rooted(at, mapping.root) for at in self._assembler.locations}
        self._filters = {at: plain_path(at) or () for at in mapping.keep}
        self._shape = None if mapping.each else _shape(self._fields, self._filters)
        self._getters = [getter(leaf) for leaf in self._shape.leaves] if self._shape else []
        self._framing = framing_for(mapping, self._shape)

    def decode(self, records: Records) -> Decoded:
        """Raises Unavailable while the schema registry is down: try the same records later."""
        runs = self._framing(records)
        if records.longest is None or records.longest > reasons.MAX_RECORD_BYTES:
            runs = [part for run in runs for part in _refuse_oversized(run)]
        if self._shape:
            return self._decode_paths(records, runs, self._shape)
        return self._decode_expressions(records, runs)

    def _decode_paths(self, records: Records, runs: list[Run], shape: Shape) -> Decoded:
        rows = Rows(len(shape.leaves), shape.lead)
        faults = np.zeros(len(records), np.uint8)
        for run in runs:
            self._read_run(run, rows, faults)
        leaves = dict(zip(shape.leaves, rows.columns(), strict=True))
        return self._assembler.assemble(
            {location: leaves[path] for location, path in self._fields.items()},
            faults,
            records.offsets,
            records.stamps,
            filters=[(location, leaves[path]) for location, path in self._filters.items()],
            default_times=records.stamps,
        )

    def _read_run(self, run: Run, rows: Rows, faults: Bytes) -> None:
        read_row: Callable[[Any], Any] = run.parser.row
        for start in range(0, len(run.bodies), _CHUNK):
            bodies = run.bodies[start : start + _CHUNK]
            unread = map(read_row, bodies)
            chunk: list[Any] = []
            while len(chunk) < len(bodies):
                try:
                    # After an error, `extend` keeps what it has and `map` resumes at the next body.
                    chunk.extend(unread)
                except Exception:
                    try:
                        document = _document(run.parser, bodies[len(chunk)])
                        if not isinstance(document, dict):
                            raise NoEvent(reasons.UNDECODABLE) from None
                    except NoEvent as refusal:
                        document, faults[rows.count + len(chunk)] = None, refusal.reason
                    chunk.append([get(document) for get in self._getters])
            rows.extend(chunk)

    def _decode_expressions(self, records: Records, runs: list[Run]) -> Decoded:
        context, calls = self._selector.context, self._selector.calls
        keys = records.keys() if "key" in calls else None
        headers = records.headers() if "header" in calls else None
        rows = Rows(len(self._fields))
        faults = np.zeros(len(records), np.uint8)
        counts: list[int] = []
        for run in runs:
            for body in run.bodies:
                if keys:
                    context.key = keys[len(counts)]
                if headers:
                    context.headers = headers[len(counts)]
                try:
                    found = self._selector.rows(_document(run.parser, body))
                except NoEvent as refusal:
                    found, faults[len(counts)] = [[None] * len(self._fields)], refusal.reason
                rows.extend(found)
                counts.append(len(found))
        origins: Ints = np.repeat(np.arange(len(records)), np.array(counts, np.int64))
        stamps = records.stamps[origins]
        columns = dict(zip(self._fields, rows.columns(), strict=True))
        return self._assembler.assemble(
            columns, faults[origins], records.offsets[origins], stamps, default_times=stamps
        )


def _document(parser: Parser, body: bytes | None) -> Any:
    if body is None:
        raise NoEvent(reasons.TOMBSTONE)
    return parser.document(body)


def _rooted(location: str, root: str | None) -> Path:
    """Empty unless the whole way is a plain path."""
    return plain_path(f"{root}.{location}" if root else location) or ()


def _shape(fields: dict[str, Path], filters: dict[str, Path]) -> Shape | None:
    paths = [*fields.values(), *filters.values()]
    try:
        return Shape(paths) if all(paths) else None
    except ValueError:
        return None


def _refuse_oversized(run: Run) -> list[Run]:
    limit = reasons.MAX_RECORD_BYTES
    if max(map(len, filter(None, run.bodies)), default=0) <= limit:
        return [run]
    groups = groupby(run.bodies, lambda body: len(body or b"") > limit)
    return [
        Run(refusing(reasons.TOO_LARGE) if large else run.parser, list(bodies))
        for large, bodies in groups
    ]
