"""Places where kafka-python, left alone, does not do what its options or the protocol say."""

import socket
import subprocess
from contextlib import closing

import pytest
from kafka import errors

from monitor.config.kafka import Kafka
from monitor.sources.kafka import internals
from monitor.sources.kafka.options import client_options
from monitor.sources.kafka.survey import Surveyor
from tests.support.kafka_reading import labels
from tests.support.servers.process import wait_until
from tests.support.servers.tools import java


def test_a_broker_that_throttles_is_not_unreachable(kafka):
    topic = kafka.topic()
    kafka.produce(topic, labels(0, 3))
    quota = f"--alter --client {topic} --add-config request_percentage=0.0001"
    command = java("kafka.admin.ConfigCommand", "--bootstrap-server", kafka.bootstrap_servers)
    subprocess.run([*command, *quota.split()], check=True, capture_output=True)
    config = Kafka(bootstrap_servers=kafka.bootstrap_servers, client={"client_id": topic})

    def throttled_survey():
        found = surveyor.survey([topic]).topics[topic]
        assert (found.fault, found.extents) == (None, {0: (0, 3)})
        return surveyor._requests._client.throttle_delay(kafka.brokers[0].node)

    with closing(Surveyor(client_options(config))) as surveyor:
        wait_until(throttled_survey)
        throttled_survey()


def test_the_metadata_of_a_large_cluster_can_be_read(kafka):
    names = [f"{number:0249}" for number in range(4000)]
    with closing(Surveyor(client_options(Kafka(bootstrap_servers=kafka.bootstrap_servers)))) as one:
        assert {topic.fault.kind for topic in one.survey(names).topics.values()} == {"missing"}


@pytest.mark.timeout(60)
def test_a_tls_handshake_that_is_never_answered_ends(monkeypatch):
    monkeypatch.setattr(internals.network, "_HANDSHAKE_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        config = Kafka(bootstrap_servers=address, tls=True, client={"bootstrap_timeout_ms": 500})
        with pytest.raises(errors.KafkaTimeoutError):
            internals.BatchConsumer(**client_options(config))
