import doctest
import json
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression

from monitor import evaluate
from monitor.report import notebook, text
from monitor.report.html import report_html
from monitor.stats import comparison
from monitor.stats.names import QUESTIONS
from tests.support.forecasts import simulated

P, Y = [0.125, None, 0.75, 0.25, 0.875, 0.5], [0, 1, 1, None, 1, 0]
COLUMNS = {
    "lists": (P, Y),
    "numpy": (np.array(P, np.float32), np.array(Y, float)),
    "objects": (np.array(P), np.array([False, True, True, np.nan, True, False], object)),
    "masked": (np.ma.masked_equal([0.125, 9, 0.75, 0.25, 0.875, 0.5], 9), Y),
    "predict_proba": (np.array([1 - np.array(P, float), np.array(P, float)]).T, Y),
    "column vector": (np.array(P, float)[:, None], np.array(Y, float)[:, None]),
    "pandas": (pd.Series(P, index=list("abcdef")), pd.Series(Y)),
    "nullable": (pd.Series(P, dtype="Float64"), pd.Series(Y, dtype="boolean")),
    "categories": (pd.Series(P), pd.Series(Y, dtype="Int8").astype("category")),
    "polars": (pl.Series(P), pl.Series(Y).cast(pl.Boolean)),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_any_kind_of_column_gives_the_same_result(kind):
    found = evaluate(*COLUMNS[kind]).to_dict()
    assert found["rows"] == {"read": 6, "used": 4, "skipped": 2, "rejected": {}}
    assert found["models"] == evaluate([0.125, 0.75, 0.875, 0.5], [0, 1, 1, 0]).to_dict()["models"]


@pytest.mark.parametrize("frame_of", [pd.DataFrame, pl.DataFrame])
def test_frames_give_models_segments_clusters_and_periods(frame_of):
    p, y = simulated(600)
    start = datetime(2026, 1, 1, tzinfo=UTC)
    frame = frame_of(
        {
            "old": p,
            "new": p**3,
            "y": y,
            "country": ["de", "fr", None] * 200,
            "user": [f"u{row // 3}" for row in range(600)],
            "at": [start + timedelta(hours=row) for row in range(600)],
        }
    )
    report = evaluate(
        frame[["old", "new"]],
        frame["y"],
        cluster=frame["user"],
        segments=frame[["country"]],
        time=frame["at"],
        period="week",
    )
    old = report.models[0]
    assert (old.model, report.cluster) == ("old", "user")
    assert {one.split: one["samples"] for one in old.segments} == {
        "country=de": 200,
        "country=fr": 200,
    }
    assert [period.result["samples"] for period in old.periods] == [96, 168, 168, 168]
    assert report.comparisons[0].change.cause.name == "calibration"
    with pytest.raises(KeyError, match="2 models"):
        report["brier_score"]


def test_it_prints_as_answers_to_questions():
    report = evaluate(*simulated(300), thresholds=0.5)
    assert repr(report) == str(report)
    for question in [*QUESTIONS, "Where is it off? (10 equal-width bins)", "each threshold?"]:
        assert question in str(report)
    assert max(map(len, str(report).splitlines())) <= 120


@pytest.fixture(scope="module")
def many():
    """More distinct values than are kept apart, with a heavy tie among them."""
    p, y = simulated(300_000, truth=lambda x: 0.8 * x)
    p[:70_000] = 0.4321
    return p, y


def test_any_edge_or_threshold_is_exact_on_many_rows(many):
    p, y = many
    result = evaluate(p, y, bins=3, thresholds=[0.4321, 0.77777]).models[0].whole
    assert result.bins.positives[0].tolist() == np.histogram(p[y == 1], 3, (0, 1))[0].tolist()
    precisions = [metrics.precision_score(y, p > level) for level in (0.4321, 0.77777)]
    assert result.thresholds.precision[0] == pytest.approx(precisions, rel=1e-12)


def test_isotonic_bins_are_exact_on_many_rows(many):
    fitted = IsotonicRegression().fit_transform(*many)
    bins = evaluate(*many, binning="isotonic").models[0].whole.bins
    assert bins.samples[0].tolist() == np.unique(fitted.round(12), return_counts=True)[1].tolist()


def test_equal_count_bins_are_exact_on_many_rows():
    bins = evaluate(*simulated(210_000), binning="equal_count", bins=7).models[0].whole.bins
    assert bins.samples[0].tolist() == [30_000] * 7


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([0, 1], [0.2, 0.7]), {}, "probabilities come first"),
        (([20, 70], [0, 1]), {}, r"probability\[0\] is 20: it is above 1"),
        (([0.2, np.inf], [0, 1]), {}, r"probability\[1\] is inf"),
        (([0.2], [0, 1]), {}, "probability has 1, label has 2"),
        (([], []), {}, "no rows"),
        (([np.nan], [1]), {}, "each lacks"),
        ((0.2, 1), {}, "must be one column"),
        ((np.ones((4, 3)) / 3, [0] * 4), {}, r"shape \(4, 3\)"),
        ((np.ones((4, 2)), [0] * 4), {}, "must sum to 1"),
        (([0.2], [1]), {"binning": "quantile"}, "expected equal_width"),
        (([0.2], [1]), {"segments": ["a"]}, "columns by name"),
        (([0.2], [1]), {"time": ["2026-01-01"], "period": "fortnight"}, "expected auto"),
        (([0.2], [1]), {"period": "month"}, "needs `time`"),
        (simulated(30_000), {"binning": "distinct"}, "30,000 bins"),
    ],
)
def test_bad_input_names_its_cause(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(*arguments, **options)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(30))
def test_any_few_rows_give_a_report_in_every_form(seed):
    generator = np.random.default_rng(seed)
    count = generator.choice([1, 2, 5, 40])
    values = generator.choice([0, 1, 0.5, 0.2, 0.9, 1e-300, 1e-9, 1 - 1e-16], 1 + seed % 4)
    report = evaluate(
        dict(zip("ab", generator.choice(values, (2, count)), strict=True)),
        generator.random(count) < generator.choice([0, 0.5, 1]),
        cluster=generator.integers(1 + seed, size=count) if seed % 3 else None,
        segments={"side": generator.integers(2, size=count)},
        time=1_800_000_000 + generator.integers(2, size=count) * 86_400,
        binning=generator.choice(["equal_width", "equal_count", "isotonic", "distinct"]),
        thresholds=0.5,
    )
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False)) == report.to_dict()
    assert not re.findall(r"\b(?:nan|inf|None)\b", str(report))
    assert "Model" in report_html(report)


def test_the_callers_arrays_are_left_alone():
    p, y = simulated(100)
    before = p.copy(), y.copy()
    evaluate(p, y)
    np.testing.assert_array_equal((p, y), before)


@pytest.mark.parametrize("module", [notebook, text, comparison])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(module)
    assert attempted
    assert not failed


def test_importing_the_package_loads_no_numpy():
    code = "import sys, monitor.cli.report, monitor.stats.names; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
