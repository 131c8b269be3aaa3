"""`calmon export`, while the engine holds the state, against the rows that it was given."""

import io
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

from monitor.cli.export import command
from monitor.errors import InputError
from monitor.report import export as tables
from monitor.times import HOUR, iso
from tests.support.story import DRIFTING, RETIRED, STEADY, story


def run(*arguments):
    arguments = ["--config", story().config_path, *arguments]
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def export(*arguments):
    return pl.read_parquet(io.BytesIO(run("--format", "parquet", *arguments).stdout_bytes))


@pytest.mark.parametrize("batch", [2, 1_000])
def test_each_pane_of_each_series_has_its_rows_figures(monkeypatch, batch):
    monkeypatch.setattr(tables, "_BATCH", batch)
    rows = story().rows.with_columns(start=pl.col("time") // HOUR * HOUR)
    segments = (pl.lit("all"), "country=" + pl.col("country"))
    expected = (
        pl.concat(rows.with_columns(segment=segment) for segment in segments)
        .group_by("model", "segment", "start")
        .agg(
            predictions=pl.len(),
            samples=pl.col("y").count(),
            positives=pl.col("y").sum(),
            brier_score=((pl.col("y") - pl.col("p")) ** 2).mean(),
        )
    )
    found = export().with_columns(pl.col("start").cast(pl.Int64)).select(expected.columns)
    assert_frame_equal(found, expected, check_row_order=False, check_dtypes=False)


def test_settled_panes_that_are_not_excluded_make_the_window_all():
    panes = export("--model", STEADY, "--segment", "all")
    assert panes["excluded"].any()
    assert not panes["settled"].all()
    task = story().stale.tasks["fraud"]
    samples = task.windows["all"].values["samples"][task.series.index((STEADY, "all"))]
    assert panes.filter("settled", ~pl.col("excluded"))["samples"].sum() == samples


def test_an_alerts_evidence_gives_back_its_rows():
    wanted = {"rule": "CalibrationZ", "model": DRIFTING, "segment": "country=DE"}
    alert = export("--alerts").filter(**wanted).row(0, named=True)
    start, end = (alert[key].timestamp() * 1e6 for key in ("evidence_start", "evidence_end"))
    rows = story().rows.filter(
        pl.col("time").is_between(start, end, "left"), model=DRIFTING, country="DE"
    )
    p, y = rows.select("p", "y").drop_nulls().to_numpy().T

    panes = export("--alert", alert["id"]).select(pl.selectors.numeric().sum()).row(0, named=True)
    z = (panes["observed_error"] - panes["expected_error"]) / np.sqrt(panes["error_variance"])
    assert z == pytest.approx((y - p) @ (1 - 2 * p) / np.sqrt((1 - 2 * p) ** 2 @ (p * (1 - p))))
    upper = export("--alert", alert["id"], "--bins").filter(pl.col("lower") >= 0.5)
    assert upper["positives"].sum() == y[p > 0.5].sum()
    assert upper["sum_p"].sum() == pytest.approx(p[p > 0.5].sum())


def test_a_feed_alerts_evidence_is_its_tasks_whole_models():
    alert = export("--alerts", "--task", "fraud").filter(rule="CalibrationFeedStale")
    assert set(export("--alert", alert["id"][0])["segment"]) == {"all"}


def test_csv_is_the_same_table_with_formulas_kept_as_text(tmp_path):
    assert "rows to" in run("--model", RETIRED, "-o", tmp_path / "t.csv").stderr
    found = pl.read_csv(tmp_path / "t.csv", try_parse_dates=True)
    expected = export("--model", RETIRED).with_columns(model=pl.lit(f"'{RETIRED}"))
    assert_frame_equal(found.drop("design_effect"), expected.drop("design_effect"))


def test_times_choose_the_panes_that_overlap_them():
    first = story().rows["time"].min() // HOUR * HOUR + 5 * HOUR
    found = export("--since", iso(first + HOUR // 2), "--until", iso(first + 2 * HOUR))
    assert set(found["start"].cast(pl.Int64)) == {first, first + HOUR}


def test_no_rows_still_gives_the_columns_that_the_manual_lists():
    manual = (Path(__file__).parents[2] / "docs/pages.md").read_text()
    cells = re.findall(r"^\| (`.*?) \|", manual.partition("| Columns |")[2], re.M)
    panes, bins = export("--until", "1990-01-01"), export("--until", "1990-01-01", "--bins")
    assert len(panes) == len(bins) == 0
    assert {*panes.columns, *bins.columns} == set(re.findall(r"`(\w+)`", " ".join(cells)))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--task frod", "no task 'frod'; it has 'fraud'"),
        ("--model v9", "no model 'v9'"),
        ("--segment DE", "no segment 'DE'; it has 'all', 'country=DE'"),
        ("--alert 123", "`calmon export --alerts` lists them"),
        ("--alert 123 --task fraud", "goes with --bins only"),
        ("--since 2026-02-01 --until 2026-01-01", "--since must be before --until"),
        ("-o history.xlsx", "end it in .csv or .parquet"),
    ],
)
def test_a_mistake_is_named(arguments, words):
    with pytest.raises(InputError, match=re.escape(words)):
        run(*arguments.split())


def test_a_folder_without_state_is_refused_and_left_alone(tmp_path):
    with pytest.raises(InputError, match=re.escape(str(tmp_path))):
        run("--state-dir", tmp_path)
    assert list(tmp_path.iterdir()) == []
