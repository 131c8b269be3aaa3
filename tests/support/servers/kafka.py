"""Apache Kafka in KRaft mode."""

import itertools
import json
import subprocess
import uuid

from confluent_kafka import KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from tests.support.servers.process import Closing, Server, free_port, wait_until
from tests.support.servers.tools import java

_CLUSTER_ID = "Y2FsbW9uLXRlc3QtYnJrcg"


class Broker(Server):
    def __init__(self, node):
        super().__init__()
        self.node = node
        self.controller_port = free_port()
        self.address = f"127.0.0.1:{self.port}"

    def format(self, settings, *arguments):
        lines = (f"{key}={value}\n" for key, value in settings.items())
        (self.folder / "server.properties").write_text("".join(lines))
        arguments = ("format", "-t", _CLUSTER_ID, "-c", "server.properties", *arguments)
        command = java("kafka.tools.StorageTool", *arguments)
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert not done.returncode, done.stdout + done.stderr

    def command(self):
        return java("kafka.Kafka", "server.properties")

    def ready(self):
        admin = AdminClient(_client_options(self.address))
        try:
            return self.node in admin.list_topics(timeout=1).brokers
        except KafkaException:
            return False


def _client_options(servers):
    return {"bootstrap.servers": servers, "log_level": 0, "reconnect.backoff.max.ms": 200}


class KafkaCluster(Closing):
    """`brokers[i]` can be stopped, started and restarted, keeping its port and data.

    `listeners` maps further listeners' names to security protocols, for a single broker. Their
    addresses are then in `addresses`. `storage` holds further arguments for formatting.
    """

    def __init__(self, brokers=1, *, settings=None, listeners=None, storage=()):
        self.brokers = [Broker(node) for node in range(1, brokers + 1)]
        self.bootstrap_servers = ",".join(broker.address for broker in self.brokers)
        self._protocols = listeners or {}
        self.addresses = {name: f"127.0.0.1:{free_port()}" for name in self._protocols}
        self._settings = settings or {}
        self._storage = storage

    def _properties(self, broker):
        addresses = {"PLAINTEXT": broker.address, **self.addresses}
        listeners = ",".join(f"{name}://{address}" for name, address in addresses.items())
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **self._protocols}
        voters = (f"{each.node}@127.0.0.1:{each.controller_port}" for each in self.brokers)
        return {
            "process.roles": "broker,controller",
            "node.id": broker.node,
            "controller.quorum.voters": ",".join(voters),
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://127.0.0.1:{broker.controller_port}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "log.dirs": broker.folder / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": len(self.brokers),
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": len(self.brokers),
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            # Tests write records with old timestamps, which retention would delete.
            "log.retention.ms": -1,
            "log.cleaner.backoff.ms": 500,
            "log.cleaner.dedupe.buffer.size": 4 << 20,
            "log.index.size.max.bytes": 1 << 20,
            **self._settings,
        }

    def start(self):
        for broker in self.brokers:
            if not (broker.folder / "data").exists():
                broker.format(self._properties(broker), *self._storage)
            broker.launch()
        for broker in self.brokers:
            broker.start()
        self.admin = AdminClient(_client_options(self.bootstrap_servers))

    def stop(self, *, kill=False):
        for broker in self.brokers:
            broker.stop(kill=kill)

    def restart(self, *, kill=False):
        self.stop(kill=kill)
        self.start()

    def close(self):
        self.admin = None
        for broker in self.brokers:
            broker.close()

    def topic(self, prefix="topic", partitions=1, config=None):
        """Create a topic with a name that no other test has, and return the name."""
        return self.create_topic(f"{prefix}-{uuid.uuid4().hex[:8]}", partitions, config)

    def create_topic(self, name, partitions=1, config=None):
        topic = NewTopic(name, partitions, len(self.brokers), config=config or {})
        self.admin.create_topics([topic])[name].result()
        wait_until(lambda: self._served(name, partitions))
        return name

    def _served(self, topic, partitions):
        try:
            return len(self.end_offsets(topic)) == partitions
        except KafkaException:
            return False

    def end_offsets(self, topic):
        numbers = sorted(self.admin.list_topics(timeout=30).topics.get(topic, _NoTopic).partitions)
        asked = {TopicPartition(topic, number): OffsetSpec.latest() for number in numbers}
        answers = self.admin.list_offsets(asked, request_timeout=30) if asked else {}
        return [answers[partition].result().offset for partition in asked]

    def delete_topic(self, name):
        self.admin.delete_topics([name])[name].result()
        wait_until(lambda: name not in self.admin.list_topics(timeout=30).topics)

    def add_partitions(self, topic, total):
        self.admin.create_partitions([NewPartitions(topic, total)])[topic].result()
        wait_until(lambda: self._served(topic, total))

    def delete_records(self, topic, before, partition=0):
        """Do what retention does."""
        for done in self.admin.delete_records([TopicPartition(topic, partition, before)]).values():
            done.result()

    def producer(self, options=None):
        defaults = {"enable.idempotence": True, "linger.ms": 20}
        return Producer(_client_options(self.bootstrap_servers) | defaults | (options or {}))

    def produce(self, topic, values, *, keys=None, stamps_ms=None, partition=-1, options=None):
        """Write values (bytes, text, None, or dicts as JSON), and wait until they are stored.

        `options` are librdkafka's, such as `compression.type` and `batch.num.messages`.
        """
        failures = []
        report = {
            "delivery.report.only.error": True,
            "on_delivery": lambda e, _: failures.append(e),
        }
        producer = self.producer(report | (options or {}))
        producer.list_topics(topic, timeout=30)
        keys = itertools.repeat(None) if keys is None else keys
        stamps_ms = itertools.repeat(0) if stamps_ms is None else stamps_ms
        for count, (value, key, stamp) in enumerate(zip(values, keys, stamps_ms, strict=False), 1):
            payload = json.dumps(value) if isinstance(value, dict) else value
            producer.produce(topic, payload, key, partition, timestamp=int(stamp))
            if count % 50_000 == 0:
                producer.flush(120)
        assert producer.flush(120) == 0, "the broker did not take every record"
        assert not failures, failures[0]


class _NoTopic:
    partitions = ()
