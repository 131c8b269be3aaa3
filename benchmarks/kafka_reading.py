"""CPU time to get records' values from a real broker, beside confluent-kafka's `consume()`.

Run as `python -m benchmarks.kafka_reading`. Times cover all of this process's threads and leave
out connecting. calmon verifies checksums; librdkafka, by default, does not. librdkafka's
producer leaves a batch uncompressed where that is smaller, as it is for most single records.
"""

import json
import random
import statistics
import threading
import time
import uuid
from contextlib import closing

import confluent_kafka
from kafka import TopicPartition

from monitor.config.kafka import Kafka
from monitor.config.sources import Source
from monitor.events import SourceKey
from monitor.sources.kafka.internals import BatchConsumer
from monitor.sources.kafka.options import client_options
from monitor.sources.kafka.reader import KafkaReader
from tests.support.servers.kafka import KafkaCluster

CODECS = ("none", "gzip", "snappy", "lz4", "zstd")
RECORDS_BY_BATCH_SIZE = {1: 30_000, 10: 100_000, 1000: 500_000}
RUNS = 3
_QUICKLY = {"enable.idempotence": False, "acks": 1}


def predictions(count):
    random_ = random.Random(1)
    for number in range(count):
        event = {
            "id": str(uuid.UUID(int=random_.getrandbits(128))),
            "model": "champion",
            "probability": round(random_.random(), 6),
            "time": 1_750_000_000_000 + number,
        }
        yield json.dumps(event).encode()


def calmon_seconds(servers, topic, count):
    with closing(BatchConsumer(**client_options(Kafka(bootstrap_servers=servers)))) as consumer:
        consumer.follow({TopicPartition(topic, 0): 0})
        start = time.process_time()
        while count:
            for _, fetched in consumer.fetch(1):
                count -= sum(len(chunk.records().values) for chunk in fetched.chunks())
        return time.process_time() - start


def confluent_seconds(servers, topic, count):
    options = {"group.id": "unused", "enable.auto.commit": False, "fetch.queue.backoff.ms": 10}
    with closing(confluent_kafka.Consumer({"bootstrap.servers": servers, **options})) as consumer:
        consumer.list_topics(topic)
        start = time.process_time()
        consumer.assign([confluent_kafka.TopicPartition(topic, 0, 0)])
        while count:
            count -= len([each.value() for each in consumer.consume(min(count, 1000), 1)])
        return time.process_time() - start


def idle_share(cluster, partitions, seconds=30):
    """Of one core, with a barrier every 15 seconds."""
    topic = cluster.topic(partitions=partitions)
    sources = {SourceKey("task", "labels", topic): Source(topic=topic)}
    kafka = Kafka(bootstrap_servers=cluster.bootstrap_servers)
    with closing(KafkaReader(sources, {}, threading.Event(), kafka)) as reader:
        time.sleep(10)
        start = time.process_time()
        for _ in range(seconds // 15):
            reader.barrier("task")
            time.sleep(15)
            reader.poll()
        return (time.process_time() - start) / seconds


def main():
    values = list(predictions(max(RECORDS_BY_BATCH_SIZE.values())))
    print("| Records per batch | Codec | calmon, ns | confluent-kafka, ns |")
    print("| ---: | --- | ---: | ---: |")
    with KafkaCluster() as cluster:
        for size, count in RECORDS_BY_BATCH_SIZE.items():
            for codec in CODECS:
                topic = cluster.topic()
                options = {"compression.type": codec, "batch.num.messages": size, **_QUICKLY}
                cluster.produce(topic, values[:count], options=options)
                costs = (
                    statistics.median(
                        seconds(cluster.bootstrap_servers, topic, count) for _ in range(RUNS)
                    )
                    for seconds in (calmon_seconds, confluent_seconds)
                )
                cells = " | ".join(f"{cost / count * 1e9:,.0f}" for cost in costs)
                print(f"| {size} | {codec} | {cells} |", flush=True)
                cluster.delete_topic(topic)
        print(f"\nIdle on 24 partitions: {idle_share(cluster, 24):.2%} of a core.")


if __name__ == "__main__":
    main()
