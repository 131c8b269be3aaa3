"""Move a single replica's state into a fleet that has not begun.

Its stored events go to the ledger. One transaction then publishes its sums, offsets and alert
state, with seals that lie after those events, so that owners store them without counting them.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

import numpy as np
import structlog

from monitor import times
from monitor.config.root import Config
from monitor.engine import assessor, progress, settings
from monitor.engine.assessor import Memory
from monitor.engine.progress import Progress
from monitor.engine.settings import Settings
from monitor.errors import CalmonError, InputError
from monitor.events import SourceKey
from monitor.fleet import entries, ledger
from monitor.fleet.dealing import Packed
from monitor.fleet.entries import LEADER, NAMES, SEAL, TALLY, Extent, Key, Names, Ruling, Value
from monitor.fleet.forwarder import ticket_of, waves
from monitor.fleet.ledger import Batch, Checkpoint
from monitor.fleet.mirror import Mirror
from monitor.fleet.tail import Tail
from monitor.fleet.topics import VALUES, Topics
from monitor.fleet.writers import LedgerWriter, LostError, Publisher
from monitor.join.catalog import Catalog
from monitor.join.rows import buckets_for
from monitor.join.run import Run
from monitor.state.database import reading
from monitor.state.directory import RUNS, State, run_files
from monitor.state.entries import FLEET, Shelf, task_names
from monitor.sums.book import Pause

log = structlog.get_logger()

_SLICE_ROWS = 1 << 18
_TRANSACTION_SECONDS = 900
"""The most that brokers allow by default."""


def move_in(config: Config, state: State, topics: Topics, mirror: Mirror, pause: Pause) -> None:
    """Afterwards Kafka has all that the state holds, and the mirror is empty."""
    names = task_names(state.database)
    tasks = [task for task in names if state.shelf(task).read(settings.KIND)]
    if FLEET in names or not tasks:
        return
    for name, task in config.tasks.items():
        settings.settings_of(task, state.shelf(name))
    origin = str(sorted(state.database.read_seal().digests.items()))
    mirror.start_over("")
    woken = threading.Event()
    with ExitStack() as stack:
        tail = stack.enter_context(closing(Tail(topics.kafka, topics.names.sums, woken)))
        sums = tail.follow(VALUES, 0)

        def wait(done: Callable[[], bool]) -> None:
            while not done():
                pause()
                woken.wait(0.1)
                woken.clear()
                while sums.waiting:
                    mirror.take(sums.waiting.popleft())

        try:
            # Looking first spares the leader of a running fleet from being fenced.
            wait(lambda: mirror.position >= topics.sums_end)
            if not _has_moved(mirror, origin, config):
                leader = Publisher(topics, LEADER, woken, _TRANSACTION_SECONDS)
                stack.callback(leader.close)
                wait(lambda: leader.settled(mirror.position))
                if not _has_moved(mirror, origin, config):
                    log.info("moving this state into the fleet", tasks=tasks)
                    writer = stack.enter_context(closing(LedgerWriter(topics, woken)))
                    for records in stored_events(state, tasks, topics.partitions):
                        writer.write(waves(records))
                        wait(lambda: not writer.backlog)
                    ruling = Ruling(topics.ledger_id, tasks, times.now(), Extent(), origin=origin)
                    leader.publish_for(
                        published(state, tasks, topics.partitions, writer.ends, ruling)
                    )
                    wait(lambda: leader.settled(mirror.position))
        except LostError as error:
            raise CalmonError(
                f"the state did not move into the fleet ({error}). It is unchanged: start this "
                "replica again, before any other"
            ) from None
    mirror.start_over("")
    log.info("moved into the fleet", group=topics.names.group)


def _has_moved(mirror: Mirror, origin: str, config: Config) -> bool:
    ruling = mirror.ruling()
    if ruling and ruling.origin != origin:
        raise InputError(
            f"{config.state_dir} holds a single replica's state, and the fleet has begun without "
            "it. To keep this state, start this replica first, under a new `scale_out.group`. To "
            "join the fleet without it, run `calmon state reset --all`"
        )
    return ruling is not None


def _settings(shelf: Shelf) -> Settings:
    recorded = shelf.load(settings.KIND, Settings)
    assert recorded is not None
    return recorded


def stored_events(
    state: State, tasks: list[str], partitions: int
) -> Iterator[list[tuple[int, list[bytes]]]]:
    """Labels go along with the predictions, since a row says which it is."""
    for task in tasks:
        shelf, source = state.shelf(task), SourceKey(task, "predictions", "")
        catalog, recorded = Catalog(shelf), _settings(shelf)
        for file in sorted(run_files(shelf), key=lambda file: file.newest):
            run, buckets = Run(state.run_path(file.name), file), file.buckets
            for first in range(0, buckets, buckets_for(_SLICE_ROWS)):
                rows = run.rows_in(first, min(first + buckets_for(_SLICE_ROWS), buckets), buckets)
                piece = Packed(rows.copy(), np.zeros(len(rows), np.int64))
                batch = Batch(source, recorded, catalog, {None: [piece]})
                yield list(ledger.shared_out(batch, partitions))


def published(
    state: State, tasks: list[str], partitions: int, ends: dict[int, int], ruling: Ruling
) -> Iterator[Value]:
    """The publisher's thread runs this, so it has a connection of its own."""
    frontiers: dict[str, int] = {}
    with reading(state.path) as database:
        for task in tasks:
            shelf = Shelf(database, task)
            yield from _task_values(shelf, partitions)
            frontier = (shelf.load(assessor.KIND, Memory) or Memory()).clock.frontier
            frontiers |= {} if frontier is None else {task: frontier}
    for number in range(partitions):
        seal = entries.Seal(ends.get(number, 0), frontiers=frontiers)
        yield Value(number, SEAL, entries.encode(seal))
    yield Value(LEADER, SEAL, entries.encode(ruling))


def _task_values(shelf: Shelf, partitions: int) -> Iterator[Value]:
    task, catalog = shelf.task, Catalog(shelf)
    for kind in shelf.kinds():
        if kind != RUNS and not kind.startswith("position "):
            for entry in shelf.scan(kind):
                yield Value(LEADER, Key(task, kind, entry.major, entry.minor), entry.data)
    for number in range(partitions):
        yield Value(number, Key(task, NAMES), entries.encode(Names(catalog.series, catalog.pairs)))
    counted = shelf.load(progress.KIND, Progress) or Progress()
    yield Value(0, Key(task, TALLY), entries.encode(counted))
    for one in _checkpoints(shelf, counted):
        ticket = ticket_of(one.source, int(one.partition), partitions)
        yield Value(ticket, entries.input_key(one.source, one.partition), entries.encode(one))


def _checkpoints(shelf: Shelf, counted: Progress) -> Iterator[Checkpoint]:
    for kind in shelf.kinds():
        match kind.split(" ", 3):
            case ["position", "predictions" | "labels" as stream, "kafka", topic]:
                source = SourceKey(shelf.task, stream, topic)
                known = counted.source(source)
                for partition, position in (shelf.load(kind, dict) or {}).items():
                    one = Checkpoint(source, partition, position)
                    if (newest := known.newest_by_partition.get(partition)) is not None:
                        one.progress.source(source).newest_by_partition[partition] = newest
                    yield one
