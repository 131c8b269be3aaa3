"""A replica's loop: forward inputs, join its partitions, and lead or follow."""

import secrets
import socket
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NoReturn

import structlog
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from monitor import times
from monitor.app.pipeline import Outcome, disk_shortage
from monitor.app.slow_clock import SlowClock
from monitor.config.root import Config
from monitor.decode.decoder import Decoder
from monitor.errors import CalmonError, InputError
from monitor.feed.outages import PATIENCE
from monitor.fleet import migration
from monitor.fleet.background import Trouble, awaited
from monitor.fleet.entries import LEADER, SEAL
from monitor.fleet.forwarder import Forwarder
from monitor.fleet.inbox import Inbox
from monitor.fleet.leadership import Leadership, Proposal
from monitor.fleet.membership import Membership
from monitor.fleet.merged import Merged
from monitor.fleet.mirror import Mirror
from monitor.fleet.owners import Owners
from monitor.fleet.tail import Tail
from monitor.fleet.topics import VALUES, Topics, prepare_topics
from monitor.fleet.verdicts import Local, Verdicts
from monitor.sources.kafka.options import client_options
from monitor.state.directory import State
from monitor.sums.book import Pause

log = structlog.get_logger()

_LONGEST_WAIT_SECONDS = 0.5


class FleetPipeline:
    http = None

    def __init__(self, config: Config, state: State, pause: Pause) -> None:
        self.commit_seconds = 0.0
        self._config, self._state, self._woken = config, state, threading.Event()
        _check_sources(config)
        self._topics = topics = _await_topics(config, pause)
        folder, woken = state.path / "fleet", self._woken
        with ExitStack() as stack:
            self._mirror = mirror = stack.enter_context(closing(Mirror(folder / "sums")))
            migration.move_in(config, state, topics, mirror, pause)
            self._merged = merged = Merged(config, state, topics, mirror, pause)
            merged.check_ledger()
            tail = stack.enter_context(closing(Tail(topics.kafka, topics.names.sums, woken)))
            self._sums = tail.follow(VALUES, mirror.position)
            # Moving a ledger partition means a rebuild, so those stick. Tickets cost nothing to
            # move, and dealing them in turn spreads each input topic evenly.
            name = _replica_name(folder)
            self._partitions, self._tickets = (
                stack.enter_context(closing(Membership(topics, role, assignor, name, woken)))
                for role, assignor in (
                    ("ledger", StickyPartitionAssignor),
                    ("inputs", RoundRobinPartitionAssignor),
                )
            )
            self._owners = stack.enter_context(
                closing(Owners(folder / "ledger", topics, mirror, woken))
            )
            self._forwarder = stack.enter_context(closing(Forwarder(topics, mirror, merged, woken)))
            self._leadership = stack.enter_context(
                closing(Leadership(topics, self._partitions, woken))
            )
            self._resources = stack.pop_all()
        self._verdicts = Verdicts(topics, mirror, merged, self._local, pause)
        self._assigned: frozenset[int] = frozenset()
        self._started = self._led_last = False
        self._slow_clock: SlowClock | None = None
        self._paused = self._reason_to_pause()
        self._heard_at = self._evaluated_at = self._alone_at = times.now()
        self._tentative = False
        """The merged sums hold an evaluation that the fleet may never see."""

    def step(self) -> Outcome | None:
        self._woken.clear()
        self._read_sums()
        if self._partitions.assigned != self._assigned:
            self._assigned = self._partitions.assigned
            log.info("assigned", partitions=sorted(self._assigned))
        busy, outcome = False, None
        if self._mirror.position >= self._topics.sums_end:
            outcome = self._follow() or self._lead()
            # Until there is a ruling, a single replica's state may yet move in.
            if self._mirror.sealed(LEADER) >= 0:
                busy = self._owners.step(self._config, self._partitions, self._paused)
                if not self._clock_fault():
                    busy |= self._forwarder.step(self._config, self._tickets.assigned)
        outcome = outcome or self._carry_on_alone()
        if self._leadership.inbox and not (outcome or self._tentative):
            busy |= self._verdicts.catch_up()
        if not (busy or outcome):
            quarter = self._config.evaluate_every / times.SECOND / 4
            self._woken.wait(min(_LONGEST_WAIT_SECONDS, quarter))
        return outcome

    def commit(self) -> None:
        """Kafka has all that counts, and the rest is done again."""

    def reconfigure(self, config: Config) -> None:
        if config.kafka != self._config.kafka:
            raise InputError("with `scale_out`, a change of `kafka` takes a restart")
        _check_sources(config)
        self._merged.check(config)
        self._merged.configure(config)
        self._config = config

    def close(self) -> None:
        self._resources.close()

    def _read_sums(self) -> None:
        if self._sums.broken:
            self._start_over("no longer holds what this replica read")
        for _ in range(len(self._sums.waiting)):
            self._mirror.take(self._sums.waiting.popleft())

    def _start_over(self, fault: str) -> NoReturn:
        self._mirror.start_over("")
        raise CalmonError(
            f"the topic {self._topics.names.sums} {fault}. Start this replica again to rebuild "
            "from what the topic holds now"
        )

    def _follow(self) -> Outcome | None:
        if self._leadership.proposal or (self._started and not self._merged.outdated):
            return None
        self._discard_tentative()
        self._started = True
        if not self._merged.adopt():
            return None
        outcome = self._verdicts.follow()
        self._led_last = False
        self._commit()
        return outcome

    def _lead(self) -> Outcome | None:
        leadership, now = self._leadership, times.now()
        if not leadership.settled(now, self._mirror.position):
            return None
        if leadership.proposal:
            return self._published(leadership.proposal)
        inbox = leadership.inbox or self._begin_leading()
        inbox.fill()
        if not self._due(now, inbox):
            return None
        if self._tentative:
            self._discard_tentative()
            inbox = leadership.inbox or self._begin_leading()
        # An evaluation alone would undo what is only gathered.
        hurry = now - self._heard_at > PATIENCE / 2
        outcome, values = self._verdicts.lead(now, leadership.since, inbox, hurry=hurry)
        if values:
            leadership.propose(values, outcome, now)
            self._evaluated_at, self._tentative = now, True
        return None

    def _begin_leading(self) -> Inbox:
        self._discard_tentative()
        if not self._merged.adopt():
            self._start_over("lacks part of the last ruling")
        self._led_last = True
        return self._leadership.open_inbox(self._merged.extent)

    def _due(self, now: int, inbox: Inbox) -> bool:
        every, waited = self._config.evaluate_every, abs(now - self._evaluated_at)
        if self._merged.extent.owed:
            return bool(self._verdicts.news(inbox))
        if self._config.tasks.keys() - self._merged.books.keys() or waited > 2 * every:
            return True
        return waited > every / 4 and bool(self._verdicts.news(inbox))

    def _published(self, proposal: Proposal) -> Outcome | None:
        self._leadership.proposal = None
        if self._mirror.get(LEADER, SEAL) != proposal.ruling:
            # Another leader has ruled since, and this ruling is adopted along with that one.
            self._leadership.resign()
            return None
        self._merged.adopted = self._mirror.sealed(LEADER)
        self._tentative = False
        self._commit()
        return proposal.outcome

    def _carry_on_alone(self) -> Outcome | None:
        """Without this, an outage of Kafka would leave the last statuses up for ever."""
        now, every = times.now(), self._config.evaluate_every
        silent = now - self._heard_at > max(PATIENCE, 4 * every)
        if not silent or self._leadership.proposal or abs(now - self._alone_at) < every:
            return None
        self._alone_at, self._tentative = now, True
        self._paused = self._reason_to_pause()
        if not self._merged.assessors:
            return None
        return self._verdicts.alone(now, self._heard_at, pushing=self._led_last)

    def _discard_tentative(self) -> None:
        if self._merged.gathering:
            self._leadership.inbox = None
        if self._tentative or self._merged.unpublished:
            self._merged.rollback()
            self._tentative = False

    def _commit(self) -> None:
        began = time.monotonic()
        self._merged.commit()
        self.commit_seconds = time.monotonic() - began
        self._paused = self._reason_to_pause()
        if not self._merged.extent.owed:
            self._heard_at = times.now()

    def _reason_to_pause(self) -> str | None:
        return disk_shortage(self._state.path) or self._clock_fault()

    def _clock_fault(self) -> str | None:
        """The first sums that this replica holds from Kafka tell what time has already passed."""
        if self._started and not self._slow_clock:
            reached = (one.time_reached() for one in self._merged.assessors.values())
            self._slow_clock = SlowClock(max(reached, default=times.NEVER), times.now)
        return self._slow_clock.fault() if self._slow_clock else None

    def _local(self) -> Local:
        disk = self._state.disk()
        used = disk.used + self._mirror.state.disk().used + self._owners.used_bytes
        return Local(self._forwarder.health(), disk._replace(used=used), self._owners.stored)


def _check_sources(config: Config) -> None:
    """Readers open later, when an error could no longer be a refusal."""
    for key, source in config.sources.items():
        Decoder(key.stream, source)
        client_options(source.kafka or config.kafka)


def _await_topics(config: Config, pause: Pause) -> Topics:
    names = config.scale_out
    assert names is not None
    trouble = Trouble("use the fleet's topics yet", client_options(config.kafka))
    while True:
        attempt = awaited(lambda: prepare_topics(config.kafka, names), pause)
        try:
            if topics := attempt.result():
                return topics
        except InputError:
            raise
        except Exception as error:
            trouble.failed(error)
        time.sleep(1)


def _replica_name(folder: Path) -> str:
    """It outlives a restart, and differs for a copy of the disk on another host."""
    path = folder / "replica"
    if not (path.exists() and path.read_bytes().isalnum()):
        path.write_text(secrets.token_hex(6))
    return f"{socket.gethostname()[:200]}-{path.read_text()}"
