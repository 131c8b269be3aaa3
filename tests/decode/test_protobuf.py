"""Protobuf, with the kernel that walks messages held to the library."""

import base64
import random

import pytest
from confluent_kafka.schema_registry.confluent import meta_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message_factory import GetMessageClass

from monitor.decode.paths import Shape
from monitor.decode.protobuf_parser import ProtobufParser
from monitor.decode.protobuf_schemas import compile_file
from monitor.errors import InputError
from tests.support.decoding import STAMP, damaged, decode, id_hash, outcome, outcomes

RICH = """
syntax = "proto3";
package shop;
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
message Event {
  enum Model { OLD = 0; NEW = 5; }
  message Out { float p = 1; optional sint64 rank = 2; bool ok = 3; }
  oneof key { string name = 1; uint64 number = 2; }
  Model model = 3;
  Out out = 4;
  google.protobuf.Timestamp time = 5;
  google.protobuf.Int32Value tier = 6;
  repeated double proba = 7;
  map<string, double> scores = 8;
  fixed32 unused = 900;
}
"""


@pytest.fixture(scope="module")
def event_type(tmp_path_factory):
    path = tmp_path_factory.mktemp("schemas") / "event.proto"
    path.write_text(RICH)
    return GetMessageClass(compile_file(path).message_types_by_name["Event"])


@pytest.fixture
def read(registry, event_type):
    serialized = base64.b64encode(event_type.DESCRIPTOR.file.serialized_pb).decode()
    prefix = registry.add(serialized, "PROTOBUF") + b"\0"
    config = {"format": "protobuf", "registry": {"url": registry.url}}
    return lambda bodies, **mapping: outcomes(
        decode("predictions", [prefix + body for body in bodies], **config, **mapping)
    )


def rich_value(rng):
    out = {
        "p": rng.choice([0, rng.random()]),
        "rank": rng.choice([None, 0, -3]),
        "ok": rng.random() < 0.5,
    }
    time = {
        "seconds": rng.choice([0, -9, 1773100800, 2**62]),
        "nanos": rng.choice([0, 999_999_999]),
    }
    return {
        "number": rng.choice([None, 0, rng.getrandbits(64)]),
        "model": rng.choice([0, 5, 6]),
        "out": rng.choice([None, {}, out, out]),
        "time": rng.choice([None, time]),
        "tier": rng.choice([None, {}, {"value": -2}]),
        "proba": [0.5] * rng.randrange(30),
        "scores": {"a": 0.5},
        "unused": rng.getrandbits(32),
    }


def test_the_walker_agrees_with_the_library(event_type, read):
    rng = random.Random(1)
    bodies = [event_type(**rich_value(rng)).SerializeToString() for _ in range(1500)]
    shape = Shape([("number",), ("out", "p"), ("time",), ("tier",), ("model",)])
    assert ProtobufParser(event_type.DESCRIPTOR, shape).glance(bodies)[1] == []

    values = bodies + [damaged(rng, body) for body in bodies * 2]
    segments, fields = ["out.rank", "out.ok", "tier", "absent.field"], {"probability": "out.p"}
    quick = read(values, fields=fields | {"id": "number"}, segments=segments)
    slow = read(values, fields=fields | {"id": "@.number"}, segments=segments)
    assert quick[: len(bodies)] == slow[: len(bodies)]
    assert sum(isinstance(found, dict) for _, found in quick[: len(bodies)]) > 300
    # Only the library looks inside the fields that are not mapped.
    differences = [
        (ours, theirs) for ours, theirs in zip(quick, slow, strict=True) if ours != theirs
    ]
    assert [
        (values[ours[0]], ours, theirs)
        for ours, theirs in differences
        if theirs[1] != "undecodable"
    ] == []


def test_lists_maps_and_enums(event_type, read):
    body = event_type(
        name="a", model=5, proba=[0.75, 0.25], scores={"y": 0.5, "x": 0}
    ).SerializeToString()
    event = {"id": id_hash("a"), "time": STAMP}
    listed = read([body], fields={"id": "name", "probability": "proba[1]"})
    assert listed == [(0, event | {"value": 0.25, "model": "NEW"})]
    mapped = read(
        [body], each="scores", fields={"id": "name", "probability": "item()", "model": "row()"}
    )
    assert mapped == [
        (0, event | {"value": 0, "model": "x"}),
        (0, event | {"value": 0.5, "model": "y"}),
    ]


def test_text_schemas_with_references(registry):
    registry.add('syntax = "proto3"; message Key { int64 id = 1; }', "PROTOBUF", "key")
    text = 'syntax = "proto3"; import "a/key.proto"; message Label { Key key = 1; bool label = 2; }'
    values = [
        registry.add(text, "PROTOBUF", references=[{"name": name, "subject": "key", "version": 1}])
        + b"\0\x0a\x02\x08\x07\x10\x01"
        for name in ("a/key.proto", "../key.proto")
    ]
    config = {"format": "protobuf", "registry": {"url": registry.url}, "fields": {"id": "key.id"}}
    assert outcomes(decode("labels", values, **config)) == [
        (0, {"id": id_hash("7"), "time": STAMP, "value": 1}),
        (1, "bad_schema"),
    ]


def test_a_type_built_into_the_registry_does_not_cost_the_other_fields(registry):
    fields = [
        {"name": "id", "number": 1, "type": "TYPE_STRING"},
        {"name": "label", "number": 2, "type": "TYPE_BOOL"},
        {
            "name": "sum",
            "number": 3,
            "type": "TYPE_MESSAGE",
            "type_name": ".confluent.type.Decimal",
        },
    ]
    file = FileDescriptorProto(
        syntax="proto3",
        dependency=[meta_pb2.DESCRIPTOR.name, "confluent/type/decimal.proto"],
        message_type=[{"name": "Label", "field": fields}],
    )
    prefix = registry.add(base64.b64encode(file.SerializeToString()).decode(), "PROTOBUF")
    value = prefix + b"\0\x0a\x01a\x1a\x02\x18\x02"
    found = outcome("labels", value, format="protobuf", registry={"url": registry.url})
    assert found == {"id": id_hash("a"), "time": STAMP, "value": 0}


@pytest.mark.parametrize(
    ("text", "problem"),
    [(RICH, r"no message shop.Other, only \[shop.Event\]"), ("message {", "event.proto:1:")],
)
def test_a_faulty_schema_file_is_explained(tmp_path, text, problem):
    (path := tmp_path / "event.proto").write_text(text)
    with pytest.raises(InputError, match=problem):
        decode("labels", [], format="protobuf", schema_file=path, message="shop.Other")
