"""The pages in a real browser."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from monitor import evaluate
from monitor.report.html import replay_html, report_html
from tests.support.browser import DESKTOP, PHONE, chromium
from tests.support.serving import Shown, serving
from tests.support.story import DRIFTING, RETIRED, STEADY, story

PREFIX = "/ops/calmon"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def site():
    with serving(Shown(story().firing, story().history), prefix=PREFIX) as site:
        yield site


@pytest.fixture
def page(browser, site):
    """It fails a test in which the browser complains, runs a script or leaves the prefix."""
    page, faults = browser.new_page(viewport=DESKTOP), []
    allowed = (f"{site.url}{PREFIX}", "file:", "data:")
    page.on("console", lambda message: "404" in message.text or faults.append(message.text))
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    page.on(
        "request", lambda request: request.url.startswith(allowed) or faults.append(request.url)
    )
    yield page
    page.close()
    assert faults == []


def model_path(model, **query):
    return "model?" + urlencode({"task": "fraud", "model": model, **query})


def check_sound(page):
    assert page.locator("script").count() == 0
    assert not re.search(r"\b(nan|inf|None|undefined\b(?!, not))\b", page.inner_text("body"))
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("state", ["empty", "first", "healthy", "firing", "stale"])
def test_every_page_fits_a_phone_in_every_state(site, page, state):
    site.view.snapshot = getattr(story(), state)
    models = {one.model for one in site.view.snapshot.tasks["fraud"].series}
    page.set_viewport_size(PHONE)
    for path in ("", "runbook", *map(model_path, models)):
        assert page.goto(f"{site.url}{PREFIX}/{path}").status == 200
        check_sound(page)


@pytest.mark.parametrize("state", ["empty", "first", "stale"])
def test_nothing_is_green_without_fresh_evidence(site, page, state):
    site.view.snapshot = getattr(story(), state)
    page.goto(f"{site.url}{PREFIX}/")
    expect(page.locator("#task-fraud > .title .pill")).to_have_text(re.compile("waiting|stale"))
    assert page.locator(".ok").count() == 0


def test_from_the_overview_to_the_diagnosis_to_the_runbook(site, page):
    page.goto(site.url + PREFIX)
    worst = page.locator("#task-fraud table.series tbody tr").first
    expect(worst.locator(".pill")).to_have_text("firing")
    worst.get_by_role("link").click()
    expect(page.locator("h1")).to_contain_text(DRIFTING)
    assert DRIFTING in page.title()
    expect(page.locator(".headline")).to_have_text("Strong evidence of miscalibration.")
    expect(page.locator("svg .alerting path").first).to_be_visible()
    expect(page.locator(".pill.provisional")).to_be_visible()

    page.get_by_role("link", name="12h", exact=True).click()
    expect(page.locator("[aria-current]")).to_have_text("12h")
    expect(page.locator("h1")).to_contain_text(DRIFTING)
    page.locator(".notice p", has_text="CalibrationZ").get_by_role("link").click()
    expect(page.locator("h2:target")).to_have_text("CalibrationZ")
    page.get_by_role("link", name="calmon", exact=True).click()
    assert page.url == f"{site.url}{PREFIX}/"


def test_the_diagram_draws_each_bin_where_the_rows_put_it(site, page):
    page.goto(f"{site.url}{PREFIX}/{model_path(DRIFTING, window='6h')}")
    drawn = page.get_by_role("img", name="Reliability diagram").evaluate(
        """svg => {
          const box = svg.querySelector('.reference path').getBBox();
          return [...svg.querySelectorAll('circle')].map(dot => [
            (dot.cx.baseVal.value - box.x) / box.width,
            1 - (dot.cy.baseVal.value - box.y) / box.height]);
        }"""
    )
    rows = story().window_rows(DRIFTING, hours=6)
    bins = rows.select("p", "y", bin=(rows["p"] * 10).ceil()).group_by("bin").mean().sort("bin")
    assert sorted(drawn) == [pytest.approx(row, abs=1e-4) for row in bins.select("p", "y").rows()]


def test_a_series_without_rows_draws_no_diagram(site, page):
    page.goto(f"{site.url}{PREFIX}/{model_path(RETIRED, window='6h')}")
    expect(page.locator(".headline")).to_contain_text("no labelled predictions")
    assert page.get_by_role("img", name="Reliability diagram").count() == 0


def test_a_wrong_address_stays_text_and_leads_back(site, page):
    assert page.goto(f"{site.url}{PREFIX}/{model_path('<img src=x>')}").status == 404
    expect(page.locator("main")).to_contain_text("<img src=x>")
    page.goto(f"{site.url}{PREFIX}/no/such/page")
    page.get_by_role("link", name="All models").click()
    assert page.url == f"{site.url}{PREFIX}/"


def test_a_saved_replay_stands_alone(page, tmp_path):
    saved = tmp_path / "replay.html"
    saved.write_text(replay_html(story().stale, story().history), encoding="utf-8")
    page.set_viewport_size(PHONE)
    page.goto(saved.as_uri())
    check_sound(page)
    alerts = page.locator(".card").first
    assert alerts.locator("tbody tr").count() == len(story().history.alerts())
    assert page.locator("a:not([href^='#'])").count() == 0
    alerts.get_by_role("link", name=DRIFTING, exact=True).first.click()
    expect(page.locator("section:target h1")).to_have_text(DRIFTING)


def test_a_saved_report_stands_alone(page, tmp_path):
    steady, drifting = (story().window_rows(model, hours=6) for model in (STEADY, DRIFTING))
    report = evaluate(
        {STEADY: steady["p"], DRIFTING: drifting["p"]},
        steady["y"],
        segments={"<b>": steady["country"]},
        time=steady["time"],
        period="hour",
    )
    saved = tmp_path / "report.html"
    saved.write_text(report_html(report), encoding="utf-8")
    page.set_viewport_size(PHONE)
    page.goto(saved.as_uri())
    check_sound(page)
    expect(page.locator("h2")).to_have_text([STEADY, DRIFTING])
    expect(page.get_by_text("<b>=DE")).to_have_count(2)
    expect(page.get_by_role("img", name="spiegelhalter_z over time")).to_have_count(2)
