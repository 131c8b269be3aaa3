import re

import pytest

from deploy.generate import verdict_rules
from deploy.generate.files import DEPLOY, generated_files
from monitor.config.load import parse_config
from monitor.feed.verdict import FEED_RULES
from tests.support.deploy import RULES, alert_rules, load, succeeded
from tests.support.servers.tools import promtool

TIMELINES = sorted(RULES.parent.glob("*_test.yml"))
ALERTS = alert_rules(load(RULES))


def test_committed_files_are_what_the_code_generates():
    for name, text in generated_files().items():
        assert (DEPLOY / name).read_text(encoding="utf-8") == text, "run `make deploy-files`"


def test_rules_are_valid():
    assert "SUCCESS" in succeeded(promtool("check", "rules", "--lint-fatal", RULES))


@pytest.mark.parametrize("timeline", TIMELINES, ids=lambda path: path.stem)
def test_timeline(timeline):
    assert "SUCCESS" in succeeded(promtool("test", "rules", timeline))


def test_every_alert_has_a_firing_and_a_silent_timeline():
    tested = {
        (check["alertname"], bool(check["exp_alerts"]))
        for timeline in TIMELINES
        for case in load(timeline)["tests"]
        for check in case["alert_rule_test"]
    }
    assert tested == {(name, firing) for name in ALERTS for firing in (True, False)}


def test_the_daemons_own_alerts_are_relayed_under_their_names():
    text = "tasks: {t: {predictions: {topic: p}, labels: {topic: l}, settle_after: 1d}}"
    defaults = {rule.name for rule in parse_config(text).tasks["t"].rules}
    assert set(verdict_rules.MODEL_ALERTS) == defaults
    assert set(verdict_rules.FEED_ALERTS) == set(FEED_RULES)


def test_every_alert_links_to_its_own_runbook_section():
    runbook = (DEPLOY.parent / "docs/runbook.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^## (Calibration\w+)$", runbook, re.MULTILINE)) == set(ALERTS)
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook_url"].endswith(f"/runbook#{name.lower()}")


def test_every_selector_names_the_job_so_that_the_chart_can_scope_it():
    for group in load(RULES)["groups"]:
        for rule in group["rules"]:
            names = r"[\w:]*calibration_[\w:]+|process_\w+|\bup\b|ALERTS"
            after = re.findall(rf"(?:{names})(.{{0,13}})", rule["expr"])
            assert set(after) == {'{job="calmon"'}, rule["expr"]
