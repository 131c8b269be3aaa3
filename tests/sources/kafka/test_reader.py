"""The reader against a real broker."""

import threading
import time

import pytest
from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import LogTruncationError

from monitor.decode.decoder import Decoder, Unavailable
from monitor.sources.kafka import compression, cursors, outbox
from monitor.sources.kafka.internals import BatchConsumer
from tests.support.kafka_reading import Reading, labels
from tests.support.servers.process import free_port, wait_until


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(cursors, "RETRY_SECONDS", 0.2)


def test_a_barrier_is_reached_only_once_every_partition_is_delivered(kafka):
    topic = kafka.topic(partitions=3)
    with Reading(kafka.bootstrap_servers, {"task": topic}) as reading:
        for round_ in range(1, 4):
            for partition in (0, 2):
                kafka.produce(topic, labels(0, 1000), partition=partition)
            assert reading.outcome(reading.reader.barrier("task")) == "reached"
            assert reading.offsets(partition=0) == list(range(1000 * round_))
            assert reading.offsets(partition=2) == list(range(1000 * round_))
        assert (reading.health().lag, reading.health().fault) == (0, None)
        assert not any(each.truncated for each in reading.deliveries)
        assert reading.losses() == []
        assert reading.reader.barrier("a task without topics").state() == "reached"


def test_nothing_counts_as_read_before_it_is_polled(kafka):
    topic = kafka.topic()
    kafka.produce(topic, labels(0, 10))
    with Reading(kafka.bootstrap_servers, {"task": topic}) as reading:
        barrier = reading.reader.barrier("task")
        assert reading.arrived.wait(60)
        time.sleep(0.5)
        assert barrier.state() == "pending"
        assert reading.reader.positions() == {reading.keys["task"]: {}}
        assert reading.reader.health()[0].lag == 10


def test_sources_of_one_topic_resume_from_their_own_positions(kafka):
    topic = kafka.topic()
    kafka.produce(topic, labels(0, 100))
    with Reading(kafka.bootstrap_servers, {"task": topic}) as first:
        first.catch_up()
    positions = first.reader.positions()
    # Inside the batch, as after a crash between two of its deliveries.
    positions[first.keys["task"]]["0"]["offset"] = 40
    kafka.produce(topic, labels(100, 150))
    with Reading(kafka.bootstrap_servers, {"task": topic, "new": topic}, positions) as reading:
        reading.catch_up("task")
        reading.catch_up("new")
        assert reading.offsets("task") == list(range(40, 150))
        assert reading.offsets("new") == list(range(150))


def test_an_open_transaction_holds_the_barrier_and_an_aborted_one_is_not_read(kafka):
    topic = kafka.topic()
    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(topic, b'{"id": "aborted", "label": 1}')
    producer.flush()
    kafka.produce(topic, labels(0, 2))
    with Reading(kafka.bootstrap_servers, {"task": topic}) as reading:
        barrier = reading.reader.barrier("task")
        wait_until(lambda: reading.health().lag == 3)
        time.sleep(0.5)
        assert reading.state(barrier) == "pending"
        producer.abort_transaction()
        assert reading.outcome(barrier) == "reached"
        assert reading.offsets() == [1, 2]


def test_records_deleted_before_the_first_start_are_truncation_not_loss(kafka):
    topic = kafka.topic()
    kafka.produce(topic, labels(0, 100))
    kafka.delete_records(topic, 30)
    with Reading(kafka.bootstrap_servers, {"task": topic}) as reading:
        reading.catch_up()
        kafka.produce(topic, labels(100, 110))
        reading.catch_up()
        assert reading.offsets() == list(range(30, 110))
        assert [each.truncated for each in reading.deliveries] == [True, False]
        assert reading.losses() == []


@pytest.mark.parametrize(("read", "deleted"), [(10, 70), (10, 100), (0, 70)])
def test_records_deleted_during_an_outage_are_counted_once(kafka, read, deleted):
    topic = kafka.topic()
    kafka.produce(topic, labels(0, read))
    with Reading(kafka.bootstrap_servers, {"task": topic}) as first:
        first.catch_up()
    kafka.produce(topic, labels(read, 100))
    kafka.delete_records(topic, deleted)
    with Reading(kafka.bootstrap_servers, {"task": topic}, first.reader.positions()) as second:
        second.catch_up()
        assert second.losses() == [deleted - read]
        assert second.offsets() == list(range(deleted, 100))
    with Reading(kafka.bootstrap_servers, {"task": topic}, second.reader.positions()) as third:
        third.catch_up()
        assert third.deliveries == []


