"""The fleet's topics on real Kafka: made safe, or refused with the command that puts them right."""

import socket
import threading
import uuid
from contextlib import closing

import pytest
from kafka.errors import KafkaError

from monitor.config.kafka import Kafka
from monitor.config.scale_out import ScaleOut
from monitor.errors import InputError
from monitor.fleet.topics import Topics, prepare_topics
from monitor.fleet.writers import LostError, Publisher
from tests.support.servers.process import wait_until

COMPACT = {"cleanup.policy": "compact"}


@pytest.fixture
def names():
    return ScaleOut(group=f"fleet-{uuid.uuid4().hex[:8]}")


def prepared(kafka, names):
    config = Kafka(bootstrap_servers=kafka.bootstrap_servers)
    return wait_until(lambda: prepare_topics(config, names), interval=0.5)


def test_topics_that_exist_are_used_and_the_ledger_can_be_trimmed(kafka, names):
    kafka.create_topic(names.ledger, 5)
    kafka.create_topic(names.sums, 2, COMPACT)
    topics = prepared(kafka, names)
    assert topics.partitions == 5
    with pytest.raises(InputError, match="Set `partitions: 5`"):
        prepared(kafka, ScaleOut(group=names.group, partitions=24))

    kafka.produce(names.ledger, ["a", "b"], partition=3)
    topics.trim_ledger(3, 1)
    with pytest.raises(InputError, match="no longer holds the events"):
        prepared(kafka, names)


@pytest.mark.parametrize(
    ("ledger", "sums", "sums_partitions", "message"),
    [
        ({"retention.ms": "604800000"}, COMPACT, 2, "ledger --add-config retention.ms=-1"),
        ({"retention.bytes": "1000000"}, COMPACT, 2, "ledger --add-config retention.bytes=-1"),
        (COMPACT, COMPACT, 2, "ledger --add-config cleanup.policy=delete"),
        ({"unclean.leader.election.enable": "true"}, COMPACT, 2, "election.enable=false"),
        ({"max.message.bytes": "100000"}, COMPACT, 2, "--add-config max.message.bytes=1000000"),
        ({}, {"cleanup.policy": "compact,delete"}, 2, "sums --add-config cleanup.policy=compact"),
        ({}, COMPACT, 1, r"--alter --topic \S+-sums --partitions 2"),
    ],
)
def test_settings_that_lose_data_are_refused(kafka, names, ledger, sums, sums_partitions, message):
    kafka.create_topic(names.ledger, 1, ledger)
    kafka.create_topic(names.sums, sums_partitions, sums)
    with pytest.raises(InputError, match=message):
        prepared(kafka, names)


def test_a_cluster_that_does_not_answer_leaves_no_thread_behind(names):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        servers = f"127.0.0.1:{silent.getsockname()[1]}"
        kafka = Kafka(bootstrap_servers=servers, client={"bootstrap_timeout_ms": 200})
        topics, before = Topics(kafka, names, 1, "", "", 0), set(threading.enumerate())
        with pytest.raises(KafkaError):
            topics.trim_ledger(0, 1)
        publisher = Publisher(topics, 0, threading.Event())
        with closing(publisher), pytest.raises(LostError):
            wait_until(lambda: publisher.settled(0))
        wait_until(lambda: set(threading.enumerate()) <= before, 5)
