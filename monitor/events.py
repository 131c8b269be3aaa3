"""Decoded events, as columns: what every source hands to the engine."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from monitor.arrays import Bytes, Floats, Ints, Mask, Words

Stream = Literal["predictions", "labels"]
STREAMS: tuple[Stream, ...] = ("predictions", "labels")
OUTCOMES = ("accepted", "duplicate", "skipped", "rejected", "expired")

DEFAULT_MODEL = "default"
CLUSTER_GROUPS = 64


class Names(NamedTuple):
    """A text column with few distinct values. A code of -1 means that the row has none."""

    codes: Ints
    values: list[str]


@dataclass(frozen=True, slots=True)
class Events:
    """Valid events of one stream, one array element each."""

    ids: Words
    """Shape (n, 2): the id's XXH3-128, high word first."""
    times: Ints
    values: Floats
    """A probability, or a label's 0 or 1."""
    stamps: Ints
    """When the record was written. Between labels of one id and time, the later stands."""
    offsets: Ints
    """The record or row that each event came from, to trace one that is refused later."""
    models: Names | None = None
    """Set for predictions, with no code of -1."""
    segments: dict[str, Names] = field(default_factory=dict)
    groups: Bytes | None = None
    """With a cluster key mapped: its CRC-32 (or the id's, if absent) modulo `CLUSTER_GROUPS`."""

    def __len__(self) -> int:
        return len(self.times)

    def select(self, rows: Mask | Ints | slice) -> "Events":
        return Events(
            self.ids[rows],
            self.times[rows],
            self.values[rows],
            self.stamps[rows],
            self.offsets[rows],
            self.models and Names(self.models.codes[rows], self.models.values),
            {name: Names(codes[rows], values) for name, (codes, values) in self.segments.items()},
            None if self.groups is None else self.groups[rows],
        )


@dataclass(frozen=True, slots=True)
class Decoded:
    """What some records yielded. A record that yields no event counts once all the same."""

    events: Events
    skipped: Counter[str] = field(default_factory=Counter)
    """How many were sound but held no event, by reason."""
    rejected: dict[str, Ints] = field(default_factory=dict)
    """The offsets of the faulty ones, by reason. Payloads may be personal, so none is kept."""


class SourceKey(NamedTuple):
    task: str
    stream: Stream
    name: str
    """The topic, the folder or `http`."""


@dataclass(frozen=True, slots=True)
class Delivery:
    """Consecutive records of one partition of a source."""

    source: SourceKey
    partition: str
    decoded: Decoded
    truncated: bool = False
    """These are the first ever read, and the partition's earlier records were already deleted."""
    lost: int | None = None
    """Set if records just before these were deleted unread: how many, or 0 if unknown."""


class Series(NamedTuple):
    """A task's model, whole or within one value of a segment field."""

    model: str
    segment: str = "all"
    """`all` or `field=value`."""

    @property
    def whole(self) -> bool:
        return self.segment == "all"