def test_an_engine_that_does_not_poll_stops_the_reading_and_learns_what_it_missed(
    kafka, monkeypatch
):
    monkeypatch.setattr(outbox, "MAX_EVENTS", 100)
    topic = kafka.topic()
    kafka.produce(topic, labels(0, 5000), options={"batch.num.messages": 100})
    client = {"max_partition_fetch_bytes": 4000, "fetch_min_bytes": 1}
    cluster = {"bootstrap_servers": kafka.bootstrap_servers, "client": client}
    with Reading("127.0.0.1:1", {"task": {"topic": topic, "kafka": cluster}}) as reading:
        wait_until(lambda: reading.health() and reading.count())
        time.sleep(0.5)
        reading.health()
        assert reading.count() <= 500
        kafka.delete_records(topic, 4000)
        reading.catch_up()
        assert reading.offsets()[-1000:] == list(range(4000, 5000))
        assert reading.losses() == [5000 - reading.count()]


def test_added_partitions_are_inside_the_next_barrier(kafka):
    topic = kafka.topic()
    with Reading(kafka.bootstrap_servers, {"task": topic}) as reading:
        reading.catch_up()
        kafka.add_partitions(topic, 3)
        kafka.produce(topic, labels(0, 5), partition=2)
        assert reading.outcome(reading.reader.barrier("task")) == "reached"
        assert reading.offsets(partition=2) == list(range(5))
        assert reading.losses() == []


@pytest.mark.parametrize("new_size", [0, 5, 50])
@pytest.mark.parametrize("running", [True, False])
def test_a_recreated_topic_is_read_from_its_start_after_a_gap(kafka, new_size, running):
    topic = kafka.topic(partitions=2)
    kafka.produce(topic, labels(0, 20), partition=0)
    with Reading(kafka.bootstrap_servers, {"task": topic}) as reading:
        reading.catch_up()
        reading.deliveries.clear()
        if not running:
            reading.reader.close()
        kafka.delete_topic(topic)
        if running:
            assert reading.outcome(reading.reader.barrier("task")) == "failed"
            assert reading.health().fault == "missing"
        kafka.create_topic(topic)
        kafka.produce(topic, labels(0, new_size))
        positions = reading.reader.positions()
        with (
            reading if running else Reading(kafka.bootstrap_servers, {"task": topic}, positions)
        ) as after:
            after.catch_up()
            assert after.offsets() == list(range(new_size))
            assert after.losses() == [0]
            assert list(after.reader.positions()[after.keys["task"]]) == ["0"]


def test_a_position_past_the_end_of_the_log_is_a_gap(kafka):
    topic = kafka.topic()
    kafka.produce(topic, labels(0, 5))
    positions = {("task", "labels", topic): {"0": {"offset": 99, "topic_id": None}}}
    with Reading(kafka.bootstrap_servers, {"task": topic}, positions) as reading:
        reading.catch_up()
        assert (reading.offsets(), reading.losses()) == ([0, 1, 2, 3, 4], [0])


def test_a_log_that_diverged_after_an_unclean_election_is_reread_from_there(kafka, monkeypatch):
    fetch, topic = BatchConsumer.fetch, kafka.topic()

    def diverge_once(*_):
        monkeypatch.setattr(BatchConsumer, "fetch", fetch)
        raise LogTruncationError({TopicPartition(topic, 0): OffsetAndMetadata(3, "", 0)})

    kafka.produce(topic, labels(0, 5))
    with Reading(kafka.bootstrap_servers, {"task": topic}) as reading:
        reading.catch_up()
        monkeypatch.setattr(BatchConsumer, "fetch", diverge_once)
        wait_until(lambda: reading.health() and reading.losses())
        assert (reading.offsets(), reading.losses()) == ([0, 1, 2, 3, 4, 3, 4], [0])


