"""The two topics that every contestant reads, and the encoding of events into them."""

import io
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import fastavro
import numpy as np
import polars as pl
from google.protobuf.message_factory import GetMessageClass

from benchmarks.throughput.scenarios import Round
from monitor.decode.protobuf_schemas import compile_file
from monitor.events import STREAMS, Stream
from tests.support.registry import StandInRegistry
from tests.support.servers.kafka import KafkaCluster

PARTITIONS = 4
_SLICE, _MOST_BATCHES = 200_000, 5_000
"""For one flush. Each batch is a request, and too many would outlast the producer's patience."""
_FAULTS = (b'{"id":"a","prob', b"\xff", b"", b'{"id":[],"probability":"x"}', b'{"label":NaN}')
_TYPES = {pl.String: ("string", "string"), pl.Float64: ("double", "double")}
"""Avro's and Protobuf's names."""
_INTEGER = ("long", "int64")

Encode = Callable[[pl.DataFrame], list[bytes]]


def json_messages(frame: pl.DataFrame) -> list[bytes]:
    frame.write_ndjson(lines := io.BytesIO())
    return lines.getvalue().splitlines()


def _avro(columns: pl.Schema, registry: StandInRegistry) -> Encode:
    fields = [{"name": name, "type": _TYPES.get(of, _INTEGER)[0]} for name, of in columns.items()]
    schema = {"type": "record", "name": "Event", "fields": fields}
    prefix, parsed = registry.add(json.dumps(schema)), fastavro.parse_schema(schema)

    def encode(event: dict) -> bytes:
        fastavro.schemaless_writer(body := io.BytesIO(), parsed, event)
        return prefix + body.getvalue()

    return lambda frame: list(map(encode, frame.iter_rows(named=True)))


def _protobuf(columns: pl.Schema, registry: StandInRegistry) -> Encode:
    fields = (
        f"{_TYPES.get(of, _INTEGER)[1]} {name} = {number};"
        for number, (name, of) in enumerate(columns.items(), 1)
    )
    schema = f'syntax = "proto3"; message Event {{ {" ".join(fields)} }}'
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "event.proto").write_text(schema)
        file = compile_file(Path(folder, "event.proto"))
    message = GetMessageClass(file.message_types_by_name["Event"])
    prefix = registry.add(schema, "PROTOBUF") + b"\0"
    return lambda frame: [
        prefix + message(**event).SerializeToString() for event in frame.iter_rows(named=True)
    ]


def _widened(frame: pl.DataFrame, fields: int) -> pl.DataFrame:
    values = np.random.default_rng(len(frame)).random((fields, len(frame))).round(4)
    return frame.with_columns(**{f"feature_{at}": column for at, column in enumerate(values)})


class Topics:
    """Records are keyed by id, which spares the stream processors a repartition."""

    def __init__(self, kafka: KafkaCluster, format_: str = "json") -> None:
        self.servers = kafka.bootstrap_servers
        self.names = {stream: kafka.topic(stream, PARTITIONS) for stream in STREAMS}
        self.records = 0
        self._kafka, self._registry, self._format = kafka, StandInRegistry(), format_

    def source(self, stream: Stream) -> dict:
        """As calmon's config gives it."""
        source = {"topic": self.names[stream], "format": self._format}
        return source | (
            {} if self._format == "json" else {"registry": {"url": self._registry.url}}
        )

    def send(self, stream: Stream, events: pl.DataFrame, style: Round) -> None:
        options = {
            "compression.type": style.codec,
            "batch.num.messages": style.batch,
            "enable.idempotence": False,
            "acks": 1,
        }
        encode = self._encoder(events.schema)
        for frame in events.iter_slices(min(_SLICE, _MOST_BATCHES * style.batch)):
            values, keys = encode(_widened(frame, style.unused_fields)), frame["id"].to_list()
            if count := int(len(frame) * style.faulty_share):
                places = np.linspace(0, len(frame), count, endpoint=False, dtype=int)
                faults = np.resize(np.array(_FAULTS, object), count)
                values = np.insert(np.array(values, object), places, faults)
                keys = np.insert(np.array(keys, object), places, None)
            self._kafka.produce(self.names[stream], values, keys=keys, options=options)
            self.records += len(values)

    def close(self) -> None:
        self._registry.__exit__()
        for name in self.names.values():
            self._kafka.delete_topic(name)

    def _encoder(self, columns: pl.Schema) -> Encode:
        if self._format == "json":
            return json_messages
        return {"avro": _avro, "protobuf": _protobuf}[self._format](columns, self._registry)
