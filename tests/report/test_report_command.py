"""`calmon report`, as it is typed."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from scipy import stats
from sklearn.metrics import brier_score_loss

from monitor import evaluate
from monitor.cli.report import command
from monitor.errors import InputError
from monitor.stats.names import STATISTICS
from tests.support.forecasts import EXPECTED, public_table, simulated
from tests.support.shared import shared_file


def run(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


def report(*arguments):
    return json.loads(run(*arguments, "--format", "json").stdout)


def public(name, options):
    return shared_file(f"data/{name}"), *options.split()


@pytest.fixture
def write(tmp_path):
    def written(text, name="rows.csv"):
        (tmp_path / name).write_text(
            text if isinstance(text, str) else pl.DataFrame(text).write_csv()
        )
        return tmp_path / name

    return written


def test_every_format_and_row_order_gives_the_notebook_calls_result(tmp_path):
    p, y = simulated(2_000, truth=lambda x: x + 0.3)
    frame = pl.DataFrame({"probability": p, "label": y.astype(int)})
    frame.write_csv(tmp_path / "a.csv")
    frame.reverse().write_ndjson(tmp_path / "a.jsonl")
    frame.sort("probability").write_parquet(tmp_path / "a.parquet")
    expected = evaluate(p, y).to_dict()
    assert expected["rows"] == {"read": 2_000, "used": 2_000, "skipped": 0, "rejected": {}}
    assert expected["models"][0].keys() > {"model", "bins", *STATISTICS}
    for path in tmp_path.iterdir():
        assert report(path) == expected


def test_the_real_command_reads_a_pipe_and_exits_2_on_bad_input():
    def piped(text):
        arguments = [sys.executable, "-m", "monitor", "report", "-"]
        return subprocess.run(arguments, input=text, capture_output=True, text=True, check=False)

    good = piped("probability,label\n.10,0\n.90,1\n.21,0\n.90,1\n.50,0\n")
    assert (good.returncode, good.stderr) == (0, "")
    assert "Z = -0.76 (p = 0.45)" in good.stdout
    bad = piped("score,label\n.1,0\n")
    assert (bad.returncode, bad.stdout) == (2, "")
    assert "give --probability COLUMN. Its columns are: 'score', 'label'." in bad.stderr
    assert "Traceback" not in bad.stderr


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("mlb_games.csv", {"skipped": 0, "rejected": {"bad_label": 1}}),
        ("nfl_games.csv", {"skipped": 0, "rejected": {"bad_label": 316}}),
        ("tampere_pop.csv", {"skipped": 19, "rejected": {}}),
        ("precip_Niamey_2016.csv", {"skipped": 0, "rejected": {}}),
    ],
)
def test_public_files_as_published(name, rows):
    case = next(case for case in EXPECTED if case["file"] == name) if EXPECTED else {}
    options = f"--probability {case.get('probability')} --label {case.get('label')} --format json"
    result = run(*public(name, options))
    found = json.loads(result.stdout)
    assert found["rows"] == {"read": len(public_table(name)), "used": case["n"], **rows}
    assert found["models"][0]["spiegelhalter_z"] == pytest.approx(case["z"], rel=1e-9)
    assert ("is '0.5'" in result.stderr) == bool(rows["rejected"])


@pytest.mark.parametrize("cluster", ["state", "state --cluster district"])
def test_clusters_undo_the_election_nights_z(cluster):
    arguments = public(
        "president_election_night.csv", "--probability probwin --label probwin_outcome"
    )
    assert report(*arguments)["models"][0]["reading"]["verdict"] == "miscalibrated"
    arguments += ("--cluster", *cluster.split())
    (model,) = report(*arguments)["models"]
    assert model["spiegelhalter_z"] == pytest.approx(-5.932023996)
    assert model["design_effect"] > 10
    assert model["cluster_p_value"] > 0.05
    assert model["reading"]["verdict"] == "no_evidence"
    low, high = model["intervals"]["spiegelhalter_z"]
    assert low < model["spiegelhalter_z"] < 0 < high
    assert report(*arguments)["models"][0]["intervals"] == model["intervals"]
    assert report(*arguments, "--seed", 1)["models"][0]["intervals"] != model["intervals"]


def test_the_bootstrap_interval_is_as_wide_as_scipys_on_the_clusters(write):
    p, y = simulated(2_000)
    path = write({"probability": p.repeat(5), "label": y.repeat(5), "user": np.arange(10_000) // 5})
    low, high = report(path, "--cluster", "user")["models"][0]["intervals"]["brier_score"]
    expected = stats.bootstrap([(y - p) ** 2], np.mean, n_resamples=500, method="percentile", rng=0)
    assert high - low == pytest.approx(np.ptp(expected.confidence_interval), rel=0.25)


def test_several_columns_are_several_models_compared_on_shared_rows():
    found = report(*public("SF.FC.C1.csv", "--probability NOAA --probability ASSA --label rlz.C1"))
    table = public_table("SF.FC.C1.csv")
    both = table.dropna(subset="ASSA")
    assert found["rows"]["used"] == len(table) > len(both)
    assert [(model["model"], model["rows"]["used"]) for model in found["models"]] == [
        ("NOAA", len(table)),
        ("ASSA", len(both)),
    ]
    errors = [(both[name] - both["rlz.C1"]) ** 2 for name in ("ASSA", "NOAA")]
    (comparison,) = found["comparisons"]
    assert (comparison["champion"], comparison["challenger"]) == ("NOAA", "ASSA")
    assert comparison["paired"]["p_value"] == pytest.approx(stats.ttest_rel(*errors).pvalue)
    assert comparison["brier_change"]["change"] == pytest.approx((errors[0] - errors[1]).mean())
    assert comparison["brier_change"]["base_rate"] == pytest.approx(0)


def test_one_bad_column_is_not_hidden_by_sound_ones():
    sound = " ".join(f"--probability {name}" for name in ("NOAA", "SIDC", "NICT", "ASSA"))
    with pytest.raises(InputError, match=r"136 of the 731 rows of `MCSTAT`"):
        run(*public("SF.FC.C1.csv", f"{sound} --probability MCSTAT --label rlz.C1"))


def test_a_model_column_and_segments_give_the_published_z():
    arguments = public("simulated_data_subgroup.csv", "--probability proba_1")
    models = report(*arguments, "--model", "subgroup_1")["models"]
    segments = report(*arguments, "--segment", "subgroup_1")["models"][0]["segments"]
    published = pytest.approx([0.3763269161877356, 27.93575342117766])
    assert [model["spiegelhalter_z"] for model in models] == published
    assert [segment["segment"] for segment in segments] == ["subgroup_1=B", "subgroup_1=A"]
    assert [segment["spiegelhalter_z"] for segment in segments[::-1]] == published


@pytest.mark.parametrize("options", [[], ["--id", "id"]])
def test_models_in_one_column_are_paired_by_id(write, options):
    p, y = simulated(400)
    old = pl.DataFrame({"id": range(400), "model": "old", "probability": p, "label": y})
    new = old[100:].with_columns(model=pl.lit("new"), probability=pl.col("probability") ** 2)
    path = write(pl.concat([old, new]).sample(fraction=1, shuffle=True, seed=0))
    (comparison,) = report(path, *options)["comparisons"]
    expected = stats.ttest_rel(((y - p**2) ** 2)[100:], ((y - p) ** 2)[100:])
    assert comparison["champion"] == "old"
    assert comparison["paired"]["t"] == pytest.approx(expected.statistic)
    swapped = report(path, *options, "--champion", "new")["comparisons"][0]
    assert swapped["paired"]["t"] == pytest.approx(-expected.statistic)
    assert "old has a better Brier score than new" in run(path, *options).stdout


def test_ids_whose_labels_disagree_are_not_paired(write):
    path = write("id,model,probability,label\n1,a,.2,0\n2,a,.7,1\n1,b,.3,1\n2,b,.6,0\n")
    assert report(path)["comparisons"][0]["paired"] is None


PREDICTIONS = """id,probability,time
1,0.9,2026-01-02
1,0.2,2026-01-01
2.0,0.7,2026-01-01
3,0.4,2026-01-01
"""
LABELS = "order,label\n1,1\n2,1\n1,0\n9,1\n"


@pytest.mark.parametrize(
    ("missing", "p", "y"),
    [("ignore", [0.2, 0.7], [0, 1]), ("negative", [0.2, 0.7, 0.4], [0, 1, 0])],
)
def test_the_first_prediction_meets_the_last_label(write, missing, p, y):
    labels = write(LABELS, "labels.csv")
    found = report(
        write(PREDICTIONS), "--labels", labels, "--label-id", "order", "--missing-label", missing
    )
    assert found["rows"] == {"read": 4, "used": len(p), "skipped": 4 - len(p), "rejected": {}}
    assert found["labels"] == {"read": 4, "used": 3, "skipped": 1, "rejected": {}}
    assert found["models"][0]["brier_score"] == pytest.approx(brier_score_loss(y, p))


def test_a_feed_of_positives_alone_is_pointed_out(write):
    files = write(PREDICTIONS), "--labels", write("id,label\n2,1\n", "labels.csv")
    assert "give --missing-label negative" in run(*files).stderr
    assert run(*files, "--missing-label", "negative").stderr == ""


def test_a_join_in_shares_is_pandas_merge(write, monkeypatch):
    monkeypatch.setattr("monitor.report.joined._EVENTS_AT_ONCE", 300)
    generator = np.random.default_rng(0)
    ids, times = generator.integers(1_500, size=(2, 2_000)), generator.permutation(2_000) + 10**9
    a, b = generator.random((2, 2_000))
    b[::7] = np.nan
    predictions = pd.DataFrame({"id": ids[0], "time": times, "a": a, "b": b})
    labels = pd.DataFrame(
        {"id": ids[1], "time": times[::-1], "label": generator.random(2_000) < 0.4}
    )
    files = write(predictions.to_csv()), "--labels", write(labels.to_csv(), "labels.csv")
    found = report(*files, "--probability", "a", "--probability", "b")
    latest = labels.sort_values("time").drop_duplicates("id", keep="last")
    for model in found["models"]:
        name = model["model"]
        first = predictions.dropna(subset=name).sort_values("time").drop_duplicates("id")
        rows = first.merge(latest, on="id")
        assert (model["samples"], model["rows"]["read"]) == (len(rows), 2_000)
        assert model["brier_score"] == pytest.approx(brier_score_loss(rows.label, rows[name]))
    assert found["labels"]["used"] == labels.id.isin(predictions.id).sum()


@pytest.mark.parametrize("missing", ["ignore", "negative"])
def test_ids_that_never_match_are_refused(write, missing):
    labels = write("id,label\nx1,1\nx2,0\n", "labels.csv")
    with pytest.raises(InputError, match=r"no id in .* has a label"):
        run(write(PREDICTIONS), "--labels", labels, "--missing-label", missing)


@pytest.mark.parametrize(
    ("period", "code"), [("year", "Y"), ("quarter", "Q"), ("month", "M"), ("week", "W")]
)
def test_periods_are_pandas(write, period, code):
    table = public_table("nfl_games.csv").query("result1 != 0.5 and '1968' < date < '1972'")
    options = f"--probability elo_prob1 --label result1 --time date --period {period}"
    found = report(write(table.to_csv()), *options.split())["models"][0]["periods"]
    errors = (table.elo_prob1 - table.result1) ** 2
    expected = errors.groupby(pd.to_datetime(table.date).dt.to_period(code)).mean()
    assert [one["start"][:10] for one in found] == list(expected.index.start_time.strftime("%F"))
    assert [one["brier_score"] for one in found] == pytest.approx(list(expected))


def test_the_period_in_which_a_model_broke_is_named_with_its_cause(write):
    p, y = np.hstack([simulated(9_000), simulated(9_000, seed=1, truth=lambda x: x + 1.5)])
    times = np.repeat(["2026-01-15", "2026-02-15"], 9_000)
    arguments = write({"probability": p, "label": y, "time": times}), "--period", "month"
    first, second = report(*arguments)["models"][0]["periods"]
    assert (first["period"], first["brier_change"]) == ("2026-01", None)
    assert (second["period"], second["brier_change"]["cause"]) == ("2026-02", "calibration")
    assert "Worse through calibration: Recalibrate." in run(*arguments).stdout


def test_days_follow_the_zones_clock_changes(write):
    path = write("probability,label,time\n.2,0,2026-03-29 00:30\n.4,1,2026-03-29 23:30\n")
    (day,) = report(path, "--period", "day", "--time-zone", "Europe/Berlin")["models"][0]["periods"]
    assert (day["period"], day["samples"]) == ("2026-03-29", 2)
    assert (day["start"], day["end"]) == ("2026-03-28T23:00:00Z", "2026-03-29T22:00:00Z")


def test_refusal_starts_over_five_percent_and_empty_cells_do_not_count(write):
    def rows(bad):
        return write(
            "probability,label\n" + ".3,1\n" * (90 - bad) + "-1,1\n" * bad + ",1\n-1,\n" * 5
        )

    rejected = {"bad_probability": 5}
    assert report(rows(5))["rows"] == {"read": 100, "used": 85, "skipped": 10, "rejected": rejected}
    with pytest.raises(InputError, match=r"6 of the 100 rows .*\n  bad_probability \(6\): row 86"):
        run(rows(6))


@pytest.mark.parametrize(
    ("rows", "option", "rest"),
    [
        ("25,0,2026-04-03\n80,1,2026-04-03", "--probability-scale", "100"),
        (".25,ok,2026-04-03\n.8,fraud,2026-04-03", "--positive", "fraud --negative ok"),
        (".25,0,03/04/2026\n.8,1,03/04/2026", "--date-order", "day_first"),
        (".25,0,20260403\n.8,1,20260403", "--time-format", "%Y%m%d"),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(write, rows, option, rest):
    arguments = write(f"probability,label,time\n{rows}\n"), "--period", "day"
    with pytest.raises(InputError, match=option):
        run(*arguments)
    (day,) = report(*arguments, option, *rest.split())["models"][0]["periods"]
    assert (day["period"], day["brier_score"]) == ("2026-04-03", pytest.approx(0.05125))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("probability,label\n", "", "no rows"),
        ("probability,label\n.3,\n", "", "each lacks a probability or a label"),
        ("probability,label\n.3,1\n", "--period day", "give --time COLUMN"),
        ("probability,label\n.3,1\n", "--cluster user", "no column `user`"),
        ("probability,label\n.3,1\n", "--champion best", "not among the models: default"),
        ("probability,label\n.3,1\n", "--threshold 50", "from 0 to 1"),
        ("probability,label\n.3,1\n", "--threshold nan", "from 0 to 1"),
        ("probability,label\n.3,1\n", "--time-zone Mars", "--time-zone: expected an IANA"),
        ("probability,label\n.3,1\n", "--positive yes", "go together"),
        ("probability,label\n.3,1\n", "--missing-label negative", "give --labels"),
        ("probability,label,time\n.3,1,1990-01-01\n.3,1,2026-01-01\n", "--period hour", "too many"),
    ],
)
def test_bad_input_names_its_cause(write, text, options, message):
    with pytest.raises(InputError, match=message):
        run(write(text), *options.split())


def test_a_split_into_thousands_is_refused(write):
    users = np.arange(3_000)
    path = write({"probability": 0.3, "label": 1, "user": users, "a": users // 2, "b": users % 900})
    for option in ("--segment", "--model"):
        with pytest.raises(InputError, match="has over 2,000 values"):
            run(path, option, "user")
    with pytest.raises(InputError, match="1,500 segments of a, 900 segments of b"):
        run(path, "--segment", "a", "--segment", "b")


def test_names_stay_text(write):
    path = write("model,probability,label,city\n<script>,.3,1,a\x1b[2Jb\n<script>,.6,0,c\n")
    assert (
        "\x1b"
        not in CliRunner().invoke(command, [str(path), "--segment", "city"], color=True).stdout
    )
    page = run(path, "--format", "html").stdout
    assert "&lt;script&gt;" in page
    assert page.lower().startswith("<!doctype html>")
