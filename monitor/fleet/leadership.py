"""The right to rule, which the owner of ledger partition 0 claims, and what lasts only with it."""

import threading
import time
from typing import NamedTuple

import structlog

from monitor import times
from monitor.app.pipeline import Outcome
from monitor.feed.outages import PATIENCE
from monitor.fleet.entries import LEADER, Extent, Value
from monitor.fleet.inbox import Inbox
from monitor.fleet.membership import Membership
from monitor.fleet.tail import Tail
from monitor.fleet.topics import CHANGES, Topics
from monitor.fleet.writers import LostError, Publisher

log = structlog.get_logger()


class Proposal(NamedTuple):
    """A ruling that has been sent, and not yet read back."""

    ruling: bytes | None
    outcome: Outcome | None
    sent_at: int


class Leadership:
    def __init__(self, topics: Topics, group: Membership, woken: threading.Event) -> None:
        self.since = times.now()
        self.inbox: Inbox | None = None
        self.proposal: Proposal | None = None
        self._topics, self._group, self._woken = topics, group, woken
        self._changes = Tail(topics.kafka, topics.names.sums, woken)
        self._publisher: Publisher | None = None
        self._retry_at = 0.0

    def settled(self, now: int, read_to: int) -> bool:
        """Whether this replica leads, and has read all that any leader has published."""
        group = self._group
        if 0 not in group.assigned:
            self.resign()
        elif not self._publisher and group.steady and time.monotonic() >= self._retry_at:
            seconds, self.since = PATIENCE // times.SECOND, now
            self._publisher = Publisher(self._topics, LEADER, self._woken, seconds)
        try:
            if self._publisher and self._publisher.settled(read_to):
                return True
            if self.proposal and abs(now - self.proposal.sent_at) > PATIENCE:
                raise LostError("its ruling has not come back from Kafka")
        except LostError as error:
            log.warning("no longer leading", cause=str(error))
            self.resign()
            self._retry_at = time.monotonic() + group.doubt_seconds
        return False

    def open_inbox(self, extent: Extent) -> Inbox:
        self.inbox = Inbox(self._changes.follow(CHANGES, extent.resume), extent)
        return self.inbox

    def propose(self, values: list[Value], outcome: Outcome | None, now: int) -> None:
        assert self._publisher is not None
        self._publisher.publish_for(values)
        self.proposal = Proposal(values[-1].data, outcome, now)

    def resign(self) -> None:
        if self._publisher:
            self._publisher.close()
            self._changes.drop(CHANGES)
        self._publisher = self.inbox = self.proposal = None

    def close(self) -> None:
        self.resign()
        self._changes.close()
