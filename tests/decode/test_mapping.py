"""The mapping language: its errors, and expressions held to the JMESPath library."""

import random
import sys

import jmespath
import pytest
from pydantic import ValidationError

from monitor.config.mapping import Mapping
from monitor.config.presets import PRESETS
from monitor.decode.decoder import Decoder
from monitor.decode.expressions import compile_location
from monitor.decode.functions import RecordFunctions
from monitor.errors import InputError
from tests.support.decoding import decode, id_hash, outcome, outcomes, records_of

URL = {"url": "http://127.0.0.1:1"}


@pytest.mark.parametrize(
    ("config", "problem"),
    [
        ({"preset": "kserve"}, "expected one of kserve-v1, "),
        ({"format": "xml"}, "'json', 'json-schema', 'avro' or 'protobuf'"),
        ({"format": "avro"}, "needs `registry` or `schema_file`"),
        ({"registry": URL}, "needs `format: avro`"),
        ({"format": "avro", "registry": URL, "schema_file": "a"}, "either"),
        ({"preset": "seldon-v2", "format": "avro"}, "`message` needs"),
        ({"label_values": {"positive": 0}}, "go together"),
        ({"label_values": {"pending": "No"}}, "'no' is listed with two meanings"),
        ({"time_zone": "../CET"}, "IANA time zone"),
        ({"time_format": "%Y-%q"}, "strptime"),
        ({"time_format": "dd/MM/yyyy"}, "strptime"),
        ({"time_format": "%Y%m%d", "time_unit": "s"}, "either"),
        ({"segments": ["a=b"]}, "may not hold `=`"),
        ({"keep": {"op": []}}, "at least 1"),
    ],
)
def test_faulty_mapping(config, problem):
    with pytest.raises(ValidationError, match=problem):
        Mapping.model_validate(config)


@pytest.mark.parametrize(
    ("location", "problem"),
    [("a ||", "is no path or JMESPath"), ("P(win)", "unknown function P"), ("header()", "takes 1")],
)
def test_faulty_expression(location, problem):
    with pytest.raises(InputError, match=problem):
        Decoder("labels", Mapping(fields={"id": location}))


@pytest.mark.parametrize(("name", "library"), [("avro", "fastavro"), ("protobuf", "grpc_tools")])
def test_a_missing_extra_is_named(monkeypatch, name, library):
    monkeypatch.setitem(sys.modules, library, None)
    for module in (f"{name}_parser", "protobuf_schemas"):
        monkeypatch.delitem(sys.modules, f"monitor.decode.{module}", raising=False)
    with pytest.raises(InputError, match=rf"pip install 'calmon\[{name}\]'"):
        Decoder("labels", Mapping(format=name, registry=URL))


def test_the_description_lists_every_preset():
    assert all(name in Mapping.model_fields["preset"].description for name in PRESETS)


def test_own_keys_win_over_a_preset_one_by_one():
    mapping = Mapping(preset="kserve-v1", fields={"probability": "item()"}, fixed_model="m")
    assert mapping.locations("predictions") == {
        "id": ("header('ce_id')", "row()"),
        "probability": ("item()",),
        "time": ("header('ce_time')",),
    }


def random_document(rng, depth=3):
    if not depth or rng.random() < 0.25:
        return rng.choice([None, False, True, 0, 0.0, 1, "", "x", [], {}])
    if rng.random() < 0.3:
        return [random_document(rng, depth - 1) for _ in range(rng.randrange(3))]
    return {key: random_document(rng, depth - 1) for key in rng.sample("ab", rng.randint(1, 2))}


@pytest.mark.parametrize(
    "expression",
    ["a.b[1]", '"a"[0].b', "[0].a", "a || b", "a.a || b[0] || 'c'", "a | b || @", "a[-1]", "a[*].b",
     "a[?b == `1`] | [0].a", "a && b", "not_null(a.b, b).a", "a.[a, b][1]", "a[:1]", "a.*"],
)  # fmt: skip
def test_expressions_agree_with_the_library(expression):
    rng, (find, _) = random.Random(1), compile_location(expression, RecordFunctions())
    documents = [random_document(rng) for _ in range(500)]
    expected = [jmespath.search(expression, document) for document in documents]
    assert repr(list(map(find, documents))) == repr(expected)


def test_a_built_in_function_of_an_absent_field_is_absent():
    fields = {"id": "join('-', [a, b])"}
    assert outcome("labels", {"a": "x", "b": "y", "label": 1}, fields=fields)["id"] == id_hash(
        "x-y"
    )
    assert outcome("labels", {"a": "x", "label": 1}, fields=fields) == "missing_id"


def test_a_list_of_events_in_one_record():
    fields = {"id": "item().id", "label": "item().label"}
    decoded = decode("labels", ['[{"id": 1, "label": 1}, {"id": 2}]'], each="@", fields=fields)
    assert outcomes(decoded)[0] == (0, "missing_label")
    assert decoded.events.values.tolist() == [1]


def test_debezium_with_its_schema_envelope():
    columns = [{"field": "at", "name": "io.debezium.time.MicroTimestamp"}]
    message = {
        "schema": {"fields": [{"field": "after", "fields": columns}]},
        "payload": {"op": "u", "after": {"id": 1, "label": True, "at": 86_400 * 10**6}},
    }
    found = outcome(
        "labels", message, preset="debezium", fields={"time": "at"}, time_zone="Etc/GMT-1"
    )
    assert found == {"id": id_hash("1"), "time": 82_800 * 10**6, "value": 1}


def test_documents_start_at_the_root():
    records = records_of([{"data": {"id": 1}}, None, "{"])
    assert Decoder("labels", Mapping(root="data")).documents(records) == [{"id": 1}, None, None]
