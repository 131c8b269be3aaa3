"""What real producers write, read by calmon and by kafka-python's stock consumer."""

import random
import subprocess
from contextlib import closing

import pytest
from kafka import KafkaConsumer, TopicPartition

from monitor.config.kafka import Kafka
from monitor.errors import CalmonError, InputError
from monitor.sources.kafka.internals import BatchConsumer
from monitor.sources.kafka.options import client_options
from monitor.sources.kafka.sample import list_topics, sample_topic, scan_topic, topic_size
from tests.support.kafka_reading import rows_of, stock_row
from tests.support.servers.process import free_port, wait_until
from tests.support.servers.tools import java

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]


def config(kafka):
    return Kafka(bootstrap_servers=kafka.bootstrap_servers)


def stock(kafka, topic):
    partition, rows = TopicPartition(topic, 0), []
    options = {"isolation_level": "read_committed", "fetch_max_wait_ms": 20}
    with KafkaConsumer(bootstrap_servers=kafka.bootstrap_servers, **options) as consumer:
        consumer.assign([partition])
        consumer.seek_to_beginning()
        end = consumer.end_offsets([partition])[partition]
        while consumer.position(partition) < end:
            rows += map(stock_row, consumer.poll(50).get(partition, ()))
    return rows


def scanned(kafka, topic):
    return [row for records in scan_topic(config(kafka), topic) for row in rows_of(records)]


@pytest.mark.parametrize("timestamps", ["CreateTime", "LogAppendTime"])
def test_librdkafka_with_every_codec_and_batch_size(kafka, timestamps):
    topic, rng = kafka.topic(config={"message.timestamp.type": timestamps}), random.Random(1)
    for codec in CODECS:
        for size in (1, 300):
            producer = kafka.producer({"compression.type": codec, "batch.num.messages": size})
            for number in range(300 if size > 1 else 20):
                value = rng.choice([None, b"", b"text " * rng.randrange(200)])
                key, headers = rng.choice([(None, None), (b"key", {"a": b"1", "b": None})])
                producer.produce(topic, value, key, headers=headers, timestamp=10**12 - number)
            assert producer.flush(30) == 0
    kafka.delete_records(topic, 100)
    rows = scanned(kafka, topic)
    assert len(rows) == 1500
    assert rows == stock(kafka, topic)


@pytest.mark.parametrize("codec", CODECS[1:])
def test_the_java_producer(kafka, codec):
    topic, values = kafka.topic(), [f"record number {n}".encode() * 5 for n in range(3000)]
    command = java(
        "org.apache.kafka.tools.ConsoleProducer",
        *("--bootstrap-server", kafka.bootstrap_servers, "--topic", topic),
        *("--compression-codec", codec, "--max-partition-memory-bytes", 200_000),
    )
    subprocess.run(command, input=b"\n".join(values), check=True, capture_output=True)
    rows = scanned(kafka, topic)
    assert [row[3] for row in rows] == values
    assert rows == stock(kafka, topic)


def test_interleaved_transactions_in_small_fetches(kafka):
    topic, rng, committed = kafka.topic(), random.Random(2), set()
    producers = {kafka.producer({"transactional.id": f"{topic}-{n}"}): [] for n in range(3)}
    for producer in producers:
        producer.init_transactions()
        producer.begin_transaction()
    for number in range(60):
        producer = rng.choice(list(producers))
        producer.produce(topic, b"%d" % number)
        producer.flush()
        producers[producer].append(b"%d" % number)
        for ending in producers if number == 59 else [producer] * (rng.random() < 0.4):
            if rng.random() < 0.5:
                ending.commit_transaction()
                committed.update(producers[ending])
            else:
                ending.abort_transaction()
            producers[ending].clear()
            ending.begin_transaction()
    producer.produce(topic, b"still open")
    producer.flush()
    wait_until(lambda: len(stock(kafka, topic)) == len(committed))
    for size in (300, 1 << 20):
        client = {"max_partition_fetch_bytes": size}
        scan = scan_topic(Kafka(bootstrap_servers=kafka.bootstrap_servers, client=client), topic)
        rows = [row for records in scan for row in rows_of(records)]
        assert {row[3] for row in rows} == committed
        assert rows == stock(kafka, topic)
    producer.abort_transaction()


def test_a_compacted_topic(kafka):
    compaction = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "segment.ms": "1"}
    topic, rng = kafka.topic(config=compaction), random.Random(3)
    keys = [b"%d" % rng.randrange(40) for _ in range(500)]
    options = {"compression.type": "lz4", "batch.num.messages": 50}
    kafka.produce(topic, [b"value" * 9] * 500, keys=keys, options=options)
    kafka.produce(topic, [b"in a new segment"], keys=[b"last"])
    wait_until(lambda: len(scanned(kafka, topic)) == len(set(keys)) + 1, interval=0.3)
    assert scanned(kafka, topic) == stock(kafka, topic)


def test_a_member_of_a_group_fetches_whole_batches_too(kafka):
    topic, values = kafka.topic(), []
    kafka.produce(topic, [b"a", b"b"])
    options = client_options(config(kafka)) | {"group_id": topic, "auto_offset_reset": "earliest"}
    with closing(BatchConsumer(**options)) as consumer:
        consumer.subscribe([topic])
        for _, fetched in wait_until(lambda: consumer.fetch(5)):
            values += [value for chunk in fetched.chunks() for value in chunk.records().values]
        consumer.commit()
        assert (values, consumer.committed(TopicPartition(topic, 0))) == ([b"a", b"b"], 2)


def test_a_sample_takes_both_ends_of_every_partition(kafka):
    topic = kafka.topic(partitions=3)
    assert sample_topic(config(kafka), topic, 10).records == []
    for partition, size in ((0, 800), (1, 200)):
        values = [f"{partition}:{n}" for n in range(size)]
        kafka.produce(topic, values, partition=partition, stamps_ms=range(1000, 1000 + size))
    sample = sample_topic(config(kafka), topic, 10)
    assert sorted(value.decode() for each in sample.records for value in each.values) == [
        *(f"0:{n}" for n in (0, 1, 2, 3, 796, 797, 798, 799)),
        *("1:0", "1:199"),
    ]
    assert (sample.count, sample.partitions, sample.complete) == (1000, 3, False)
    assert (sample.oldest, sample.newest) == (1_000_000, 1_799_000)
    whole = sample_topic(config(kafka), topic, 5000)
    assert (sum(map(len, whole.records)), whole.complete) == (1000, True)
    assert topic_size(config(kafka), topic) == 1000
    assert topic in list_topics(config(kafka))


def test_sampling_names_a_missing_topic_or_cluster(kafka):
    with pytest.raises(InputError, match=r"^the topic absent does not exist$"):
        sample_topic(config(kafka), "absent", 10)
    with pytest.raises(CalmonError, match="the connection was refused"):
        list_topics(Kafka(bootstrap_servers=f"127.0.0.1:{free_port()}"))
