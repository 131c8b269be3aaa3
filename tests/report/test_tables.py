"""Writing a table that comes in parts."""

import csv
from pathlib import Path

import polars as pl
import pytest

from monitor.errors import CalmonError, InputError
from monitor.report.tables import write_table

FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "\r=1"]
HARMLESS = ["a=b", 'a,"b"\nc', "模型"]


def parts():
    yield pl.DataFrame(schema={"model": pl.String, "z": pl.Float64})
    yield pl.DataFrame({"model": FORMULAS, "z": -1.5})
    yield pl.DataFrame({"model": HARMLESS, "z": -1.5})


def test_csv_keeps_names_from_becoming_formulas_and_leaves_numbers_alone(tmp_path):
    assert write_table(parts(), tmp_path / "t.csv", "csv") == 10
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["model"] for row in rows] == [f"'{name}" for name in FORMULAS] + HARMLESS
    assert {row["z"] for row in rows} == {"-1.5"}


def test_parquet_keeps_names_as_they_are(tmp_path):
    write_table(parts(), tmp_path / "t.parquet", "parquet")
    assert pl.read_parquet(tmp_path / "t.parquet")["model"].to_list() == FORMULAS + HARMLESS


@pytest.mark.parametrize("file_format", ["csv", "parquet"])
def test_a_failure_midway_leaves_the_old_file(tmp_path, file_format):
    def failing():
        yield from parts()
        raise InputError("stop")

    (tmp_path / "old").write_text("kept")
    with pytest.raises(InputError, match="stop"):
        write_table(failing(), tmp_path / "old", file_format)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot write .*nowhere.*No such file"):
        write_table(parts(), tmp_path / "nowhere/t.csv", "csv")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named_and_is_not_the_users_mistake():
    with pytest.raises(CalmonError, match="No space left") as raised:
        write_table(parts(), Path("/dev/full"), "csv")
    assert raised.value.exit_code == 1
