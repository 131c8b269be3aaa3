"""Writing to the fleet's topics."""

import queue
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from kafka import KafkaProducer, errors

from monitor.fleet import entries
from monitor.fleet.background import RETRY_SECONDS, Trouble, in_background
from monitor.fleet.entries import Key, Value
from monitor.fleet.topics import VALUES, Topics
from monitor.sources.kafka.explain import explain
from monitor.sources.kafka.internals import ProducerClient, abandon
from monitor.sources.kafka.options import client_options

Wave = list[tuple[int, bytes]]
"""Records, each with its partition, whose order does not matter."""

_PATIENCE_SECONDS = 60
_UNANSWERED_BYTES = 2 << 20
"""The library's buffer has no limit, and it copies what it holds several times."""
_PRODUCING = {
    "kafka_client": ProducerClient,
    "acks": "all",
    "batch_size": 256 << 10,
    "max_request_size": 8 << 20,
}


def _options(topics: Topics, **more: Any) -> dict[str, Any]:
    return client_options(topics.kafka, KafkaProducer) | _PRODUCING | more


def _stored(
    producer: KafkaProducer, topic: str, records: Iterable[tuple[int, bytes | None, bytes | None]]
) -> dict[int, int]:
    """Write (partition, key, value)s. Returns each partition's last offset, or raises."""
    lasts: dict[int, int] = {}
    remaining = iter(records)
    while True:
        sent, size = [], 0
        for number, key, value in remaining:
            sent.append(producer.send(topic, value, key, partition=number))
            if (size := size + len(value or b"")) >= _UNANSWERED_BYTES:
                break
        if not sent:
            return lasts
        producer.flush(_PATIENCE_SECONDS)
        for place in (each.get(0) for each in sent):
            lasts[place.partition] = max(lasts.get(place.partition, 0), place.offset)


class LedgerWriter:
    """Writes a wave only once the one before is stored, and never gives one up.

    So the ledger has repeats but no holes, and whatever follows some rows vouches for them.
    """

    def __init__(self, topics: Topics, woken: threading.Event) -> None:
        self.ends: dict[int, int] = {}
        """The offset after the last record written to each partition."""
        self._topic, self._woken = topics.names.ledger, woken
        self._options = _options(topics, enable_idempotence=False, linger_ms=1000)
        self._queue: queue.Queue[list[Wave]] = queue.Queue()
        self._closing = threading.Event()
        self._producer: Any = None
        threading.Thread(target=self._keep_writing, name="fleet-write", daemon=True).start()

    @property
    def backlog(self) -> int:
        return self._queue.unfinished_tasks

    def write(self, waves: list[Wave]) -> None:
        self._queue.put(waves)

    def close(self) -> None:
        self._closing.set()
        self._queue.put([])

    def _keep_writing(self) -> None:
        trouble = Trouble(f"write to {self._topic}", self._options)
        while not self._closing.is_set():
            for wave in self._queue.get():
                while not self._closing.is_set():
                    try:
                        self._send(wave)
                        trouble.passed()
                        break
                    except Exception as error:
                        trouble.failed(error)
                        self._disconnect()
                        self._closing.wait(RETRY_SECONDS)
            self._queue.task_done()
            self._woken.set()
        self._disconnect()

    def _send(self, wave: Wave) -> None:
        producer = self._producer = self._producer or KafkaProducer(**self._options)
        records = ((number, None, value) for number, value in wave)
        for number, last in _stored(producer, self._topic, records).items():
            self.ends[number] = max(self.ends.get(number, 0), last + 1)

    def _disconnect(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            abandon(producer)


class LostError(Exception):
    """What was being published may or may not count, and another replica may have taken over."""


class Publisher:
    """The sole right to one writer's keys in the sums topic. Making one fences the one before."""

    def __init__(
        self, topics: Topics, writer: int, woken: threading.Event, seconds: int = _PATIENCE_SECONDS
    ) -> None:
        """Kafka aborts a transaction that takes longer than `seconds`."""
        self._topic, self._writer, self._woken = topics.names.sums, writer, woken
        name = "leader" if writer == entries.LEADER else writer
        self._options = _options(
            topics,
            transactional_id=f"{topics.names.group}-{name}",
            transaction_timeout_ms=seconds * 1000,
            linger_ms=1000,
        )
        self._producer: Any = None
        self._closed = False
        # Whoever has read past this record has all that earlier holders will ever publish.
        self.publish([(entries.CLAIM, b"claimed")])

    def publish(self, values: Iterable[tuple[Key, bytes | None]]) -> None:
        """All or nothing. The last must be settled."""
        self.publish_for(Value(self._writer, key, data) for key, data in values)

    def publish_for(self, values: Iterable[Value]) -> None:
        """Others' keys are safe to write before any of them has published, or once merged."""
        self._deadline = time.monotonic() + _PATIENCE_SECONDS
        self._sending = in_background(lambda: self._send(values), self._woken)

    def settled(self, read_to: int) -> bool:
        """Whether the last publication is committed and lies before this offset."""
        if not self._sending.done():
            if time.monotonic() > self._deadline:
                raise LostError("no answer in time")
            return False
        try:
            return self._sending.result() < read_to
        except (errors.ProducerFencedError, errors.InvalidProducerEpochError):
            raise LostError("another replica has taken over") from None
        except Exception as error:
            raise LostError(explain(error, self._options)) from None

    def close(self) -> None:
        self._closed = True
        if self._producer:
            with suppress(Exception):
                abandon(self._producer)

    def _send(self, values: Iterable[Value]) -> int:
        if self._producer is None:
            self._producer = KafkaProducer(**self._options)
            if self._closed:
                self.close()
                raise LostError("closed")
            self._producer.init_transactions()
        self._producer.begin_transaction()
        offset = _stored(self._producer, self._topic, self._records(values))[VALUES]
        self._producer.commit_transaction()
        return offset

    def _records(self, values: Iterable[Value]) -> Iterator[tuple[int, bytes, bytes | None]]:
        """A publication that is getting on is not given up."""
        for value in values:
            for record in entries.records(value):
                self._deadline = time.monotonic() + _PATIENCE_SECONDS
                yield record
