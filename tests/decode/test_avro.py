"""Avro, with the kernel that walks records held to fastavro."""

import io
import json
import random
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pytest

from monitor.decode.avro_parser import AvroParser
from monitor.decode.paths import Shape
from monitor.errors import InputError
from tests.support.decoding import damaged, decode, id_hash, outcome, outcomes

MOMENT, INSTANT = datetime(2026, 3, 10, tzinfo=UTC), 1_773_100_800_000_000


def record(name="Event", **fields):
    fields = [{"name": key, "type": kind} for key, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


def encode(schema, value):
    fastavro.schemaless_writer(body := io.BytesIO(), schema, value)
    return body.getvalue()


RICH = record(
    tags={"type": "map", "values": {"type": "array", "items": ["null", "string", "long"]}},
    id=["null", "string", "long"],
    digest={"type": "fixed", "name": "Digest", "size": 11},
    model={"type": "enum", "name": "Model", "symbols": ["a", "bb", "ccc"]},
    first=record("Out", p=["null", "float", "double"], ok="boolean"),
    out=["null", "Out"],
    time=["null", logical("long", "timestamp-millis"), logical("int", "date")],
    trail={"type": "array", "items": "Out"},
    again="Model",
)


def rich_value(rng):
    def out():
        return {"p": rng.choice([None, rng.random(), rng.random(), 7.0]), "ok": rng.random() < 0.5}

    return {
        "tags": {
            str(key): [None, "é", -key][: rng.randrange(4)] for key in range(rng.randrange(3))
        },
        "id": rng.choice([None, "x" * rng.randrange(200), rng.randrange(-(2**63), 2**63)]),
        "digest": rng.randbytes(11),
        "model": rng.choice(["a", "bb", "ccc"]),
        "first": out(),
        "out": rng.choice([None, out(), out(), out()]),
        "time": rng.choice([None, MOMENT, MOMENT.date(), rng.randrange(-(2**63), 2**63)]),
        "trail": [out() for _ in range(rng.randrange(3))],
        "again": rng.choice(["a", "ccc"]),
    }


def test_the_walker_agrees_with_fastavro(registry):
    rng, prefix = random.Random(1), registry.add(json.dumps(RICH))
    bodies = [encode(RICH, rich_value(rng)) for _ in range(1500)]
    shape = Shape([("id",), ("out", "p"), ("again",)])
    assert AvroParser(json.dumps(RICH), {}, shape).glance(bodies)[1] == []

    values = [prefix + body for body in bodies + [damaged(rng, body) for body in bodies * 2]]
    config = {
        "format": "avro",
        "registry": {"url": registry.url},
        "segments": ["first.ok", "again"],
    }
    quick = outcomes(decode("predictions", values, fields={"probability": "out.p"}, **config))
    slow = outcomes(decode("predictions", values, fields={"probability": "@.out.p"}, **config))
    assert quick[: len(bodies)] == slow[: len(bodies)]
    assert sum(isinstance(found, dict) for _, found in quick[: len(bodies)]) > 100
    # Only fastavro checks that strings are UTF-8.
    differences = [
        (ours, theirs) for ours, theirs in zip(quick, slow, strict=True) if ours != theirs
    ]
    assert {theirs[1] for _, theirs in differences} <= {"undecodable"}
    assert len(differences) < len(bodies) / 5


@pytest.mark.parametrize("expression", ["", "@."])
@pytest.mark.parametrize(
    ("name", "kind", "value"),
    [
        ("time", logical("long", "timestamp-micros"), MOMENT),
        ("time", logical("long", "timestamp-nanos"), INSTANT * 1000 + 999),
        ("time", logical("long", "local-timestamp-millis"), INSTANT // 1000 + 9 * 3_600_000),
        ("probability", "float", 0.25),
        ("probability", logical("bytes", "decimal", precision=5, scale=4), Decimal("0.25")),
        ("id", logical("string", "uuid"), uuid.UUID(int=5)),
        ("never", logical("long", "timestamp-millis"), 2**62),
        ("next", ["null", "Event"], None),
        ("on", logical("int", "date"), date(1920, 1, 1)),
    ],
)
def test_types(tmp_path, expression, name, kind, value):
    types = {"id": "string", "probability": "double", "time": "long"} | {name: kind}
    values = {"id": str(uuid.UUID(int=5)), "probability": 0.25, "time": INSTANT} | {name: value}
    (tmp_path / "event.avsc").write_text(json.dumps(record(**types)))
    found = outcome(
        "predictions",
        encode(record(**types), values),
        format="avro",
        schema_file=tmp_path / "event.avsc",
        fields={"id": f"{expression}id"},
        time_zone="Asia/Tokyo",
    )
    expected = {"id": id_hash(str(uuid.UUID(int=5))), "time": INSTANT, "value": 0.25}
    assert found == expected | {"model": "default"}


def test_references_and_interleaved_versions(registry):
    key = record("Key", id="long")
    registry.add(json.dumps(key), subject="a/key")
    references = [{"name": "Key", "subject": "a/key", "version": 1}]
    versions = []
    for extra in range(7):
        more = {f"x{number}": "null" for number in range(extra)}
        prefix = registry.add(
            json.dumps(record(**more, key="Key", label="int")), references=references
        )
        versions.append((prefix, record(key=key, label="int")))
    values = [
        prefix + encode(schema, {"key": {"id": row}, "label": row % 2})
        for row, (prefix, schema) in enumerate(versions * 10)
    ]
    decoded = decode(
        "labels", values, format="avro", registry={"url": registry.url}, fields={"id": "key.id"}
    )
    found = [(event["id"], event["value"]) for _, event in outcomes(decoded)]
    assert found == [(id_hash(str(row)), row % 2) for row in range(70)]


@pytest.mark.parametrize("text", ["{", "{}", '{"type": "nothing"}', '{"type": "record"}', "7"])
def test_a_faulty_schema_file_is_named(tmp_path, text):
    (tmp_path / "event.avsc").write_text(text)
    with pytest.raises(InputError, match=r"cannot use the schema .*event\.avsc"):
        decode("labels", [], format="avro", schema_file=tmp_path / "event.avsc")
