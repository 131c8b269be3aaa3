"""Tables, typed as in Parquet or all text as in CSV."""

from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest

from monitor.config.mapping import Mapping
from monitor.decode.hints import hint
from monitor.decode.table import TableDecoder, columns
from monitor.errors import InputError
from tests.support.decoding import STAMP, id_hash, outcomes

MIDNIGHT = 1_773_100_800_000_000
MOMENT = datetime(2026, 3, 10, tzinfo=UTC)
CLEAN = {"id": [1042, 7], "model": ["a", "b"], "probability": [0.125, 1.0], "time": [MOMENT] * 2}


def decode(stream, data, first_row=0, **mapping):
    decoder = TableDecoder(stream, Mapping.model_validate(mapping))
    return decoder.decode(pl.DataFrame(data), first_row, STAMP)


@pytest.mark.parametrize(
    "column",
    [
        *(pl.Series("id", [1042, 7]).cast(kind) for kind in
          (pl.UInt64, pl.Int16, pl.Float64, pl.Float32, pl.String, pl.Decimal(10, 2))),
        pl.Series("id", [b"1042", b"7"]),
        pl.Series("id", [" 1042.0", "7 "]),
        pl.Series("id", ["1042,0", "7,0"]),
        pl.Series("model", ["a", "b"], pl.Categorical),
        pl.Series("model", ["a", "b"], pl.Enum(["b", "a"])),
        pl.Series("probability", [0.125, 1], pl.Float32),
        pl.Series("probability", [Decimal("0.125"), Decimal(1)]),
        pl.Series("probability", ["0.125", "1"]),
        pl.Series("probability", [" 0,125", "1,0"]),
        pl.Series("probability", ["12.5%", "1"]),
        pl.Series("probability", ["12,5\xa0%", "100 %"]),
        pl.Series("probability", ["1,25E-01", "+1"]),
        pl.Series("time", [date(2026, 3, 10)] * 2),
        pl.Series("time", [MOMENT] * 2).dt.convert_time_zone("Asia/Tokyo"),
        pl.Series("time", [MOMENT] * 2).dt.replace_time_zone(None).dt.cast_time_unit("ns"),
        pl.Series("time", [MIDNIGHT // 1000, MIDNIGHT // 10**6]),
        pl.Series("time", ["10.03.2026", " 2026-03-10 "]),
    ],
    ids=lambda column: f"{column.name}-{column.dtype}-{column[0]}",
)  # fmt: skip
def test_a_column_saved_another_way_gives_the_same_events(column):
    assert outcomes(decode("predictions", CLEAN | {column.name: column})) == [
        (0, {"id": id_hash("1042"), "time": MIDNIGHT, "value": 0.125, "model": "a"}),
        (1, {"id": id_hash("7"), "time": MIDNIGHT, "value": 1, "model": "b"}),
    ]


@pytest.mark.parametrize(
    "labels", [[1, 0], [True, False], [1.0, 0.0], ["TRUE", "no "], ["1.0", "0,0"], ["Y", "f"]]
)
def test_labels(labels):
    assert decode("labels", {"id": [1, 2], "label": labels}).events.values.tolist() == [1, 0]


@pytest.mark.parametrize(
    "cells", [[None, "", " ", "NA", "NaN", "#N/A", "null"], [float("nan"), None]]
)
@pytest.mark.parametrize(("stream", "name"), [("labels", "label"), ("predictions", "probability")])
def test_an_empty_value_is_skipped_whatever_else_the_row_lacks(stream, name, cells):
    decoded = decode(stream, {"id": [None] * len(cells), name: cells, "time": "never"})
    assert (decoded.skipped, outcomes(decoded)) == ({"empty": len(cells)}, [])


def test_without_a_time_column_the_stamp_stands_in_and_later_rows_stand():
    events = decode("labels", {"id": [1, 1], "label": [1, 0]}, first_row=10).events
    assert events.times.tolist() == [STAMP, STAMP]
    assert events.stamps.tolist() == [STAMP + 10, STAMP + 11]
    assert events.offsets.tolist() == [10, 11]


def test_a_gap_in_a_time_column_is_a_fault():
    decoded = decode("labels", {"id": [1, 2], "label": [1, 0], "time": [MOMENT, None]})
    assert outcomes(decoded)[1] == (1, "missing_time")


def test_the_zone_applies_only_to_times_without_one():
    naive = CLEAN | {"time": [MOMENT.replace(tzinfo=None)] * 2}
    assert decode("predictions", CLEAN, time_zone="Asia/Tokyo").events.times[0] == MIDNIGHT
    assert decode("predictions", naive, time_zone="Asia/Tokyo").events.times[0] == MIDNIGHT - 324e8


def test_rows_without_ids_are_told_apart_by_number():
    events = decode("labels", {"label": [1, 7, 0]}, first_row=5, fields={"id": None}).events
    assert events.ids.tolist() == [[0, 5], [0, 7]]


def test_paths_lead_into_nested_columns_unless_a_column_has_that_name():
    data = {"id": [1], "out": [{"p": [0.75, 0.25]}], "out.p[0]": [0.5], "P(win)": [0.1]}
    found = [
        decode("predictions", data, fields={"probability": at}).events.values[0]
        for at in ("out.p[1]", "out.p[0]", "P(win)")
    ]
    assert found == [0.25, 0.5, 0.1]


def test_keep_and_segments():
    data = {"id": [1, 2, 3], "probability": [0.5, 7, 0.5], "env": ["Prod", "test", "prod"]}
    data["country"] = ["NA", "DE", None]
    decoded = decode("predictions", data, keep={"env": "prod"}, segments=["country"])
    assert decoded.skipped == {"filtered": 1}
    assert [event.get("segments") for _, event in outcomes(decoded)] == [{"country": "NA"}, None]


def test_a_column_of_the_wrong_type_rejects_its_rows():
    decoded = decode("predictions", CLEAN | {"probability": [[0.5], [0.5]]})
    assert outcomes(decoded) == [(0, "bad_probability"), (1, "bad_probability")]


def test_columns_and_a_missing_one():
    mapping = Mapping(fields={"time": "at"}, segments=["country"])
    required = {"id": True, "probability": True, "at": True, "model": False, "country": True}
    assert columns("predictions", mapping) == required
    with pytest.raises(InputError, match="no column is called 'label', only id, bad"):
        decode("labels", {"id": [1], "bad": [1]})


def test_hints_name_the_option():
    assert str(hint("bad_probability", "87,5")).endswith("set `probability_scale: 100`")
    assert hint("bad_probability", "-0.01").option is None
    assert hint("bad_label", "fraud").option == "label_values"
    assert hint("bad_time", "12345").option == "time_unit"
