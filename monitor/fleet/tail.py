"""Reading the fleet's own topics, on a thread that stays a bounded amount ahead."""

import threading
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from kafka import TopicPartition, errors

from monitor.config.kafka import Kafka
from monitor.fleet.background import RETRY_SECONDS, Trouble
from monitor.sources.kafka.batches import Chunk
from monitor.sources.kafka.internals import BatchConsumer
from monitor.sources.kafka.options import client_options
from monitor.sources.kafka.walker import KEY, KEY_SIZE, OFFSET, VALUE, VALUE_SIZE

_MOST_BYTES = 32 << 20
_FULL_SECONDS = 0.15


Buffer = bytes | memoryview


class Record(NamedTuple):
    offset: int
    key: Buffer | None
    value: Buffer | None


class Stretch(NamedTuple):
    records: list[Record]
    end: int
    """The offset that follows them and any transaction markers."""
    size: int


class Subscription:
    def __init__(self, offset: int) -> None:
        self.offset = offset
        self.waiting: deque[Stretch] = deque()
        self.broken = False
        """The partition no longer holds what comes next, or what was read."""


def _records(chunk: Chunk, first: int) -> list[Record]:
    """They are few and large, so they stay where they are in the response."""
    data, fields = chunk.data.data, (OFFSET, KEY, KEY_SIZE, VALUE, VALUE_SIZE)

    def span(start: int, size: int) -> Buffer | None:
        return data[start : start + size] if size >= 0 else None

    return [
        Record(offset, span(key, key_size), span(value, value_size))
        for offset, key, key_size, value, value_size in chunk.table[fields, :].T.tolist()
        if offset >= first
    ]


class Tail:
    def __init__(self, kafka: Kafka, topic: str, woken: threading.Event) -> None:
        self._topic, self._woken = topic, woken
        options = client_options(kafka)
        # A response has a high fixed cost, so the broker holds it until it is nearly full or due.
        full = min(options["max_partition_fetch_bytes"], options["fetch_max_bytes"])
        self._options = options | {"fetch_min_bytes": full * 3 // 4}
        self._subscriptions: dict[int, Subscription] = {}
        self._changed, self._closing = threading.Event(), threading.Event()
        self._consumer: BatchConsumer | None = None
        threading.Thread(target=self._keep_reading, name="fleet-read", daemon=True).start()

    def follow(self, partition: int, offset: int) -> Subscription:
        self._subscriptions[partition] = subscription = Subscription(offset)
        self._changed.set()
        return subscription

    def drop(self, partition: int) -> None:
        self._subscriptions.pop(partition, None)

    def close(self) -> None:
        self._closing.set()
        self._changed.set()

    def _keep_reading(self) -> None:
        trouble = Trouble(f"read {self._topic}", self._options)
        while not self._closing.is_set():
            try:
                self._fetch(trouble)
            except Exception as error:
                trouble.failed(error)
                self._disconnect()
                self._closing.wait(RETRY_SECONDS)
        self._disconnect()

    def _fetch(self, trouble: Trouble) -> None:
        current = self._subscriptions.copy()
        if sum(each.size for one in current.values() for each in one.waiting.copy()) > _MOST_BYTES:
            self._closing.wait(_FULL_SECONDS)
            return
        wanted = {
            TopicPartition(self._topic, number): one.offset
            for number, one in current.items()
            if not one.broken
        }
        if not wanted:
            self._changed.wait()
            self._changed.clear()
            return
        self._consumer = self._consumer or BatchConsumer(self._changed, **self._options)
        self._consumer.follow(wanted)
        try:
            responses = self._consumer.fetch(RETRY_SECONDS)
        except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
            for partition in getattr(error, "divergent_offsets", None) or error.args[0]:
                current[partition.partition].broken = True
            self._woken.set()
            return
        for partition, fetched in responses:
            subscription = current[partition.partition]
            for chunk in fetched.chunks():
                records = _records(chunk, subscription.offset)
                size = sum(len(record.value or b"") for record in records)
                subscription.waiting.append(Stretch(records, chunk.end, size))
                subscription.offset = chunk.end
        if responses:
            trouble.passed()
            self._woken.set()

    def _disconnect(self) -> None:
        consumer, self._consumer = self._consumer, None
        if consumer:
            with suppress(Exception):
                consumer.close(autocommit=False, timeout_ms=1000)
