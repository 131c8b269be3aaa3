"""The shipped rules, routing and dashboards against running daemons."""

import json
import re
import signal
from urllib.parse import urlsplit

import pytest

from deploy.generate.files import DEPLOY
from tests.support.deploy import ROUTING, RULES, load
from tests.support.drifting import Calmon, Drifting
from tests.support.servers.monitoring import Alertmanager, Prometheus
from tests.support.servers.process import wait_until

DASHBOARDS = sorted(DEPLOY.glob("grafana/*.json"))


def hurried_alertmanager():
    """The shipped routing without its waits, and with a webhook for each receiver."""
    server, config = Alertmanager(), load(ROUTING)
    for route in config["route"]["routes"]:
        route |= {"group_wait": "0s", "group_interval": "1s"}
    for receiver in config["receivers"]:
        receiver["webhook_configs"] = [{"url": server.webhook.url}]
    (server.folder / "alertmanager.yml").write_text(json.dumps(config))
    return server


def test_drift_reaches_a_webhook_and_outlasts_a_crash(kafka, prometheus):
    traffic, daemon = Drifting(kafka), Calmon()
    config = daemon.folder / "config.yaml"
    config.write_text(traffic.config(daemon.port, "state"))
    with daemon, hurried_alertmanager() as alertmanager:
        webhook = alertmanager.webhook
        targets = [f"127.0.0.1:{alertmanager.port}"]
        prometheus.configure([daemon.address], rule_files=[RULES], alertmanagers=targets)

        alert = webhook.wait_for("firing", 240, alertname="CalibrationZ", model="drifted")
        assert alert["labels"]["severity"] == "warning"
        assert re.search(
            r"1h, has \d+ rows. Positives are 1\.\d+", alert["annotations"]["description"]
        )
        page = urlsplit(alert["annotations"]["dashboard_url"])
        assert b"drifted" in daemon.get(f"{page.path}?{page.query}").data
        runbook = urlsplit(alert["annotations"]["runbook_url"])
        assert f'id="{runbook.fragment}"' in daemon.get(runbook.path).data.decode()

        daemon.stop(kill=True)
        wait_until(lambda: prometheus.value("max_over_time(up[3s])") == 0)
        daemon.start()
        serving = "count_over_time(calibration_evaluation_timestamp_seconds[4s]) >= 4"
        wait_until(lambda: prometheus.value(serving))
        assert not webhook.received("resolved")

        config.write_text(traffic.config(daemon.port, "state", alerts=[]))
        daemon.process.send_signal(signal.SIGHUP)
        webhook.wait_for("resolved", alertname="CalibrationZ", model="drifted")
        assert {each["labels"].get("model") for each in webhook.alerts} == {"drifted"}


@pytest.fixture(scope="module")
def demo():
    """A Prometheus that has watched the demo until a model alerts."""
    daemon = Calmon()
    daemon.arguments = ("demo", "--listen", daemon.address)
    with daemon, Prometheus([daemon.address]) as prometheus:
        alerting = 'min_over_time(calibration_alert{model!="", segment="all"}[2s]) == 1'
        wait_until(lambda: prometheus.query(alerting), 240, 0.5)
        wait_until(lambda: prometheus.query("rate(calibration_events_total[1m])"))
        yield prometheus


def filled(query, values):
    return re.sub(r"\$(\w+)", lambda match: values[match[1]], query)


def chosen_values(dashboard, prometheus):
    """Fill the variables in order as Grafana does, but pick a model that is alerting."""
    (alerting, _), *_ = prometheus.query('calibration_alert{model!="", segment="all"} == 1')
    values = {"__rate_interval": "1m"}
    for variable in dashboard["templating"]["list"][1:]:
        query = re.fullmatch(r"label_values\((.*), (\w+)\)", filled(variable["query"], values))
        options = sorted({labels.get(query[2], "") for labels, _ in prometheus.query(query[1])})
        assert options, variable["name"]
        picked = alerting.get(variable["name"], options[0])
        assert picked in options
        values[variable["name"]] = variable.get("allValue", picked)
    return values


def queries_of(dashboard):
    yield "annotations", dashboard["annotations"]["list"][0]["expr"]
    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            yield f"{panel['title']} {target['refId']}", target["expr"]


@pytest.mark.parametrize("path", DASHBOARDS, ids=lambda path: path.stem)
def test_every_dashboard_query_returns_data(demo, path):
    dashboard = json.loads(path.read_text())
    values = chosen_values(dashboard, demo)
    empty = [name for name, query in queries_of(dashboard) if not demo.query(filled(query, values))]
    assert empty == []


@pytest.mark.parametrize("path", DASHBOARDS, ids=lambda path: path.stem)
def test_no_dashboard_query_invents_data(demo, path):
    dashboard = json.loads(path.read_text())
    values = chosen_values(dashboard, demo) | {"job": "gone"}
    assert [
        name for name, query in queries_of(dashboard) if demo.query(filled(query, values))
    ] == []


def test_every_metric_that_a_rule_reads_is_exported(demo):
    read = set(re.findall(r"(?<![:\w])(?:calibration|process)_\w+(?=\{)", RULES.read_text()))
    assert len(read) > 10
    # This one has a series per Alertmanager, and the demo pushes to none.
    assert {name for name in read if not demo.query(name)} <= {"calibration_pushes_total"}