def test_an_unexpected_client_error_costs_no_record_and_shows_no_payload(kafka, monkeypatch):
    fetch, topic = BatchConsumer.fetch, kafka.topic()

    def fetch_and_fail(consumer, seconds):
        fetch(consumer, seconds)
        raise KeyError("a payload")

    monkeypatch.setattr(BatchConsumer, "fetch", fetch_and_fail)
    kafka.produce(topic, labels(0, 5))
    with Reading(kafka.bootstrap_servers, {"task": topic}) as reading:
        assert reading.wait_for_fault("unreachable").detail.endswith("failed with KeyError")
        monkeypatch.undo()
        reading.catch_up()
        assert (reading.offsets(), reading.losses()) == ([0, 1, 2, 3, 4], [])


def test_a_missing_topic_or_cluster_fails_only_its_own_task(kafka):
    topic, dead = kafka.topic(), f"127.0.0.1:{free_port()}"
    kafka.produce(topic, labels(0, 5))
    elsewhere = {"topic": topic, "kafka": {"bootstrap_servers": dead}}
    sources = {"task": topic, "missing": f"{topic}-later", "dead": elsewhere}
    with Reading(kafka.bootstrap_servers, sources) as reading:
        outcomes = [reading.outcome(reading.reader.barrier(task)) for task in sources]
        assert outcomes == ["reached", "failed", "failed"]
        assert reading.health("missing").detail == f"the topic {topic}-later does not exist"
        health = reading.health("dead")
        assert (health.fault, health.lag) == ("unreachable", None)
        assert health.detail == f"Kafka at {dead}: the connection was refused"
        assert reading.health("dead").fault_since == health.fault_since
        kafka.produce(kafka.create_topic(f"{topic}-later"), labels(0, 3))
        reading.catch_up("missing")
        assert reading.offsets("missing") == [0, 1, 2]


def test_a_registry_outage_holds_back_one_source_and_loses_nothing(kafka, monkeypatch):
    decode, down = Decoder.decode, threading.Event()

    def decode_unless_down(decoder, records):
        if down.is_set() and decoder is waiting:
            raise Unavailable("the registry is down")
        return decode(decoder, records)

    monkeypatch.setattr(Decoder, "decode", decode_unless_down)
    topic = kafka.topic()
    with Reading(kafka.bootstrap_servers, {"task": topic, "other": topic}) as reading:
        waiting = reading.reader._clusters[0].sources[reading.keys["task"]]._decoder
        down.set()
        for start in (0, 10):
            kafka.produce(topic, labels(start, start + 10))
            reading.catch_up("other")
        assert reading.wait_for_fault("blocked").detail == "the registry is down"
        assert reading.outcome(reading.reader.barrier("task")) == "failed"
        down.clear()
        reading.catch_up()
        assert reading.offsets() == reading.offsets("other") == list(range(20))
        assert reading.health().fault is None


def test_a_batch_that_cannot_be_unpacked_blocks_only_its_partition(kafka, monkeypatch):
    monkeypatch.setattr(compression, "MAX_BATCH_BYTES", 1 << 20)
    topic = kafka.topic(partitions=2)
    kafka.produce(topic, labels(0, 3), partition=0)
    large = {"compression.type": "zstd", "message.max.bytes": 4 << 20}
    kafka.produce(topic, [b" " * (2 << 20)], partition=0, options=large)
    kafka.produce(topic, labels(3, 5), partition=0)
    with Reading(kafka.bootstrap_servers, {"task": topic}) as reading:
        detail = reading.wait_for_fault("blocked").detail
        assert detail == "partition 0: the batch at offset 3 expands to more than 1 MiB"
        kafka.produce(topic, labels(0, 4), partition=1)
        wait_until(lambda: reading.health() and reading.offsets(partition=1) == [0, 1, 2, 3])
        assert reading.outcome(reading.reader.barrier("task")) == "failed"
        kafka.delete_records(topic, 4)
        reading.catch_up()
        assert (reading.offsets(), reading.losses()) == ([0, 1, 2, 4, 5], [1])


def test_closing_leaves_no_thread(kafka):
    before = set(threading.enumerate())
    with Reading(kafka.bootstrap_servers, {"task": kafka.topic()}) as reading:
        reading.catch_up()
        assert set(threading.enumerate()) - before
    assert wait_until(lambda: set(threading.enumerate()) <= before)
