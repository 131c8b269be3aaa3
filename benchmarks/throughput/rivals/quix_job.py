"""The job in Quix Streams, with its default RocksDB state and changelog topics.

Its `join_asof` drops a label that comes before its prediction, so this joins through keyed state.
"""

import json
import sys

from quixstreams import Application, State
from quixstreams.sinks import BatchingSink, SinkBatch


class Show(BatchingSink):
    def write(self, batch: SinkBatch) -> None:
        for model, totals in {item.key: item.value for item in batch}.items():
            print("sums", json.dumps([model, *totals]), flush=True)


def join(event: dict, state: State) -> dict | None:
    other = state.get("waiting")
    if other is None:
        del event["id"]
        state.set("waiting", event)
        return None
    state.delete("waiting")
    pair = other | event
    return {"model": pair["model"], "y": pair["label"], "p": pair["probability"]}


def add(pair: dict, state: State) -> list:
    count, positives, error = state.get("sums", (0, 0, 0.0))
    totals = [count + 1, positives + pair["y"], error + (pair["y"] - pair["p"]) ** 2]
    state.set("sums", totals)
    return totals


def main(servers: str, predictions_topic: str, labels_topic: str, state: str) -> None:
    quiet = {"enable.metrics.push": False}
    # The benchmark freezes a contestant while the others take their turns.
    patient = {"session.timeout.ms": 1_800_000, "max.poll.interval.ms": 1_800_000}
    app = Application(
        servers,
        consumer_group=f"quix-{predictions_topic}",
        auto_offset_reset="earliest",
        state_dir=state,
        consumer_extra_config=quiet | patient,
        producer_extra_config=quiet,
        broker_availability_timeout=1_800,
        loglevel="WARNING",
    )
    predictions, labels = (
        app.dataframe(app.topic(name)) for name in (predictions_topic, labels_topic)
    )
    pairs = predictions.concat(labels).apply(join, stateful=True).filter(bool)
    pairs.group_by("model").apply(add, stateful=True).sink(Show())
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
