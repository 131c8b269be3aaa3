"""What the sums topic holds: absolute values by key, of which compaction keeps the last.

Each ledger partition is a writer, and so is the leader. A writer's transaction ends with its seal,
so its values as of any seal belong together.
"""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np
import xxhash

from monitor.alerts.judge import Verdict
from monitor.arrays import Ints
from monitor.engine.progress import Progress
from monitor.events import Series, SourceKey
from monitor.feed.verdict import FeedVerdict
from monitor.fleet.topics import RECORD_BYTES
from monitor.sources.reader import SourceHealth
from monitor.stats.sums import WIDTH
from monitor.sums.sparse import NO_SUMS, SparseSums
from monitor.sums.timeline import COLUMNS

LEADER = -1
PANE, NAMES, TALLY, INPUT = "pane", "names", "tally", "input"
"""The kinds of a partition's entries. The leader's are those of the state's shelves."""


class Key(NamedTuple):
    task: str
    kind: str
    major: int = 0
    minor: int = 0


SEAL, CLAIM = Key("", "seal"), Key("", "claim")


def input_key(source: SourceKey, partition: str) -> Key:
    return Key(source.task, f"{INPUT} {source.stream} {source.name}", int(partition))


class Start(msgspec.Struct):
    """An offset from which a ledger partition can be replayed, and the frontiers there."""

    offset: int = 0
    frontiers: dict[str, int] = {}


class Seal(msgspec.Struct):
    """A partition's entries count exactly the ledger's records before `offset`."""

    offset: int = 0
    start: Start = msgspec.field(default_factory=Start)
    """Nothing before it can bear on an event that is still to come."""
    frontiers: dict[str, int] = {}
    round: int = 0
    """The latest that has been reported for every input partition."""
    barriers: dict[str, int] = {}
    final: dict[str, int] = {}
    """Per task: panes that start by this time will never change."""
    behind: bool = False
    """Its owner is new, and has not caught up."""
    faults: list[SourceHealth] = []
    paused: str | None = None


class Ruling(msgspec.Struct):
    """The leader's seal."""

    ledger_id: str
    tasks: list[str]
    """All that the fleet has ever had."""
    now: int
    cuts: dict[int, int] = {}
    """The offset of each partition's seal that was judged."""
    judged: list[str] = []
    paused: str | None = None
    origin: str = ""
    """Names the single replica's state that the fleet began with."""


class Judgement(msgspec.Struct):
    feed: FeedVerdict
    verdict: Verdict
    faults: list[SourceHealth]


class Names(msgspec.Struct):
    """What a partition's numbers stand for. Both lists only grow."""

    series: list[Series] = []
    pairs: list[tuple[int, int]] = []


class Tally(msgspec.Struct):
    """What the join made of a partition's events."""

    progress: Progress = msgspec.field(default_factory=Progress)
    newest: dict[int, int] = {}
    """Each series' newest prediction."""


class Stored(msgspec.Struct, array_like=True):
    """A `Partial` as it is published, still inside its record."""

    keys: memoryview
    values: memoryview
    ranges: memoryview
    counts: list[int]
    labels: dict[str, int]
    end: int | None

    def sums(self) -> SparseSums:
        """Read-only and unaligned, with narrow keys: for `SparseSums.joined`, not for a kernel."""
        return SparseSums(
            np.frombuffer(self.keys, np.int32),
            np.frombuffer(self.values).reshape(-1, WIDTH),
            np.frombuffer(self.ranges).reshape(-1, 3),
        )


stored = msgspec.msgpack.Decoder(Stored).decode


class Partial:
    """One partition's part of a pane.

    After a move from a single replica it may take back rows that another part holds, so a slot
    with no rows need not be empty.
    """

    def __init__(self, data: bytes | None = None) -> None:
        self.sums: SparseSums = NO_SUMS
        self.counts: Ints = np.zeros(COLUMNS, np.int64)
        self.labels: dict[str, int] = {}
        """Accepted labels by source."""
        self.end: int | None = None
        """Set for a span of old panes."""
        if data:
            known = stored(data)
            self.sums = SparseSums.joined([known.sums()])
            self.counts, self.labels, self.end = np.array(known.counts), known.labels, known.end

    def encoded(self) -> bytes:
        sums = self.sums
        keys, values, ranges = sums.keys.astype(np.int32), sums.values.ravel(), sums.ranges.ravel()
        counts = self.counts.tolist()
        return encode(Stored(keys.data, values.data, ranges.data, counts, self.labels, self.end))


encode = msgspec.msgpack.Encoder(enc_hook=lambda number: number.item()).encode


class Address(NamedTuple):
    """A record's key, as JSON."""

    writer: int
    key: Key
    piece: int


class Piece(msgspec.Struct, array_like=True):
    """A record's value. An entry that is too long for one record takes several."""

    digest: int
    """Of the whole entry."""
    count: int
    data: memoryview


def pieces(writer: int, key: Key, value: bytes | None) -> Iterator[tuple[bytes, bytes]]:
    """A deletion is an empty entry. Kafka would in time drop a tombstone, unseen by a replica that
    is away."""
    value = value or b""
    digest, starts = xxhash.xxh3_64_intdigest(value), range(0, len(value) or 1, RECORD_BYTES)
    for number, start in enumerate(starts):
        piece = Piece(digest, len(starts), memoryview(value)[start : start + RECORD_BYTES])
        yield msgspec.json.encode(Address(writer, key, number)), encode(piece)
