"""The job by hand, in memory: confluent-kafka, msgspec and two dicts."""

import json
import sys
import time
from collections import defaultdict

import msgspec
from confluent_kafka import Consumer, TopicPartition

BATCH = 1_000


class Prediction(msgspec.Struct, gc=False):
    id: str
    model: str
    probability: float
    time: int


class Label(msgspec.Struct, gc=False):
    id: str
    label: int
    time: int


def reader(servers: str, topic: str) -> Consumer:
    """One for each topic, which saves asking each message where it came from."""
    options = {"group.id": "loop", "enable.auto.commit": False, "fetch.queue.backoff.ms": 10}
    consumer = Consumer({"bootstrap.servers": servers, **options})
    partitions = consumer.list_topics(topic).topics[topic].partitions
    consumer.assign([TopicPartition(topic, partition, 0) for partition in partitions])
    return consumer


def main(servers: str, predictions_topic: str, labels_topic: str, _state: str) -> None:
    predictions, labels = reader(servers, predictions_topic), reader(servers, labels_topic)
    decode_prediction = msgspec.json.Decoder(Prediction).decode
    decode_label = msgspec.json.Decoder(Label).decode
    pending, early, sums = {}, {}, defaultdict(lambda: [0, 0, 0.0])
    changed = False

    def add(prediction: Prediction, label: int) -> None:
        totals, error = sums[prediction.model], label - prediction.probability
        totals[0] += 1
        totals[1] += label
        totals[2] += error * error

    while True:
        scored, answered = predictions.consume(BATCH, 0), labels.consume(BATCH, 0)
        for message in scored:
            try:
                prediction = decode_prediction(message.value())
            except msgspec.DecodeError:
                continue
            if prediction.id in early:
                add(prediction, early.pop(prediction.id))
            else:
                pending[prediction.id] = prediction
        for message in answered:
            try:
                label = decode_label(message.value())
            except msgspec.DecodeError:
                continue
            if (prediction := pending.pop(label.id, None)) is None:
                early[label.id] = label.label
            else:
                add(prediction, label.label)
        if scored or answered:
            changed = True
            continue
        if changed:
            for model, totals in sums.items():
                print("sums", json.dumps([model, *totals]), flush=True)
        changed = False
        time.sleep(0.02)


if __name__ == "__main__":
    main(*sys.argv[1:])
