"""Brokers stop and leaders move while a reader runs."""

import os

from tests.support.kafka_reading import Reading, labels
from tests.support.servers.kafka import KafkaCluster


def test_reading_is_exact_through_a_leader_change_and_a_full_outage():
    quick_failover = {"broker.session.timeout.ms": 4000, "broker.heartbeat.interval.ms": 500}
    with KafkaCluster(3, settings=quick_failover) as kafka:
        topic = kafka.topic(partitions=3)

        def write_and_read(round_):
            for partition in range(3):
                kafka.produce(topic, labels(0, 100), partition=partition)
            reading.catch_up()
            for partition in range(3):
                assert reading.offsets(partition=partition) == list(range(100 * round_))
            assert (reading.losses(), reading.health().fault) == ([], None)

        with Reading(kafka.bootstrap_servers, {"task": topic}) as reading:
            write_and_read(1)
            kafka.brokers[0].stop(kill=True)
            write_and_read(2)
            kafka.stop(kill=True)
            # Every partition has been read to its last known end, which proves nothing now.
            assert reading.outcome(reading.reader.barrier("task")) == "failed"
            assert reading.wait_for_fault("unreachable").lag is None
            kafka.start()
            write_and_read(3)


def test_a_log_that_lost_its_tail_and_grew_again_is_read_from_where_it_diverged():
    with KafkaCluster() as kafka:
        topic = kafka.topic()
        (segment,) = (kafka.brokers[0].folder / "data" / f"{topic}-0").glob("*.log")
        kafka.produce(topic, labels(0, 5))
        synced = segment.stat().st_size
        kafka.produce(topic, labels(5, 10))
        with Reading(kafka.bootstrap_servers, {"task": topic}) as before:
            before.catch_up()
        kafka.stop(kill=True)
        os.truncate(segment, synced)
        kafka.start()
        kafka.produce(topic, labels(10, 20))
        positions = before.reader.positions()
        with Reading(kafka.bootstrap_servers, {"task": topic}, positions) as after:
            after.catch_up()
            assert (after.offsets(), after.losses()) == (list(range(5, 15)), [0])
