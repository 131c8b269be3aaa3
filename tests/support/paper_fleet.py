"""A fleet in one process, with lists for topics and a simulated wall clock.

Days pass in moments, so this reaches expiry, trimming and compaction.
"""

import shutil
import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from monitor import times
from monitor.config.scale_out import ScaleOut
from monitor.events import Decoded, Delivery, SourceKey
from monitor.fleet import entries, forwarder
from monitor.fleet.inbox import Inbox
from monitor.fleet.merged import Merged
from monitor.fleet.mirror import Mirror
from monitor.fleet.share import Share
from monitor.fleet.tail import Record, Stretch, Subscription
from monitor.fleet.topics import CHANGES, VALUES, Topics
from monitor.fleet.verdicts import Local, Verdicts
from monitor.state.directory import Disk, State
from tests.support.simulation import TASK

PARTITIONS = 3
_REACHED = SimpleNamespace(state=lambda: "reached")


class Reader:
    """Reads `PaperFleet.inputs`, in other chunks each time."""

    def __init__(self, fleet, sources, positions, woken, kafka, share):
        self._fleet, self._share = fleet, share
        self._positions = {key: dict(positions.get(key, {})) for key in sources}

    def poll(self):
        deliveries = []
        for (key, number), written in self._fleet.inputs.items():
            if not self._share(key, number):
                continue
            offset = self._positions[key].get(str(number), {"offset": 0})["offset"]
            for events in written:
                events = events.select(events.offsets >= offset)
                cut = int(self._fleet.random.integers(len(events) + 1))
                for part in (events.select(slice(cut)), events.select(slice(cut, None))):
                    if len(part):
                        deliveries.append(Delivery(key, str(number), Decoded(part)))
                        self._positions[key][str(number)] = {"offset": int(part.offsets[-1]) + 1}
        return deliveries

    def positions(self):
        return self._positions

    def barrier(self, task):
        return _REACHED

    def health(self):
        return []

    def close(self):
        pass


class Writer:
    backlog = 0

    def __init__(self, fleet):
        self._fleet = fleet

    def write(self, waves):
        for number, value in (record for wave in waves for record in wave):
            if self._fleet.writes_left > 0:
                self._fleet.writes_left -= 1
                self._fleet.ledger[number].append(value)

    def close(self):
        pass


class Log:
    """A partition of the sums topic."""

    def __init__(self):
        self.records, self.end = [], 0

    def append(self, key, value):
        self.records.append(Record(self.end, key, value))
        self.end += 1

    def since(self, offset):
        unread = [Stretch([one], one.offset + 1, 0) for one in self.records if one.offset >= offset]
        return [*unread, Stretch([], self.end, 0)]

    def compact(self):
        last = {record.key: record for record in self.records}
        self.records = sorted(record for record in last.values() if record.value is not None)

    def size(self, since=0):
        return sum(len(one.value or b"") for one in self.records if one.offset >= since)


class View:
    """A replica's mirror and merged sums."""

    def __init__(self, fleet, path):
        self._fleet, self.path = fleet, path
        self.state, self.mirror = State(path, durable=False), Mirror(path / "fleet/sums")
        self.mirror.state.database.execute("PRAGMA synchronous = OFF")
        self.merged = Merged(fleet.config, self.state, fleet.topics, self.mirror, lambda: None)
        local = Local([], Disk(0, 0, 0), 0)
        self.verdicts = Verdicts(
            fleet.topics, self.mirror, self.merged, lambda: local, lambda: None
        )
        self.inbox = None

    def read(self):
        for stretch in self._fleet.sums[VALUES].since(self.mirror.position):
            self.mirror.take(stretch)

    def read_changes(self):
        if not self.inbox:
            self._changes = Subscription(self.merged.extent.resume)
            self.inbox = Inbox(self._changes, self.merged.extent)
        log = self._fleet.sums[CHANGES]
        self._changes.waiting += log.since(self._changes.offset)
        self._changes.offset = log.end
        return self.inbox

    def rule(self):
        """Its outcome, and the values to publish."""
        return self.verdicts.lead(self._fleet.now, 0, self.read_changes())

    def roll_back(self):
        self.merged.rollback()
        self.inbox = None

    def follow(self):
        self.read()
        if not self.merged.adopt():
            return None
        outcome = self.verdicts.follow()
        self.merged.commit()
        return outcome

    def close(self):
        self.mirror.close()
        self.state.close()


