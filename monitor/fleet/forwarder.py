"""Read this replica's input partitions, and write their events to the ledger.

The group hands out tickets, one per ledger partition, and each input partition belongs to a ticket.
So inputs may have any number of partitions, and may even be in another cluster.
"""

import threading
import time
import zlib
from collections import defaultdict
from itertools import zip_longest

from monitor import times
from monitor.app.barriers import BARRIER_SECONDS, Barriers
from monitor.config.root import Config
from monitor.events import Delivery, SourceKey
from monitor.fleet import entries, ledger
from monitor.fleet.admission import judged
from monitor.fleet.dealing import Packed
from monitor.fleet.ledger import Batch, Checkpoint, Origin, Report
from monitor.fleet.merged import Merged
from monitor.fleet.mirror import Mirror
from monitor.fleet.topics import Topics
from monitor.fleet.writers import LedgerWriter, Wave
from monitor.join.catalog import Catalog
from monitor.sources.kafka.reader import KafkaReader
from monitor.sources.reader import SourceHealth

SEND_ROWS = 1 << 18
"""Enough that each ledger partition's record is worth its fixed cost."""
_MOST_BACKLOG = 2
_RECENT_REJECTS = 20


def ticket_of(source: SourceKey, partition: int, tickets: int) -> int:
    """A topic's partitions take consecutive tickets, which go to replicas in turn."""
    return (zlib.crc32(source.name.encode()) + partition) % tickets


def waves(records: list[tuple[int, list[bytes]]]) -> list[Wave]:
    """Keep each list's order by putting its records in successive waves."""
    columns = ([(number, value) for value in values] for number, values in records)
    return [[record for record in wave if record] for wave in zip_longest(*columns)]


