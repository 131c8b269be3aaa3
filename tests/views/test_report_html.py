"""A report of any rows becomes a page, and its diagram shows those rows."""

import re

import numpy as np
import pytest
from scipy.special import expit
from statsmodels.stats.proportion import proportion_confint

from monitor import evaluate
from monitor.report.html import report_html
from monitor.views.diagram import diagram

AWKWARD = {
    "one row": ([0.3], [1]),
    "one class": ([0.1, 0.2, 0.7], [0, 0, 0]),
    "certain and right": ([0, 0, 1], [0, 0, 1]),
    "certain and wrong": ([0.0] * 30, [1] + [0] * 29),
    "all zero": ([0.0] * 5, [0] * 5),
    "all one": ([1.0] * 5, [1] * 5),
    "all a half": ([0.5] * 4, [0, 1, 0, 1]),
    "underflowed and wrong": ([5e-324] * 4, [1, 0, 1, 0]),
    "tiny": ([1e-12, 1e-9, 1e-300], [0, 0, 0]),
}


def words(html):
    return re.sub(r"<style>.*?</style>|<[^>]*>", " ", html, flags=re.DOTALL)


def diagram_of(p, y):
    whole = evaluate(p, y).models[0].whole
    return diagram(whole.sums, whole.bins, whole.design_effect)


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("rows", AWKWARD.values(), ids=AWKWARD)
def test_awkward_rows_give_a_page_with_no_nan(rows, clustered):
    p, y = rows
    days = [f"2026-03-{1 + row % 3:02}" for row in range(len(p))]
    cluster = [row % 2 for row in range(len(p))] if clustered else None
    html = report_html(evaluate({"a": p, "b": p}, y, time=days, period="day", cluster=cluster))
    assert html.count('aria-label="Reliability diagram') == 2
    assert not re.search(r"\b(nan|inf|None)\b", words(html))
    assert not re.search(r'(d|cx|cy)="[^"]*(nan|inf)', html)


def test_the_worked_example_tells_its_two_models_apart():
    y = [1] * 75 + [0] * 675 + [1] * 125 + [0] * 125
    models = {"flat": [0.2] * 1000, "shifted": [0.273] * 750 + [0.673] * 250}
    _, flat, shifted = re.split(r'id="series-\d"', report_html(evaluate(models, y)))
    assert "nothing to recover" in flat
    assert "needs recalibrating" in shifted
    assert "needs recalibrating" not in flat


@pytest.mark.parametrize(("centre", "scale"), [(0, "linear"), (-7.5, "log_odds"), (6, "log_odds")])
def test_each_point_holds_the_rows_between_its_edges(centre, scale):
    random = np.random.default_rng(4)
    p = expit(random.normal(centre, 1.4, 200_000))
    y = random.random(len(p)) < p
    drawn = diagram_of(p, y)
    assert drawn.scale == scale
    assert len(drawn.points) >= 6
    assert sum(point["samples"] for point in drawn.points) == len(p)
    for point in drawn.points:
        inside = (p > point["lower"]) & (p <= point["upper"])
        low, high = proportion_confint(y[inside].sum(), inside.sum(), method="wilson")
        expected = [p[inside].mean(), y[inside].mean(), low, high]
        names = ("mean_prediction", "observed_rate", "observed_low", "observed_high")
        assert [point[name] for name in names] == pytest.approx(expected, abs=1e-9)


def test_of_many_models_each_has_a_row_and_the_worst_are_shown_in_full(monkeypatch):
    monkeypatch.setattr("monitor.report.html._MOST_IN_FULL", 2)
    y = [1] * 200 + [0] * 800
    models = {f"said {p}": [p] * 1000 for p in (0.2, 0.6, 0.21, 0.9)}
    table, *in_full = re.split(r'id="series-\d"', report_html(evaluate(models, y)))
    assert all(name in table for name in models)
    assert [re.search(r"said [\d.]+", section)[0] for section in in_full] == [
        "said 0.6",
        "said 0.9",
    ]