class PaperFleet:
    def __init__(self, path, config, now, monkeypatch, sums=(), ledger=None):
        self.path, self.config, self.now = path, config, now
        self.random = np.random.default_rng(3)
        self.topics = Topics(config.kafka, ScaleOut(group="paper"), PARTITIONS, "ledger", "sums", 0)
        self.inputs, self.sums = {}, {VALUES: Log(), CHANGES: Log()}
        self.ledger = ledger or [[] for _ in range(PARTITIONS)]
        self.writes_left, self.catches_up = float("inf"), True
        self.publish(sums)
        monkeypatch.setattr(times, "now", lambda: self.now)
        monkeypatch.setattr(times, "set_back", lambda: 0)
        monkeypatch.setattr(forwarder, "KafkaReader", lambda *given: Reader(self, *given))
        monkeypatch.setattr(forwarder, "LedgerWriter", lambda *_: Writer(self))
        self.leader, self.shares = View(self, path / "leader"), {}
        self.leader.follow()
        self.restart_forwarders()
        self.lead()

    def produce(self, stream, events, source=None):
        """Spread over two input partitions at random."""
        key = SourceKey(TASK, stream, source or stream)
        numbers = self.random.integers(2, size=len(events))
        for number in range(2):
            written, own = (
                self.inputs.setdefault((key, number), []),
                events.select(numbers == number),
            )
            written.append(replace(own, offsets=sum(map(len, written)) + np.arange(len(own))))

    def restart_forwarders(self):
        view = self.leader
        self.forwarders = {
            tickets: forwarder.Forwarder(self.topics, view.mirror, view.merged, threading.Event())
            for tickets in (frozenset({0, 2}), frozenset({1}))
        }

    def forward(self):
        self.now += self.config.evaluate_every
        for tickets, each in self.forwarders.items():
            each.step(self.config, tickets)

    def drop_share(self, number, *, wipe=False):
        if share := self.shares.pop(number, None):
            share.close()
        if wipe:
            shutil.rmtree(self.path / str(number), ignore_errors=True)

    def join(self, number):
        if number not in self.shares:
            path, mirror = self.path / str(number), self.leader.mirror
            self.shares[number] = Share(path, number, PARTITIONS, "ledger", mirror, self.now)
            self.shares[number].state.durable = False
        share, ledger = self.shares[number], self.ledger[number]
        for offset in range(share.offset, len(ledger)):
            share.take(Record(offset, None, ledger[offset]))
        while share.tidy():
            pass
        return share

    def own(self, number):
        share = self.join(number)
        self.publish((number, *entry) for entry in share.publication(self.config.tasks, None))
        self.leader.read()
        share.commit()
        start = share.seal.start.offset
        self.ledger[number][:start] = [None] * start

    def lead(self):
        outcome, values = self.leader.rule()
        if not values:
            return None
        self.publish(values)
        self.leader.read()
        self.leader.merged.adopted = self.leader.mirror.sealed(entries.LEADER)
        self.leader.merged.commit()
        while self.catches_up and self.leader.verdicts.catch_up():
            pass
        return outcome

    def replace_leader(self, view):
        self.leader.close()
        self.leader, view.inbox = view, None
        for number in range(PARTITIONS):
            self.drop_share(number)
        view.follow()
        self.restart_forwarders()

    def publish_changes(self):
        self.forward()
        for number in range(PARTITIONS):
            self.own(number)

    def round(self):
        self.publish_changes()
        return self.lead()

    def settle(self):
        """Long enough for a label to move the clock."""
        return [self.round() for _ in range(3)][-1]

    def publish(self, values):
        for value in values:
            for partition, key, piece in entries.records(entries.Value(*value)):
                self.sums[partition].append(key, piece)

    def compact(self):
        for log in self.sums.values():
            log.compact()
