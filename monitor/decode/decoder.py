"""Messages become events."""

from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import Any

import numpy as np

from monitor.arrays import Bytes, Ints
from monitor.config.mapping import Mapping
from monitor.decode import reasons
from monitor.decode.assemble import Assembler
from monitor.decode.column import Column
from monitor.decode.framing import Group, framing_for
from monitor.decode.parser import Parser, Refusal
from monitor.decode.paths import Path, Shape, plain_path
from monitor.decode.reasons import NoEvent
from monitor.decode.records import Records
from monitor.decode.registry import Unavailable
from monitor.decode.rows import CHUNK, Rows
from monitor.decode.selector import Selector
from monitor.events import Decoded, Stream

__all__ = ["Decoder", "Unavailable"]

_Member = tuple[int, Parser, bytes | None]
"""A record's position, its parser and its body."""


class Decoder:
    """Decodes one source's messages. Not thread-safe."""

    def __init__(self, stream: Stream, mapping: Mapping, *, from_file: bool = False) -> None:
        """`from_file` is for JSON Lines, whose values follow the rules of tables."""
        self._assembler = Assembler(stream, mapping, from_file)
        self._selector = Selector(mapping, self._assembler)
        self._fields = {at: _rooted(at, mapping.root) for at in self._assembler.locations}
        self._filters = {at: _rooted(at, None) for at in mapping.keep}
        paths = [*self._fields.values(), *self._filters.values()]
        self._shape = None if mapping.each else _shape(paths)
        self.reads_documents = self._shape is None
        """Then a record takes many Python objects, and may yield many events."""
        self._framing = framing_for(mapping, self._shape)

    def decode(self, records: Records) -> Decoded:
        """Raises Unavailable while the schema registry is down: try the same records later."""
        groups = self._groups(records)
        offsets, stamps = records.offsets, records.stamps
        if self._shape:
            columns, faults = self._read_paths(records, groups, self._shape)
        else:
            columns, faults, origins = self._select(records, _in_order(groups))
            offsets, stamps = offsets[origins], stamps[origins]
        return self._assembler.assemble(columns, faults, offsets, stamps, default_times=stamps)

    def documents(self, records: Records) -> list[Any]:
        """Each message as plain data, from `root` down, or None if it is faulty or a tombstone."""
        documents = []
        for _, parser, body in _in_order(self._groups(records)):
            try:
                documents.append(self._selector.rooted(_document(parser, body)))
            except NoEvent:
                documents.append(None)
        return documents

    def _groups(self, records: Records) -> list[Group]:
        groups = self._framing(records)
        if records.longest is None or records.longest > reasons.MAX_RECORD_BYTES:
            groups = [part for group in groups for part in _refuse_oversized(group)]
        return groups

    def _read_paths(
        self, records: Records, groups: list[Group], shape: Shape
    ) -> tuple[dict[str, Column], Bytes]:
        """One row per record: by a glance where that works, and else from the whole document."""
        count = len(records)
        leaves = [Column.absent(count) for _ in shape.leaves] if len(groups) != 1 else []
        left: list[_Member] = []
        for parser, positions, bodies in groups:
            found, unread = parser.glance(bodies) or ([], range(len(bodies)))
            if unread:
                rows = np.array(unread)
                left += _members(Group(parser, positions[rows], bodies[rows]))
            if len(groups) == 1:
                leaves = found or [Column.absent(count) for _ in shape.leaves]
            elif found:
                pairs = zip(leaves, found, strict=True)
                leaves = [old.patched(positions, new) for old, new in pairs]
        by_path = dict(zip(shape.leaves, leaves, strict=True))
        faults = self._assembler.filtered(
            {location: by_path[path] for location, path in self._filters.items()}, count
        )
        if left:
            selected, selected_faults, rows = self._select(records, left)
            faults[rows] = selected_faults
            # Two locations may spell one path, and a column can be patched only once.
            for path, location in {path: at for at, path in self._fields.items()}.items():
                by_path[path] = by_path[path].patched(rows, selected[location])
        return {location: by_path[path] for location, path in self._fields.items()}, faults

    def _select(
        self, records: Records, bodies: Iterable[_Member]
    ) -> tuple[dict[str, Column], Bytes, Ints]:
        """The rows of whole documents, their faults, and the record that each came from."""
        context, calls = self._selector.context, self._selector.calls
        keys = records.keys() if "key" in calls else None
        headers = records.headers() if "header" in calls else None
        rows, blank = Rows(len(self._fields)), [[None] * len(self._fields)]
        chunk: list[Any] = []
        chunk_size = CHUNK * len(self._fields)
        faults: list[int] = []
        origins: list[int] = []
        for position, parser, body in bodies:
            if keys:
                context.key = keys[position]
            if headers:
                context.headers = headers[position]
            try:
                found, fault = self._selector.rows(_document(parser, body)), 0
            except NoEvent as refusal:
                found, fault = blank, refusal.reason
            for row in found:
                chunk += row
                faults.append(fault)
                origins.append(position)
            if len(chunk) >= chunk_size:
                rows.extend(chunk)
                chunk = []
        rows.extend(chunk)
        columns = dict(zip(self._fields, rows.columns(), strict=True))
        return columns, np.array(faults, np.uint8), np.array(origins, np.int64)


def _document(parser: Parser, body: bytes | None) -> Any:
    if body is None:
        raise NoEvent(reasons.TOMBSTONE)
    return parser.document(body)


def _members(group: Group) -> Iterator[_Member]:
    return zip(group.positions.tolist(), repeat(group.parser), group.bodies)


def _in_order(groups: list[Group]) -> Iterable[_Member]:
    members = chain.from_iterable(map(_members, groups))
    return members if len(groups) == 1 else sorted(members)


def _rooted(location: str, root: str | None) -> Path:
    """Empty unless the whole way is a plain path."""
    return plain_path(f"{root}.{location}" if root else location) or ()


def _shape(paths: list[Path]) -> Shape | None:
    try:
        return Shape(paths) if all(paths) else None
    except ValueError:
        return None


def _refuse_oversized(group: Group) -> list[Group]:
    large = group.bodies.sizes > reasons.MAX_RECORD_BYTES
    if not large.any():
        return [group]
    return [
        Group(parser, group.positions[which], group.bodies[which])
        for parser, which in ((group.parser, ~large), (Refusal(reasons.TOO_LARGE), large))
    ]
