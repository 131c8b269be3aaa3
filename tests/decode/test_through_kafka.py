"""Each encoding, written by Confluent's own serializers to a real broker."""

import json

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.message_factory import GetMessageClass

from monitor.decode.protobuf_schemas import compile_file
from tests.support.decoding import id_hash, outcomes
from tests.support.kafka_reading import Reading

SECONDS = 1_773_100_800
AVRO = {
    "type": "record",
    "name": "Label",
    "fields": [
        {"name": "id", "type": "string"},
        {"name": "label", "type": "boolean"},
        {"name": "time", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    ],
}
PROTO = """
syntax = "proto3";
import "google/protobuf/timestamp.proto";
import "note.proto";
message Zebra {}
message Outer {
  map<string, string> tags = 1;
  message Label { string id = 1; bool label = 2; google.protobuf.Timestamp time = 3; Note n = 4; }
}
message Aardvark {}
"""


def serializer_for(encoding, client, options, folder):
    if encoding == "avro":
        return AvroSerializer(client, json.dumps(AVRO), conf=options)
    if encoding == "json-schema":
        return JSONSerializer(
            json.dumps({"title": "Label", "type": "object"}), client, conf=options
        )
    (folder / "note.proto").write_text('syntax = "proto3"; message Note { string text = 1; }')
    (folder / "label.proto").write_text(PROTO)
    outer = compile_file(folder / "label.proto").message_types_by_name["Outer"]
    label_type = GetMessageClass(outer.nested_types_by_name["Label"])
    serialize = ProtobufSerializer(label_type, client, conf=options)
    return lambda label, context: serialize(
        label_type(**label | {"time": {"seconds": label["time"] // 1000}}), context
    )


@pytest.mark.parametrize("encoding", ["avro", "protobuf", "json-schema"])
def test_prefixed_and_header_framed_records(kafka, registry, tmp_path, encoding):
    topic, producer = kafka.topic("encoded"), kafka.producer()
    client = SchemaRegistryClient({"url": registry.url})
    strategy = {"subject.name.strategy.type": "TOPIC"}
    serializers = [
        serializer_for(encoding, client, strategy | options, tmp_path)
        for options in ({}, {"schema.id.serializer": header_schema_id_serializer})
    ]
    for row in range(100):
        label = {"id": f"é{row}", "label": row % 3 == 0, "time": (SECONDS + row) * 1000}
        context = SerializationContext(topic, MessageField.VALUE, headers=[])
        value = serializers[row % 2](label, context)
        assert len(context.headers) == row % 2
        producer.produce(topic, value, headers=context.headers)
    assert producer.flush(60) == 0

    source = {"topic": topic, "format": encoding, "registry": {"url": registry.url}}
    with Reading(kafka.bootstrap_servers, {"task": source}) as reading:
        reading.catch_up()
    assert [row for each in reading.deliveries for row in outcomes(each.decoded)] == [
        (row, {"id": id_hash(f"é{row}"), "time": (SECONDS + row) * 10**6, "value": row % 3 == 0})
        for row in range(100)
    ]
