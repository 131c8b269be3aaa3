"""Brokers stop and leaders move while a reader runs."""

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
