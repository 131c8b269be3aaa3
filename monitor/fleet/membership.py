"""A consumer group, used only to share out the numbers of the ledger's partitions."""

import threading
from contextlib import suppress
from typing import Any

from kafka import KafkaConsumer

from monitor.fleet.background import RETRY_SECONDS, Trouble
from monitor.fleet.topics import Topics
from monitor.sources.kafka.internals import BatchConsumer
from monitor.sources.kafka.options import client_options

_CHECK_SECONDS = 0.5


class Membership:
    """It is static: a replica that is back within the session timeout finds its share waiting."""

    def __init__(
        self, topics: Topics, role: str, assignor: Any, replica: str, woken: threading.Event
    ) -> None:
        self.assigned: frozenset[int] = frozenset()
        """Through a rebalance, it stays as it was."""
        self.steady = False
        self._topic, self._woken = topics.names.ledger, woken
        self._options: dict[str, Any] = client_options(topics.kafka) | {
            "group_id": f"{topics.names.group}-{role}",
            "group_instance_id": replica,
            "partition_assignment_strategy": [assignor()],
        }
        heartbeat = (KafkaConsumer.DEFAULT_CONFIG | self._options)["heartbeat_interval_ms"]
        self.doubt_seconds = heartbeat / 1000 + RETRY_SECONDS
        """How long a replica that has been put out of the group may take to learn of it."""
        self._closing = threading.Event()
        threading.Thread(target=self._keep_attending, name=f"fleet-{role}", daemon=True).start()

    def close(self) -> None:
        self._closing.set()

    def _keep_attending(self) -> None:
        trouble = Trouble(f"join the group {self._options['group_id']}", self._options)
        while not self._closing.is_set():
            try:
                self._attend(trouble)
            except Exception as error:
                self.steady = False
                trouble.failed(error)
                self._closing.wait(RETRY_SECONDS)

    def _attend(self, trouble: Trouble) -> None:
        consumer = BatchConsumer(**self._options)
        try:
            consumer.subscribe([self._topic])
            while not self._closing.is_set():
                if not consumer.attending():
                    self.steady = False
                    consumer.rejoin()
                if consumer.attending():
                    trouble.passed()
                    assigned = frozenset(each.partition for each in consumer.assignment())
                    changed = (assigned, True) != (self.assigned, self.steady)
                    self.assigned, self.steady = assigned, True
                    if changed:
                        self._woken.set()
                self._closing.wait(_CHECK_SECONDS)
        finally:
            with suppress(Exception):
                consumer.close(autocommit=False, timeout_ms=1000)
