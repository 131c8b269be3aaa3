"""The shipped Alertmanager config, in a real Alertmanager."""

import pytest
import urllib3

from tests.support.deploy import ROUTING, succeeded
from tests.support.servers.monitoring import Alertmanager
from tests.support.servers.process import wait_until
from tests.support.servers.tools import amtool


@pytest.fixture(scope="module")
def server():
    alertmanager = Alertmanager()
    (alertmanager.folder / "alertmanager.yml").write_text(ROUTING.read_text())
    with alertmanager:
        yield alertmanager


def fire(server, task, *label_sets):
    alerts = [{"labels": {"task": task, "severity": "warning", **each}} for each in label_sets]
    assert urllib3.request("POST", f"{server.url}/api/v2/alerts", json=alerts).status == 200


def states(server, task):
    alerts = server.get("/api/v2/alerts", filter=f'task="{task}"').json()
    return {alert["labels"]["alertname"]: alert["status"]["state"] for alert in alerts}


@pytest.mark.parametrize("model", [["model=v1"], []])
@pytest.mark.parametrize(("severity", "receiver"), [("critical", "pages"), ("warning", "tickets")])
def test_severity_picks_the_receiver(model, severity, receiver):
    labels = ["alertname=CalibrationZ", f"severity={severity}", *model]
    routed = amtool("config", "routes", "test", f"--config.file={ROUTING}", *labels)
    assert succeeded(routed).strip() == receiver


def test_a_models_rules_and_segments_make_one_group(server):
    fire(
        server,
        "grouped",
        {"alertname": "CalibrationZ", "model": "v1", "segment": "all"},
        {"alertname": "MyOwnRule", "model": "v1", "segment": "country=fr"},
        {"alertname": "CalibrationZ", "model": "v2", "segment": "all"},
        {"alertname": "CalibrationIdsReused", "model": "", "segment": "all"},
    )

    def sizes():
        groups = server.get("/api/v2/alerts/groups", filter='task="grouped"').json()
        return [(group["labels"].get("model", ""), len(group["alerts"])) for group in groups]

    wait_until(lambda: sum(size for _, size in sizes()) == 4)
    assert sorted(sizes()) == [("", 1), ("v1", 2), ("v2", 1)]


@pytest.mark.parametrize("origin", [{}, {"job": "calmon", "namespace": "ml"}], ids=["push", "rule"])
def test_a_feed_fault_inhibits_only_its_own_tasks_model_alerts(server, origin):
    broken, sound = f"broken{len(origin)}", f"sound{len(origin)}"
    drift = {"alertname": "CalibrationDrift", "model": "v1", **origin}
    fire(server, sound, drift, {"alertname": "CalibrationSeriesLimit", "model": "", **origin})
    fire(server, broken, drift, {"alertname": "CalibrationLabelsMissing", "model": "", **origin})
    wait_until(lambda: states(server, broken)["CalibrationDrift"] == "suppressed")
    assert states(server, broken)["CalibrationLabelsMissing"] == "active"
    assert set(states(server, sound).values()) == {"active"}


def test_a_cause_inhibits_its_symptom(server):
    fire(
        server, "cut", {"alertname": "CalibrationSourceDown"}, {"alertname": "CalibrationFeedStale"}
    )
    wait_until(lambda: states(server, "cut")["CalibrationFeedStale"] == "suppressed")
    assert states(server, "cut")["CalibrationSourceDown"] == "active"