class Forwarder:
    def __init__(
        self, topics: Topics, mirror: Mirror, merged: Merged, woken: threading.Event
    ) -> None:
        self._topics, self._mirror, self._merged, self._woken = topics, mirror, merged, woken
        self._writer = LedgerWriter(topics, woken)
        self._reader: KafkaReader | None = None
        self._reading: tuple[object, ...] = ()
        self._tickets: frozenset[int] = frozenset()
        self._checkpoints: dict[tuple[SourceKey, str], Checkpoint] = {}
        self._reported: dict[tuple[SourceKey, str], tuple[int, int]] = {}
        self._catalogs: dict[str, Catalog] = {}
        self._gathered: dict[SourceKey, dict[Origin | None, list[Packed]]] = {}
        self._buffered = 0
        self._round = 0
        self._report_at: float | None = None

    def step(self, config: Config, tickets: frozenset[int]) -> bool:
        """False if nothing had arrived. A task is read once the leader has recorded it."""
        reading = (id(config), tickets, self._merged.agreed)
        if reading != self._reading:
            self._reopen(config, tickets)
            self._reading = reading
        if not self._reader or self._writer.backlog >= _MOST_BACKLOG:
            return False
        now, deliveries = times.now(), self._reader.poll()
        limits = {delivery.source.task: 0 for delivery in deliveries}
        limits = {task: self._merged.assessors[task].series_limit() for task in limits}
        for delivery in deliveries:
            self._take(delivery, limits[delivery.source.task], now + times.set_back())
        began = now - now % config.evaluate_every
        if self._report_at is None and began != self._round:
            self._barriers.ask(self._merged.label_times(now))
            self._round, self._report_at = began, time.monotonic() + BARRIER_SECONDS
        if self._report_at and (time.monotonic() >= self._report_at or self._barriers.answered()):
            self._report()
        elif self._buffered >= SEND_ROWS:
            self._send()
        return bool(deliveries)

    def health(self) -> list[SourceHealth]:
        return self._reader.health() if self._reader else []

    def close(self) -> None:
        """What is not in the ledger yet is read again from the last checkpoints."""
        self._writer.close()
        if self._reader:
            self._reader.close()

    def _reopen(self, config: Config, tickets: frozenset[int]) -> None:
        if self._reader:
            self._send(self._new_checkpoints())
            self._reader.close()
        self._config, self._tickets, self._reader = config, tickets, None
        self._round, self._report_at = 0, None
        known = self._merged.agreed
        sources = {key: source for key, source in config.sources.items() if key.task in known}
        count, own, self._checkpoints = self._topics.partitions, self._checkpoints, {}
        for key in sources:
            published = [one for ticket in tickets for one in self._published(key, ticket)]
            for one in [*published, *(one for one in own.values() if one.source == key)]:
                rival = self._checkpoints.get((key, one.partition), one)
                if ticket_of(key, int(one.partition), count) in tickets and one.rank >= rival.rank:
                    self._checkpoints[key, one.partition] = one
        self._reported = {place: one.rank for place, one in self._checkpoints.items()}
        positions: dict[SourceKey, dict[str, object]] = defaultdict(dict)
        for (key, partition), one in self._checkpoints.items():
            if one.position:
                positions[key][partition] = one.position
        if tickets and sources:
            self._reader = KafkaReader(
                sources,
                positions,
                self._woken,
                config.kafka,
                lambda key, number: ticket_of(key, number, count) in tickets,
            )
            self._barriers = Barriers(self._reader)

    def _published(self, source: SourceKey, ticket: int) -> list[Checkpoint]:
        kind = entries.input_key(source, "0").kind
        keys = [key for key in self._mirror.keys(ticket, source.task) if key.kind == kind]
        return [one for key in keys if (one := self._mirror.load(ticket, key, Checkpoint))]

    def _checkpoint(self, source: SourceKey, partition: str) -> Checkpoint:
        if (source, partition) not in self._checkpoints:
            self._checkpoints[source, partition] = Checkpoint(source, partition)
        return self._checkpoints[source, partition]

    def _catalog(self, task: str) -> Catalog:
        """The fleet's series, and those that this replica has admitted since."""
        if task not in self._catalogs:
            self._catalogs[task] = self._merged.blank_catalog()
            self._learn_series(task)
        return self._catalogs[task]

    def _learn_series(self, task: str) -> None:
        for series in self._merged.series(task):
            self._catalogs[task].series_number(series)

    def _take(self, delivery: Delivery, series_limit: int, now: int) -> None:
        source = delivery.source
        checkpoint = self._checkpoint(source, delivery.partition)
        offsets = delivery.decoded.events.offsets
        if delivery.lost == 0 or (len(offsets) and offsets.min() < checkpoint.until):
            checkpoint.epoch, checkpoint.until = checkpoint.epoch + 1, 0
        if len(offsets):
            checkpoint.until = int(offsets.max()) + 1
        packed = judged(
            delivery, checkpoint.progress, self._catalog(source.task), series_limit, now
        )
        if len(offsets):
            origin = Origin(delivery.partition, checkpoint.epoch)
            self._gathered.setdefault(source, {}).setdefault(origin, []).append(packed)
            self._buffered += len(offsets)

    def _send(self, *after: Wave) -> None:
        records: list[tuple[int, list[bytes]]] = []
        for source in list(self._gathered):
            settings, catalog = self._merged.settings(source.task), self._catalog(source.task)
            batch = Batch(source, settings, catalog, self._gathered.pop(source))
            records += ledger.shared_out(batch, self._topics.partitions)
        self._buffered = 0
        self._writer.write([wave for wave in (*waves(records), *after) if wave])

    def _new_checkpoints(self) -> Wave:
        assert self._reader is not None
        positions, wave = self._reader.positions(), []
        for source, partitions in positions.items():
            for partition in partitions:
                self._checkpoint(source, partition)
        for (source, partition), one in self._checkpoints.items():
            position = positions[source].get(partition)
            # A topic that is created again may have fewer partitions.
            one.epoch += position is None and one.position is not None
            one.position = position
            if self._reported.get((source, partition)) != one.rank:
                self._reported[source, partition] = one.rank
                del one.progress.recent_rejects[:-_RECENT_REJECTS]
                ticket = ticket_of(source, int(partition), self._topics.partitions)
                wave.append((ticket, ledger.encode(one)))
        return wave

    def _report(self) -> None:
        faults = [one for one in self.health() if one.fault]
        barriers, frontiers = self._barriers.collect(), self._merged.frontiers()
        report = Report(sorted(self._tickets), self._round, barriers, frontiers, faults)
        record = ledger.encode(report)
        reports = [(number, record) for number in range(self._topics.partitions)]
        self._send(self._new_checkpoints() + reports)
        self._report_at = None
        for task in self._catalogs:
            self._learn_series(task)
