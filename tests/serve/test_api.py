"""`/api/v1/`."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from sklearn.metrics import brier_score_loss

from monitor.times import HOUR, iso
from tests.support.serving import Shown, serving
from tests.support.story import DRIFTING, RETIRED, STEADY, story


@pytest.fixture
def site():
    with serving(Shown(story().firing, story().history)) as site:
        yield site


def document(site, path, **query):
    response = site.get(f"/api/v1/{path}", **query)
    assert response.status == 200, response.data
    return json.loads(response.data, parse_constant=pytest.fail)


def test_the_overview_has_the_worst_first(site):
    fraud, quiet = sorted(document(site, "overview")["tasks"], key=lambda task: task["task"])
    rows = [(row["model"], row["status"]) for row in fraud["series"]]
    assert rows == [(DRIFTING, "firing")] * 3 + [(STEADY, "ok")] * 3 + [(RETIRED, "retired")] * 3
    assert "CalibrationZ" in fraud["series"][0]["firing"]
    assert (quiet["series"], quiet["feed"]["clock"], quiet["feed"]["coverage"]) == ([], None, None)
    assert quiet["status"] != "ok"


def test_the_overview_says_what_was_left_out(site):
    feed = next(task for task in document(site, "overview")["tasks"] if task["series"])["feed"]
    assert [(one["reason"], one["events"]) for one in feed["rejects"]] == [("bad_probability", 3)]
    assert [one["offset"] for one in feed["recent_rejects"]] == [2, 1, 0]
    [before_start] = feed["excluded"]
    first = story().rows["time"].min() // HOUR * HOUR
    assert (before_start["start"], before_start["end"]) == (iso(first), iso(first + HOUR))


def test_a_model_is_compared_with_its_preceding_window_and_its_rival(site):
    model = document(site, "model", task="fraud", model=DRIFTING, window="6h")
    now, before, rival = (
        brier_score_loss(*story().window_rows(name, hours=6, back=back).select("y", "p"))
        for name, back in ((DRIFTING, 0), (DRIFTING, 6), (STEADY, 0))
    )
    assert model["reading"]["verdict"] == "miscalibrated"
    assert model["statistics"]["brier_score"] == pytest.approx(now)
    assert model["change"]["change"] == pytest.approx(now - before)
    assert model["change"]["cause"] == "calibration"
    [against] = model["rivals"]
    assert against["baseline"] == STEADY
    assert against["paired"]["difference"] == pytest.approx(now - rival)
    assert model["trend"]["ends"][-1] == model["end"]
    assert model["trend"]["statistics"]["brier_score"][-1] == pytest.approx(now)
    assert {row["segment"] for row in model["segments"]} == {"country=DE", "country=US"}


def test_a_window_without_rows_has_nulls_and_no_verdict(site):
    model = document(site, "model", task="fraud", model=RETIRED, window="6h")
    assert (model["status"], model["reading"]["verdict"]) == ("retired", "no_data")
    known = {name for name, value in model["statistics"].items() if value is not None}
    assert known == {"samples", "positives", "certain_misses"}
    assert (model["diagram"]["points"], model["change"], model["start"]) == ([], None, None)
    assert document(site, "model", task="fraud", model=RETIRED)["window"] == "all"


def test_alerts_can_be_narrowed(site):
    everything = document(site, "alerts")["alerts"]
    assert {alert["id"] for alert in everything} == {one.id for one in story().history.alerts()}
    chosen = document(site, "alerts", model=DRIFTING, segment="all", state="firing")["alerts"]
    assert {(one["model"], one["segment"], one["ended"]) for one in chosen} == {
        (DRIFTING, "all", None)
    }
    assert document(site, "alerts", model=STEADY)["alerts"] == []


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("model", 400, "?task=TASK&model=MODEL"),
        ("model?task=frod&model=x", 404, "The tasks are fraud, quiet."),
        ("model?task=fraud&model=x", 404, "no prediction from 'x'"),
        (f"model?task=fraud&model={STEADY}&segment=DE", 404, "in the segment 'DE'"),
        (f"model?task=fraud&model={STEADY}&window=2h", 404, "The windows are 6h, 12h, all."),
        ("overview?window=2h", 404, "no window '2h'"),
        ("alerts?state=on", 400, "firing or ended"),
    ],
)
def test_a_wrong_request_is_told_why(site, path, status, words):
    response = site.get(f"/api/v1/{path}")
    assert response.status == status
    assert words in response.json()["error"]


def test_an_answer_is_kept_only_until_something_changes(site):
    assert b"stopped moving" not in site.get("/").data
    site.view.moving = False
    assert b"stopped moving" in site.get("/").data
    document(site, "overview")
    site.view.snapshot = replace(story().firing, evaluated=0)
    assert document(site, "overview")["evaluated"] == "1970-01-01T00:00:00Z"


def test_the_manual_names_real_endpoints_and_keys(site):
    manual = (Path(__file__).parents[2] / "docs/pages.md").read_text()
    rows = dict(re.findall(r"^\| `GET /api/v1/(\w+)` \|.*\|(.*)\|$", manual, re.M))
    assert rows.keys() == document(site, "")["endpoints"].keys()
    keys = document(site, "model", task="fraud", model=STEADY).keys()
    assert set(re.findall(r"`(\w+)`", rows["model"])) <= keys


def test_a_window_is_dated_by_its_own_panes(site):
    first = story().rows["time"].min() // HOUR * HOUR
    end = story().firing.tasks["fraud"].settled_until
    for window, start in (("6h", end - 6 * HOUR), ("all", first + HOUR)):
        model = document(site, "model", task="fraud", model=STEADY, window=window)
        assert (model["start"], model["end"]) == (iso(start), iso(end))
