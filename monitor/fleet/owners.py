"""Owning ledger partitions: claim each, catch up, and then publish once a round."""

import shutil
import threading
import time
from pathlib import Path

import structlog

from monitor import times
from monitor.config.root import Config
from monitor.fleet.background import in_background
from monitor.fleet.entries import Key
from monitor.fleet.membership import Membership
from monitor.fleet.mirror import Mirror
from monitor.fleet.share import Share
from monitor.fleet.tail import Tail
from monitor.fleet.topics import Topics
from monitor.fleet.writers import LostError, Publisher
from monitor.state.database import DamageError
from monitor.state.directory import used_bytes

log = structlog.get_logger()

KEPT_SECONDS = 600
"""Files outlive their assignment this long, in case the partition comes back."""
_REPLAY_COMMIT_SECONDS = 10
_TIDY_SECONDS = 0.1
_MOST_UNPUBLISHED_BYTES = 16 << 20


class _Tenure:
    """One unbroken ownership. After any doubt it ends, and a new one starts from the last seal."""

    def __init__(
        self,
        path: Path,
        number: int,
        topics: Topics,
        mirror: Mirror,
        tail: Tail,
        woken: threading.Event,
    ) -> None:
        self.share: Share | None = None
        self._path, self._number, self._topics = path, number, topics
        self._mirror, self._tail, self._woken = mirror, tail, woken
        self._publisher = Publisher(topics, number, woken)
        self._began = self._stored_at = time.monotonic()
        self._publishing = self._caught_up = self._untidy = False
        self._trimmed = 0

    def step(self, config: Config, paused: str | None) -> bool:
        """False if there was nothing to do."""
        if not self._publisher.settled(self._mirror.position):
            return False
        share = self.share or self._open(config)
        if self._publishing:
            self._published(share)
        if self._subscription.broken:
            raise LostError(f"the ledger no longer holds offset {self._subscription.offset}")
        waiting, took = self._subscription.waiting, False
        for _ in range(0 if paused else len(waiting)):
            for record in waiting.popleft().records:
                share.take(record)
            took = self._untidy = True
        waited = time.monotonic() - self._stored_at
        if share.replaying:
            if bool(paused) != bool(share.seal.paused):
                return self._publish(share.notice(paused))
            if waited > _REPLAY_COMMIT_SECONDS:
                share.commit()
                self._stored_at = time.monotonic()
        elif self._due(share, waited * times.SECOND / config.evaluate_every):
            return self._publish(share.publication(config.tasks, paused))
        deadline = time.monotonic() + _TIDY_SECONDS
        while self._untidy and time.monotonic() < deadline:
            self._untidy = share.tidy()
        return took or self._untidy

    def close(self) -> None:
        self._publisher.close()
        self._tail.drop(self._number)
        if self.share:
            self.share.close()

    def _open(self, config: Config) -> Share:
        topics, since = self._topics, times.now() - 2 * config.evaluate_every
        self.share = share = Share(
            self._path, self._number, topics.partitions, topics.ledger_id, self._mirror, since
        )
        self._subscription = self._tail.follow(self._number, share.offset)
        replay = share.seal.offset - share.offset
        log.debug("partition claimed", partition=self._number, records_to_replay=replay)
        return share

    def _due(self, share: Share, rounds_waited: float) -> bool:
        """Unasked, it still publishes now and then: to store its work, and to tell of faults."""
        asked = share.round != share.seal.round and rounds_waited > 0.25
        return asked or rounds_waited > 2 or share.unpublished_bytes > _MOST_UNPUBLISHED_BYTES

    def _publish(self, values: list[tuple[Key, bytes | None]]) -> bool:
        self._publisher.publish(values)
        self._publishing = True
        return True

    def _published(self, share: Share) -> None:
        share.commit()
        self._publishing, self._stored_at, self._untidy = False, time.monotonic(), True
        if not (self._caught_up or share.seal.behind):
            self._caught_up, seconds = True, round(time.monotonic() - self._began, 1)
            log.info("partition caught up", partition=self._number, seconds=seconds)
        if share.seal.start.offset > self._trimmed:
            self._trimmed = before = share.seal.start.offset
            in_background(lambda: self._trim(before), self._woken)

    def _trim(self, before: int) -> None:
        try:
            self._topics.trim_ledger(self._number, before)
        except Exception as error:
            cause = type(error).__name__
            log.warning("cannot delete expired ledger records", partition=self._number, cause=cause)


class Owners:
    """This replica's tenures."""

    def __init__(self, path: Path, topics: Topics, mirror: Mirror, woken: threading.Event) -> None:
        self._path, self._topics, self._mirror, self._woken = path, topics, mirror, woken
        self._tail = Tail(topics.kafka, topics.names.ledger, woken)
        self._tenures: dict[int, _Tenure] = {}
        self._retry_at: dict[int, float] = {}
        path.mkdir(parents=True, exist_ok=True)
        numbers = (int(each.name) for each in path.iterdir() if each.name.isdigit())
        self._unowned_since = dict.fromkeys(numbers, time.monotonic())

    @property
    def stored(self) -> int:
        return sum(tenure.share.stored for tenure in self._tenures.values() if tenure.share)

    @property
    def used_bytes(self) -> int:
        return sum(map(used_bytes, self._path.iterdir()))

    def step(self, config: Config, group: Membership, paused: str | None) -> bool:
        assigned, now, busy = group.assigned, time.monotonic(), False
        for number in self._tenures.keys() - assigned:
            self._end(number)
        for number in sorted(assigned - self._tenures.keys()):
            if group.steady and now >= self._retry_at.get(number, 0):
                self._unowned_since.pop(number, None)
                self._tenures[number] = _Tenure(
                    self._path / str(number),
                    number,
                    self._topics,
                    self._mirror,
                    self._tail,
                    self._woken,
                )
        for number, tenure in list(self._tenures.items()):
            try:
                busy |= tenure.step(config, paused)
            except LostError as error:
                log.warning("partition lost", partition=number, cause=str(error))
                self._end(number)
                self._retry_at[number] = time.monotonic() + group.doubt_seconds
            except DamageError as error:
                if not error.what.count(str(self._path)):
                    raise
                log.warning("rebuilding damaged files", partition=number, cause=error.what)
                self._end(number)
                shutil.rmtree(self._path / str(number))
        for number, since in list(self._unowned_since.items()):
            if number not in assigned and group.steady and (paused or now > since + KEPT_SECONDS):
                shutil.rmtree(self._path / str(number), ignore_errors=True)
                del self._unowned_since[number]
        return busy

    def close(self) -> None:
        for number in list(self._tenures):
            self._end(number)
        self._tail.close()

    def _end(self, number: int) -> None:
        self._tenures.pop(number).close()
        self._unowned_since[number] = time.monotonic()
