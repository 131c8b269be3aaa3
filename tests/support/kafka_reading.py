"""Drive a `KafkaReader` as the engine does, keeping all that it delivers."""

import json
import threading

from monitor.config.kafka import Kafka
from monitor.config.sources import Source
from monitor.events import SourceKey
from monitor.sources.kafka.reader import KafkaReader
from tests.support.servers.process import wait_until


def labels(start, end):
    return [{"id": number, "label": number % 2} for number in range(start, end)]


class Reading:
    """`sources` maps each task's name to its label source: a topic, or the source's config."""

    def __init__(self, servers, sources, positions=None):
        configs = {
            task: Source.model_validate({"topic": each} if isinstance(each, str) else each)
            for task, each in sources.items()
        }
        self.keys = {task: SourceKey(task, "labels", each.topic) for task, each in configs.items()}
        self.arrived = threading.Event()
        self.deliveries = []
        self.reader = KafkaReader(
            {self.keys[task]: source for task, source in configs.items()},
            {key: json.loads(json.dumps(saved)) for key, saved in (positions or {}).items()},
            self.arrived,
            Kafka(bootstrap_servers=servers, client={"fetch_max_wait_ms": 50}),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.reader.close()

    def state(self, barrier):
        self.deliveries += self.reader.poll()
        return barrier.state()

    def outcome(self, barrier):
        wait_until(lambda: self.state(barrier) != "pending")
        return barrier.state()

    def catch_up(self, task="task"):
        wait_until(lambda: self.outcome(self.reader.barrier(task)) == "reached", 120, 0.2)

    def offsets(self, task="task", partition=0):
        return [
            offset
            for delivery in self.deliveries
            if (delivery.source.task, delivery.partition) == (task, str(partition))
            for offset in delivery.decoded.events.offsets.tolist()
        ]

    def count(self):
        return sum(len(delivery.decoded.events) for delivery in self.deliveries)

    def losses(self):
        return [delivery.lost for delivery in self.deliveries if delivery.lost is not None]

    def health(self, task="task"):
        self.deliveries += self.reader.poll()
        return next(each for each in self.reader.health() if each.source == self.keys[task])

    def wait_for_fault(self, kind, task="task"):
        wait_until(lambda: self.health(task).fault == kind, 120)
        return self.health(task)


def rows_of(records):
    columns = records.offsets.tolist(), records.stamps.tolist(), records.keys(), records.values
    return list(zip(*columns, records.headers(), strict=True))


def stock_row(record):
    """A record from kafka-python's own iterator, as `rows_of` would give it."""
    return record.offset, record.timestamp * 1000, record.key, record.value, dict(record.headers)
