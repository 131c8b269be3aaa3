"""The public format cases, each read with the config that a user would write."""

import base64
import json
import random
import zlib
from collections import Counter
from contextlib import suppress
from datetime import datetime

import pytest
from ruamel.yaml import YAML

from monitor.config.mapping import Mapping
from monitor.decode.decoder import Decoder
from monitor.times import from_datetime
from tests.support.decoding import damaged, id_hash, outcomes, records_of
from tests.support.shared import shared_file

CONFIGS = YAML(typ="safe").load("""
flat-json:
  fields: {id: request_id, probability: score, time: scored_at, cluster: customer_id}
  segments: [country]
nested-two-class-array:
  fields:
    id: meta.request.id
    model: [meta.model.name, meta.model.version]
    probability: pick(output.proba, output.classes, 'fraud')
    time: meta.ts
  segments: {channel: features."txn.channel"}
kserve-v1-batch: {preset: kserve-v1}
kserve-v2-tensors: {preset: kserve-v2}
seldon-v2-protobuf: {preset: seldon-v2}
sagemaker-capture-csv: {preset: sagemaker-capture, fixed_model: renewal-xgb}
sagemaker-capture-base64: {preset: sagemaker-capture, fixed_model: renewal-linear}
sagemaker-ground-truth: {preset: sagemaker-ground-truth}
debezium-postgres:
  preset: debezium
  fields: {id: loan_id, label: defaulted, time: decided_at}
connect-json-decimal:
  preset: connect
  fields: {id: application_id, probability: pd, time: scored_at}
confluent-avro: {format: avro, fields: {probability: p, time: at}, segments: [region]}
confluent-protobuf: {format: protobuf, fields: {probability: p, time: at}}
confluent-json-schema: {format: json-schema, fields: {time: ts}, time_unit: ms}
confluent-header-avro: {format: avro, fields: {probability: p, time: at}}
confluent-header-protobuf: {format: protobuf, fields: {label: clicked, time: at}}
spark-to-json: {preset: spark, fields: {time: ts}, time_zone: Europe/Berlin}
flink-sql-json:
  preset: flink
  fields: {id: order_id, label: returned, time: closed_at}
  time_zone: America/New_York
pandas-export: {preset: pandas, fields: {id: loan_id, label: bad, time: observed}}
champion-challenger:
  each: scores
  fields: {id: txn_id, model: row(), probability: item(), time: at, cluster: card}
  segments: [tier]
percent-strings:
  fields: {id: key(), probability: Win Chance, time: Scored At}
  fixed_model: lead-score
  probability_scale: 100
label-words:
  fields: {id: txn_id, label: verdict, time: decided_at}
  label_values: {positive: [fraud, chargeback, true], negative: [legit, false], pending: pending}
composite-ids:
  fields:
    id: [from_json(key()).SHOP, from_json(key()).ORDER_NO]
    label: LATE
    time: DELIVERED_AT
""")


@pytest.fixture(scope="module")
def cases():
    text = shared_file("formats/cases.json").read_text(encoding="utf-8")
    return {case["name"]: case for case in json.loads(text)}


def decoder_for(case, registry):
    config = dict(CONFIGS[case["name"]])
    for entry in case.get("schema", {}).get("registry", ()):
        known = {key: entry[key] for key in ("id", "guid") if key in entry}
        registry.add(entry["text"], case["schema"]["type"], **known)
        config["registry"] = {"url": registry.url}
    return Decoder(case["role"], Mapping.model_validate(config))


def records_in(records):
    return records_of(
        [
            base64.b64decode(r["value_base64"]) if "value_base64" in r else r["value"]
            for r in records
        ],
        keys=[r["key"] and r["key"].encode() for r in records],
        headers=[
            {name: text.encode() for name, text in r["headers"].items()}
            | {name: base64.b64decode(text) for name, text in r.get("headers_base64", {}).items()}
            for r in records
        ],
        stamps=[r["timestamp_ms"] * 1000 for r in records],
    )


def expected_outcome(entry):
    if "rejected" in entry:
        return entry["rejected"]
    event = {key: entry[key] for key in ("model", "segments") if key in entry}
    if "cluster" in entry:
        event["group"] = zlib.crc32(entry["cluster"].encode()) % 64
    return event | {
        "id": id_hash(entry["id"]),
        "time": from_datetime(datetime.fromisoformat(entry["time"])),
        "value": pytest.approx(entry.get("probability", entry.get("label")), abs=1e-12, rel=0),
    }


def check(decoded, entries):
    assert decoded.skipped == Counter(entry["skipped"] for entry in entries if "skipped" in entry)
    expected = [entry for entry in entries if "skipped" not in entry]
    expected.sort(key=lambda entry: (entry["record"], "rejected" not in entry))
    assert outcomes(decoded) == [(entry["record"], expected_outcome(entry)) for entry in expected]


def test_every_case_has_a_config(cases):
    assert cases.keys() == CONFIGS.keys()


@pytest.mark.parametrize("name", CONFIGS)
def test_case_gives_its_events_in_one_batch_and_record_by_record(cases, registry, name):
    case = cases[name]
    decoder = decoder_for(case, registry)
    check(decoder.decode(records_in(case["records"])), case["expect"])
    for index, record in enumerate(case["records"]):
        entries = [entry | {"record": 0} for entry in case["expect"] if entry["record"] == index]
        check(decoder.decode(records_in([record])), entries)


def mutated(rng, node):
    """A JSON document with some nodes swapped for ones of another type."""
    if rng.random() < 0.08:
        return rng.choice([None, -1, 0, 10**12, 0.5, True, "", "x", "\ud800", [], [[]], [None], {}])
    if isinstance(node, dict):
        return {key: mutated(rng, value) for key, value in node.items() if rng.random() < 0.97}
    return [mutated(rng, value) for value in node] if isinstance(node, list) else node


@pytest.mark.parametrize("name", CONFIGS)
def test_damaged_records_each_get_an_outcome_and_spare_the_sound_ones(cases, registry, name):
    rng, case = random.Random(name), cases[name]
    sound = records_in(case["records"])
    values, keys, headers = list(sound.values), sound.keys(), sound.headers()
    for _ in range(400):
        at = rng.randrange(len(sound))
        value = damaged(rng, values[at] or b"")
        with suppress(ValueError):
            value = rng.choice([value, json.dumps(mutated(rng, json.loads(values[at] or "")))])
        values.append(value)
        keys.append(rng.choice([keys[at], None, damaged(rng, keys[at] or b"")]))
        headers.append(
            {k: v if rng.random() < 0.9 else damaged(rng, v) for k, v in headers[at].items()}
        )
    decoder = decoder_for(case, registry)
    decoded = decoder.decode(records_of(values, keys, headers, sound.stamps.tolist() + [1] * 400))
    found = outcomes(decoded)
    assert [row for row in found if row[0] < len(sound)] == outcomes(decoder.decode(sound))
    assert len({offset for offset, _ in found}) + decoded.skipped.total() == len(values)
