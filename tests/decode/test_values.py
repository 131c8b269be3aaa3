"""The rules for ids, probabilities, labels and names."""

import random
import uuid
import zlib

import numpy as np
import pytest

from monitor.decode import hashing
from monitor.decode.ids import hash_ids
from tests.support.decoding import STAMP, decode, id_hash, outcome, outcomes

NAN = float("nan")


def prediction(mapping=None, **fields):
    return outcome("predictions", {"id": "a", "probability": 0.5} | fields, **mapping or {})


def label(value, **mapping):
    found = outcome("labels", {"id": "a", "label": value}, **mapping)
    return found["value"] if isinstance(found, dict) else found


@pytest.mark.parametrize(
    ("given", "text"),
    [
        *((value, "1042") for value in (1042, 1042.0, "1042", "1042.0", "1042.000", " 1042\r")),
        *((value, "-7") for value in (-7, -7.0, "-7.0")),
        *((value, "0") for value in (0, -0.0, "0.0")),
        *((number, str(number)) for number in (-(2**63), 2**63 - 1, 2**64 - 1, 2**64, 10**40)),
        *(
            (text, text)
            for text in ("007", "1.10", "v1.0", "1.0.0", ".0", "1,000", "1e5", "é☃", "NA")
        ),
        ("x" * 1024, "x" * 1024),
    ],
)
def test_spellings_of_an_id(given, text):
    assert prediction(id=given)["id"] == id_hash(text)


@pytest.mark.parametrize("given", [None, "", "  ", NAN, "nan", "None", "null", "<NA>"])
def test_missing_id(given):
    assert prediction(id=given) == "missing_id"


@pytest.mark.parametrize(
    "given",
    [1.5, 2.0**53, "9007199254740992.0", "1.23457E+15", True, [1], {}, "x" * 1025, "\ud800", 1e999],
)
def test_bad_id(given):
    assert prediction(id=given) == "bad_id"


@pytest.mark.parametrize("from_kernel", [True, False])
def test_hashes_are_xxh3_128_at_every_length(monkeypatch, from_kernel):
    if not from_kernel:
        monkeypatch.setattr(hashing, "_ADDRESS", None)
    ids = [(uuid.UUID(int=size).hex[::-1] * 40)[:size] + "x" for size in range(1024)]
    assert [high << 64 | low for high, low in hash_ids(ids).tolist()] == list(map(id_hash, ids))


def test_joined_ids_differ_whenever_their_parts_do():
    rng = random.Random(1)
    parts = sorted(
        {tuple("".join(rng.choices("a:\\", k=rng.randint(1, 3))) for _ in "ab") for _ in range(999)}
    )
    values = [{"a": a, "b": b, "label": 1} for a, b in parts]
    ids = decode("labels", values, fields={"id": ["a", "b"]}).events.ids
    assert len(np.unique(ids, axis=0)) == len(parts)


@pytest.mark.parametrize(
    ("given", "expected"),
    [(0, 0), (1, 1), ("0.25", 0.25), (" 2.5e-1\n", 0.25), ("12.3%", 0.123), (".5", 0.5)],
)
def test_probability(given, expected):
    assert prediction(probability=given)["value"] == expected


@pytest.mark.parametrize(
    "given",
    [-1e-9, 1.0000001, 2, NAN, 1e999, True, "0,5", "0_1", "\u0660.\u0665", "101%", [0.5], 10**30],
)
def test_bad_probability(given):
    assert prediction(probability=given) == "bad_probability"


def test_negative_zero_has_the_bits_of_zero():
    assert not np.signbit(prediction(probability=-0.0)["value"])


def test_a_scale_applies_to_numbers_and_percentages_alike():
    assert prediction({"probability_scale": 1000}, probability=250)["value"] == 0.25
    assert prediction({"probability_scale": 1000}, probability="25%")["value"] == 0.25
    assert prediction({"probability_scale": 100}, probability="25%")["value"] == 0.25


def test_default_labels():
    assert {label(value) for value in (1, 1.0, True, "1", "1.0", "TRUE", " Yes ", "t")} == {1}
    assert {label(value) for value in (0, 0.0, False, "0", "False", "no", "N")} == {0}
    assert {label(value) for value in (2, -1, 0.5, "maybe", [1], {})} == {"bad_label"}
    assert [label(None), label(""), label(NAN)] == ["missing_label", "missing_label", "not_yet"]


def test_listed_labels_replace_the_defaults():
    words = {"positive": [2, "none"], "negative": [1]}
    found = [label(value, label_values=words, from_file=True) for value in (2, "None", 1, 0, "yes")]
    assert found == [1, 1, 0, "bad_label", "bad_label"]


def test_a_default_model_or_time_may_be_absent_but_a_named_one_may_not():
    assert prediction() == {"id": id_hash("a"), "time": STAMP, "value": 0.5, "model": "default"}
    assert prediction({"fields": {"model": "model"}}) == "missing_model"
    assert prediction({"fields": {"time": "time"}}) == "missing_time"
    assert prediction({"fields": {"time": None}}, time="junk")["time"] == STAMP


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ('say "hi" \\ <b>', 'say "hi" \\ <b>'),
        (3.0, "3"),
        ("1.10", "1.10"),
        (" Zu\u0308rich\xa0 v2\n", "Zürich v2"),
        ("👩\u200d🔬", "👩\u200d🔬"),
        ("m" * 200, "m" * 200),
    ],
)
def test_model_name(given, name):
    assert prediction(model=given)["model"] == name


@pytest.mark.parametrize("given", ["a\nb", "a\0", "\ud800", "m" * 201, ["m"]])
def test_a_bad_name_rejects_a_model_but_only_drops_a_segment(given):
    assert prediction(model=given) == "bad_model"
    assert prediction({"segments": ["country"]}, country=given) == prediction()


def test_only_valid_events_bring_names():
    values = [
        {"id": 1, "model": name, "probability": p} for name, p in (("a", 7), ("b", 1), (" b", 0))
    ]
    models = decode("predictions", values).events.models
    assert (models.codes.tolist(), models.values) == ([0, 0], ["b"])


def test_every_record_may_have_its_own_model():
    values = [{"id": row, "model": f"m{row}", "probability": 0} for row in range(20_000)]
    codes, names = decode("predictions", values).events.models
    assert [names[code] for code in codes] == [value["model"] for value in values]


def test_a_cluster_key_falls_back_to_the_id_only_if_every_part_is_absent():
    values = [
        {"id": "a", "probability": 0, "state": "ME", "district": 2.0},
        {"id": "b", "probability": 0, "state": "AK"},
        {"id": "c", "probability": 0},
    ]
    decoded = decode("predictions", values, fields={"cluster": ["state", "district"]})
    groups = [event["group"] for _, event in outcomes(decoded)]
    assert groups == [zlib.crc32(key) % 64 for key in (b"ME:2", b"AK:", b"c")]
