"""A faulty record gets one outcome, and never alters its neighbours."""

import json
import random
from dataclasses import replace

import pytest

from monitor.config.mapping import Mapping
from monitor.decode.decoder import Decoder
from monitor.decode.reasons import MAX_EVENTS_PER_RECORD, MAX_RECORD_BYTES
from tests.support.decoding import damaged, decode, id_hash, outcome, outcomes, records_of

GOOD = {"id": "a", "model": "m", "probability": 0.25, "time": "2026-03-10T08:00:00Z"}
TEXT = json.dumps(GOOD)
ODD_VALUES = [
    None, True, 0, -1, 200, -200, 70_000, -70_000, 2**40, -(2**40), 2**63, 10**25, 0.5, 1e300,
    float("nan"), float("inf"), "", "NaN", "a NaN b", "0.5", "é" * 20, "x" * 300, "y" * 70_000,
    "\udc00", "2026-03-10", 1773129600, [], [0.1, 0.9], list(range(20)), {}, {"p": [0, 1]},
    {str(key): [key, {"a": None}] for key in range(20)},
]  # fmt: skip


def with_extra(raw):
    return f'{TEXT[:-1]}, "extra": {raw}}}'


@pytest.mark.parametrize(
    "value",
    [
        json.dumps(GOOD, indent=2).replace("\n", "\r\n") + "\n",
        "\ufeff" + TEXT,
        with_extra("NaN"),
        with_extra('[-Infinity, NaN, "is NaN"]'),
        with_extra("1e999"),
        with_extra('"\\ud800"'),
        with_extra("[" * 200 + "]" * 200),
        TEXT.replace('"id"', '"\\u0069d"'),
    ],
    ids=range(8),
)
def test_sound_however_it_is_written(value):
    assert outcome("predictions", value) == outcome("predictions", GOOD)


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        *((value, "undecodable") for value in ("", " ", TEXT[:-1], TEXT * 2, "null", "[]", "7")),
        (TEXT.encode("utf-16"), "undecodable"),
        (with_extra("[" * 100_000 + "]" * 100_000), "too_deep"),
        ('{"id":' * 100_000, "too_deep"),
        (with_extra(f'"{"x" * MAX_RECORD_BYTES}"'), "too_large"),
    ],
    ids=range(11),
)
def test_faulty_record_between_sound_ones(value, reason):
    good = outcome("predictions", GOOD)
    assert outcomes(decode("predictions", [GOOD, value, GOOD])) == [
        (0, good),
        (1, reason),
        (2, good),
    ]


def test_halves_of_a_record_do_not_make_one():
    decoded = decode("predictions", [TEXT[:11], TEXT[11:], TEXT * 2])
    assert decoded.rejected["undecodable"].tolist() == [0, 1, 2]


def test_nan_in_text_is_left_as_it_is():
    assert (
        outcome("predictions", GOOD | {"model": "a NaN b", "x": float("nan")})["model"] == "a NaN b"
    )


def test_events_per_record_are_limited():
    mapping = {"each": "scores", "fields": {"id": "row()", "probability": "item()"}}
    values = [
        {"scores": [0] * count} for count in (MAX_EVENTS_PER_RECORD, MAX_EVENTS_PER_RECORD + 1)
    ]
    decoded = decode("predictions", values, **mapping)
    assert len(decoded.events) == MAX_EVENTS_PER_RECORD
    assert decoded.rejected["too_many_events"].tolist() == [1]


def test_a_record_with_no_timestamp_needs_a_time():
    records = records_of([{"id": 1, "label": 1}], stamps=[-1000])
    assert outcomes(Decoder("labels", Mapping()).decode(records)) == [(0, "missing_time")]


def random_record(rng):
    def value(usual):
        return rng.choice(ODD_VALUES) if rng.random() < 0.15 else usual

    document = {key: value(usual) for key, usual in GOOD.items() if rng.random() < 0.95}
    document |= {"out": value({"p": value([value(0.75), value(0.25)])}), "env": value("prod")}
    body = json.dumps(document).encode()
    return rng.choices([body, damaged(rng, body).decode("ascii", "ignore"), None], [8, 2, 0.2])[0]


@pytest.mark.parametrize("seed", range(3))
def test_the_quick_path_agrees_with_expressions_and_with_each_record_alone(seed):
    rng = random.Random(seed)
    values = [random_record(rng) for _ in range(1500)]
    rest = {"keep": {"env": ["prod", 0]}, "segments": ["probability", '"probability"']}
    fields = {"probability": "out.p[1]", "cluster": "model"}
    quick = decode("predictions", values, fields=fields, **rest)
    slow = decode("predictions", values, fields=fields | {"id": "@.id"}, **rest)
    assert (outcomes(quick), quick.skipped) == (outcomes(slow), slow.skipped)
    assert len(outcomes(quick)) + quick.skipped.total() == len(values)
    assert len(quick.events) > 300
    assert len(quick.rejected) >= 6

    decoder, together = (
        Decoder("predictions", Mapping(fields=fields, **rest)),
        dict(outcomes(quick)),
    )
    for offset, value in enumerate(values[:300]):
        alone = dict(outcomes(decoder.decode(replace(records_of([value]), longest=1 << 17))))
        assert alone.get(0) == together.get(offset)


HALVES = ['{"id":"a","x":[{}', '{}],"probability":0.5}']


@pytest.mark.parametrize(
    "values",
    [
        [*HALVES, TEXT * 2],
        [HALVES[0] + "}", "{" + HALVES[1], TEXT + "\n" + TEXT],
        # In a string that is skipped, and in one that is read.
        ['{"id":"a","x":"}', '{","probability":0.5}', TEXT + " " + TEXT],
        ['{"id":"}', '{","probability":0.5}', TEXT * 2],
        ['{"id":"a","x}', '{":1,"probability":0.5}', TEXT * 2],
        ["{", "}", "\x0b" + TEXT],
        ['{"id":[{}', '{}],"probability":0.5}', TEXT * 2],
        ['{"x":{"a":{}', '{}},"probability":0.5}', TEXT * 2],
        ['{"id":"a","x":"\\}', '{","probability":0.5}', TEXT * 2],
    ],
    ids=range(9),
)
def test_faults_in_braces_do_not_make_up_for_each_other(values):
    decoded = decode("predictions", [GOOD, *values, GOOD])
    assert decoded.rejected["undecodable"].tolist() == [1, 2, 3]
    assert decoded.events.offsets.tolist() == [0, 4]


@pytest.mark.parametrize("count", [0, 1, 63, 64, 65, 511, 512, 513, 1100])
def test_a_rare_fault_costs_only_itself_wherever_it_falls(count):
    rng = random.Random(count)
    faults = [None, "", TEXT[:-1], TEXT * 2, "{]}", '{"id":"\xff"}'.encode("latin-1"), *HALVES]
    values = [
        rng.choice(["{}", " {}\r\n"]).format(json.dumps(GOOD | {"id": row})) for row in range(count)
    ]
    faulty = {row for row in (count - 1, count // 2, 64) if 0 <= row < count}
    for row in faulty:
        values[row] = rng.choice(faults)
    events = decode("predictions", values).events
    sound = [row for row in range(count) if row not in faulty]
    assert events.offsets.tolist() == sound
    assert [high << 64 | low for high, low in events.ids.tolist()] == [
        id_hash(str(row)) for row in sound
    ]
