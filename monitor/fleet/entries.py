"""What the sums topic holds: values by key, of which compaction keeps the last.

Each ledger partition is a writer, and so is the leader. A writer's transaction ends with its seal,
so its values as of any seal belong together. Every replica reads those. Changes to the sums go to
a second partition, which only the leader reads.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest
from typing import NamedTuple

import msgspec
import xxhash

from monitor.alerts.judge import Verdict
from monitor.errors import CalmonError
from monitor.events import Series, SourceKey
from monitor.feed.verdict import FeedVerdict
from monitor.fleet.topics import CHANGES, RECORD_BYTES, VALUES
from monitor.sources.reader import SourceHealth

LEADER = -1
CHANGE, NAMES, TALLY, INPUT = "change", "names", "tally", "input"
"""The kinds of a partition's entries. The leader's are those of the state's shelves."""


class Key(NamedTuple):
    task: str
    kind: str
    major: int = 0
    minor: int = 0


SEAL, CLAIM = Key("", "seal"), Key("", "claim")


class Value(NamedTuple):
    writer: int
    key: Key
    data: bytes | None
    """None deletes it."""
    replaces: int = 0
    """The length of the version before, whose further pieces would otherwise stay for ever."""


def change_key(number: int) -> Key:
    """A writer numbers the pieces of its changes, and never uses a number again."""
    return Key("", CHANGE, number)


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
    changes: int = 0
    """How many pieces of changes it has ever published."""
    behind: bool = False
    """Its owner is new, and has not caught up."""
    faults: list[SourceHealth] = []
    paused: str | None = None


class Extent(msgspec.Struct):
    """How much of the partitions' work is in the leader's sums."""

    cuts: dict[int, int] = {}
    """The offset of each partition's seal that they stand for."""
    merged: dict[int, int] = {}
    """How many pieces of each partition's changes they hold."""
    owed: dict[int, int] = {}
    """The count in each of those seals that `merged` has yet to reach."""
    resume: int = 0
    """An offset before which every change is merged."""


class Ruling(msgspec.Struct):
    """The leader's seal."""

    ledger_id: str
    tasks: list[str]
    """All that the fleet has ever had."""
    now: int
    extent: Extent
    digests: dict[str, int] = {}
    """Of each task's entries, by which a replica knows that its copy is whole."""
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
    data: memoryview | None
    """None deletes the entry."""


read_address = msgspec.json.Decoder(Address).decode
read_piece = msgspec.msgpack.Decoder(Piece).decode


def pieces(value: bytes | None) -> Iterator[bytes]:
    if value is None:
        yield encode(Piece(0, 1, None))
        return
    digest, starts = xxhash.xxh3_64_intdigest(value), range(0, len(value) or 1, RECORD_BYTES)
    for start in starts:
        yield encode(Piece(digest, len(starts), memoryview(value)[start : start + RECORD_BYTES]))


def records(value: Value) -> Iterator[tuple[int, bytes, bytes | None]]:
    """Each with its partition. A change is a piece already. Any other entry keeps its first piece
    when it is deleted, since Kafka drops a tombstone in time, unseen by a replica that is away."""
    writer, key, data, replaces = value
    partition, parts = (CHANGES, [data]) if key.kind == CHANGE else (VALUES, pieces(data))
    for number, (part, _) in enumerate(zip_longest(parts, range(0, replaces, RECORD_BYTES))):
        yield partition, msgspec.json.encode(Address(writer, key, number)), part


@contextmanager
def from_calmon(offset: int) -> Iterator[None]:
    try:
        yield
    except msgspec.DecodeError:
        raise CalmonError(
            f"offset {offset} of the sums topic was not written by this release of calmon. "
            "Upgrade this replica, and let nothing else write to the fleet's topics"
        ) from None
