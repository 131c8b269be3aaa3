"""CPU time from a batch of records or rows to hashed, validated events, for each format.

Run `python -m benchmarks.formats [WORD]`. Each figure is the best of several passes.
"""

import io
import json
import random
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import fastavro
import msgspec
import polars as pl
from google.protobuf.message_factory import GetMessageClass

from monitor.config.mapping import Mapping
from monitor.decode.decoder import Decoder
from monitor.decode.protobuf_schemas import compile_file
from monitor.decode.spans import Spans
from monitor.decode.table import TableDecoder
from monitor.times import iso
from tests.support.decoding import STAMP, records_of
from tests.support.registry import StandInRegistry

RECORDS, ROWS, PASSES = 10_000, 200_000, 9
AVRO = {
    "type": "record",
    "name": "Score",
    "fields": [
        {"name": "id", "type": "string"},
        {"name": "model", "type": "string"},
        {"name": "probability", "type": ["null", "double"]},
        {"name": "time", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    ],
}
PROTO = """syntax = "proto3"; import "google/protobuf/timestamp.proto";
message Score {
  string id = 1; string model = 2; double probability = 3; google.protobuf.Timestamp time = 4;
}"""

Job = tuple[str, Callable[[], int]]
"""A row's name, and work that returns how many events it decoded."""


class Score(msgspec.Struct, gc=False):
    id: str
    model: str
    probability: float
    time: int


def scores(count: int) -> list[dict[str, Any]]:
    rng = random.Random(1)
    return [
        {
            "id": str(uuid.UUID(int=rng.getrandbits(128))),
            "model": rng.choice(["fraud-v3", "fraud-v4"]),
            "probability": round(rng.random(), 6),
            "time": STAMP // 1000 + 1_037 * row,
        }
        for row in range(count)
    ]


def decoding(values: list[bytes], headers: Any = None, **config: Any) -> Callable[[], int]:
    decoder = Decoder("predictions", Mapping.model_validate(config))
    records = records_of(values, headers=headers)
    records = replace(records, values=Spans.of(values))  # As every source gives them.
    return lambda: len(decoder.decode(records).events)


def as_json(documents: Any) -> list[bytes]:
    return [json.dumps(document, separators=(",", ":")).encode() for document in documents]


def msgspec_loop(values: list[bytes]) -> Callable[[], int]:
    decode = msgspec.json.Decoder(Score).decode

    def work() -> int:
        pending = {}
        for value in values:
            score = decode(value)
            pending[score.id] = (score.model, score.probability, score.time)
        return len(pending)

    return work


def json_jobs(events: list[dict[str, Any]]) -> Iterator[Job]:
    plain = as_json(events)
    yield "JSON, epoch times", decoding(plain)
    yield "the same, by a msgspec loop into a dict", msgspec_loop(plain)
    yield "JSON, ISO times", decoding(as_json(e | {"time": iso(e["time"] * 1000)} for e in events))
    faults = [
        b'{"id":"a","prob',
        b"\xff",
        b"",
        b'{"id":[],"probability":"x"}',
        b'{"probability":NaN}',
    ]
    faulty = [faults[row // 100 % 5] if row % 100 == 0 else plain[row] for row in range(len(plain))]
    yield "JSON, 1% faulty", decoding(faulty)
    unused = {f"feature_{number}": 0.12345 + number for number in range(50)}
    wide = as_json(event | unused for event in events)
    yield "JSON, 1 KB with 50 unused fields", decoding(wide)
    yield "the same, by a msgspec loop into a dict", msgspec_loop(wide)
    yield "JSON, a bare NaN in each", decoding(as_json(e | {"x": float("nan")} for e in events))
    nested = as_json({"data": e | {"country": e["id"][0], "user": e["id"][:4]}} for e in events)
    config = {"root": "data", "segments": ["country"], "fields": {"cluster": "user"}}
    yield "JSON, nested, with a segment and a cluster", decoding(nested, **config)
    fields = {"id": "request || id"}
    yield "JSON, with a JMESPath expression", decoding(plain, fields=fields)
    batches = as_json({"predictions": [[0.7, 0.3]] * 10} for _ in events[::10])
    header = {
        "ce_type": b"org.kubeflow.serving.inference.response",
        "ce_inferenceservicename": b"fraud",
        "ce_time": iso(STAMP).encode(),
    }
    headers = [header | {"ce_id": event["id"].encode()} for event in events[::10]]
    yield "KServe v1, 10 rows a record", decoding(batches, headers, preset="kserve-v1")


def registry_jobs(events: list[dict[str, Any]], registry: StandInRegistry) -> Iterator[Job]:
    address = {"url": registry.url}
    prefix = registry.add("{}", "JSON")
    yield "JSON Schema", decoding([prefix + body for body in as_json(events)], format="json-schema")

    prefix, schema, values = registry.add(json.dumps(AVRO)), fastavro.parse_schema(AVRO), []
    for event in events:
        fastavro.schemaless_writer(body := io.BytesIO(), schema, event)
        values.append(prefix + body.getvalue())
    yield "Avro", decoding(values, format="avro", registry=address)

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "score.proto").write_text(PROTO)
        file = compile_file(Path(folder, "score.proto"))
    message = GetMessageClass(file.message_types_by_name["Score"])
    prefix = registry.add(PROTO, "PROTOBUF") + b"\0"
    timed = (e | {"time": {"seconds": e["time"] // 1000, "nanos": 37_000_000}} for e in events)
    values = [prefix + message(**event).SerializeToString() for event in timed]
    yield "Protobuf", decoding(values, format="protobuf", registry=address)


def table_jobs() -> Iterator[Job]:
    def reading(frame: pl.DataFrame, **config: Any) -> Callable[[], int]:
        decoder = TableDecoder("predictions", Mapping.model_validate(config))
        return lambda: len(decoder.decode(frame, 0, 0).events)

    typed = pl.DataFrame(scores(ROWS)).with_columns(pl.from_epoch("time", "ms"))
    text = typed.cast(pl.String)
    yield "Parquet columns", reading(typed)
    yield "Parquet columns, no id", reading(typed, fields={"id": None})
    yield "CSV columns", reading(text)
    spelled = text.with_columns(
        pl.col("probability").str.replace(".", ",", literal=True),
        typed["time"].dt.strftime("%d.%m.%Y %H:%M:%S"),
    )
    yield "CSV columns, decimal commas and dotted dates", reading(spelled)


def nanoseconds_per_event(work: Callable[[], int]) -> float:
    best = float("inf")
    for _ in range(PASSES):
        started = time.process_time_ns()
        count = work()
        best = min(best, (time.process_time_ns() - started) / count)
    return best


def main(word: str = "") -> None:
    print("| format | CPU ns per event | events per CPU-second |\n|---|---:|---:|")
    events = scores(RECORDS)
    with StandInRegistry() as registry:
        for jobs in (json_jobs(events), registry_jobs(events, registry), table_jobs()):
            for name, work in jobs:
                if word in name:
                    cost = nanoseconds_per_event(work)
                    print(f"| {name} | {cost:,.0f} | {round(1e9 / cost, -3):,.0f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
