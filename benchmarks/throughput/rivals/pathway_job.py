"""The job in Pathway, with its default persistence on the file system."""

import json
import sys

import pathway as pw


class Prediction(pw.Schema):
    event: str
    model: str
    probability: float
    time: int


class Label(pw.Schema):
    event: str
    label: int
    time: int


def show(key: pw.Pointer, row: dict, time: int, is_addition: bool) -> None:
    if is_addition:
        print("sums", json.dumps([row[name] for name in ("model", "n", "y", "error")]), flush=True)


def main(servers: str, predictions_topic: str, labels_topic: str, state: str) -> None:
    def read(topic: str, schema: type[pw.Schema]) -> pw.Table:
        settings = {
            "bootstrap.servers": servers,
            "group.id": f"pathway-{topic}",
            "auto.offset.reset": "earliest",
            "fetch.queue.backoff.ms": "10",
            "enable.metrics.push": "false",
            # The benchmark freezes a contestant while the others take their turns.
            "session.timeout.ms": "1800000",
            "max.poll.interval.ms": "1800000",
        }
        paths = {"event": "/id"}
        return pw.io.kafka.read(
            settings, topic, schema=schema, format="json", json_field_paths=paths, name=topic
        )

    predictions, labels = read(predictions_topic, Prediction), read(labels_topic, Label)
    joined = predictions.join(labels, pw.left.event == pw.right.event).select(
        pw.left.model, pw.right.label, error=pw.right.label - pw.left.probability
    )
    sums = joined.groupby(pw.this.model).reduce(
        pw.this.model,
        n=pw.reducers.count(),
        y=pw.reducers.sum(pw.this.label),
        error=pw.reducers.sum(pw.this.error * pw.this.error),
    )
    pw.io.subscribe(sums, show)
    backend = pw.persistence.Backend.filesystem(state)
    pw.run(
        default_logging=False,
        monitoring_level=pw.MonitoringLevel.NONE,
        persistence_config=pw.persistence.Config(backend, snapshot_interval_ms=1_000),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
