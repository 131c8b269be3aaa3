import json
import tomllib

import pytest

from deploy.generate.files import DEPLOY
from tests.support.deploy import CHART, RULES, alert_rules, load, objects, succeeded, template
from tests.support.servers.kubernetes import ApiServer, client
from tests.support.servers.tools import promtool

TASK = {
    "predictions": [{"topic": "scores"}, {"topic": "more-scores"}],
    "labels": {"topic": "chargebacks"},
    "settle_after": "30d",
    "start": "2026-01-01T00:00:00Z",
    "max_series": 1_000_000,
}
EVERYTHING = {
    "config": {"http": {"external_url": "https://ops.example/calmon"}, "tasks": {"fraud": TASK}},
    "env": [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "kafka", "key": "token"}}}],
    "secretMounts": ["kafka.tls"],
    "failover": {"enabled": True},
    "serviceMonitor": {"enabled": True, "labels": {"release": "stack"}},
    "prometheusRule": {"enabled": True, "labels": {"release": "stack"}},
    "dashboards": {"enabled": True},
    "networkPolicy": {"enabled": True, "egress": [{"ports": [{"port": 9092}]}]},
    "nodeSelector": {"disk": "ssd"},
}
SCALED_OUT = {"scaleOut": {"enabled": True, "replicas": 5}}


def operator_definition(kind):
    """Makes the Prometheus Operator's kind known, without its schema."""
    plural = f"{kind.lower()}s"
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "names": {"kind": kind, "plural": plural},
            "scope": "Namespaced",
            "versions": [version],
        },
    }


@pytest.fixture(scope="module")
def cluster():
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    namespace = {"apiVersion": "v1", "kind": "Namespace"}
    namespace["metadata"] = {"name": "models", "labels": labels}
    setup = [namespace, *map(operator_definition, ("ServiceMonitor", "PrometheusRule"))]
    with ApiServer() as server:
        succeeded(server.kubectl("create", "-f", "-", input="\n".join(map(json.dumps, setup))))
        succeeded(server.kubectl("wait", "--for=condition=Established", "crd", "--all"))
        yield server


@pytest.fixture(scope="module")
def everything():
    return objects(succeeded(template(EVERYTHING)))


def dry_run(cluster, manifests):
    arguments = ("-n", "models", "--dry-run=server", "--warnings-as-errors", "-f", "-")
    return cluster.kubectl("apply", *arguments, input=manifests)


def test_lint():
    assert "0 chart(s) failed" in succeeded(client("helm", "lint", "--strict", CHART))


def test_the_chart_ships_this_version():
    version = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]["version"]
    assert load(CHART / "Chart.yaml")["appVersion"] == version


def test_the_plain_manifests_are_the_charts_defaults():
    assert (DEPLOY / "kubernetes/calmon.yaml").read_text() == succeeded(template({})), (
        "run `make deploy-files`"
    )


@pytest.mark.parametrize("values", [{}, EVERYTHING, SCALED_OUT], ids=["default", "all", "scaled"])
def test_passes_the_restricted_dry_run(cluster, values):
    assert "statefulset.apps/calmon" in succeeded(dry_run(cluster, succeeded(template(values))))


def test_the_dry_run_would_refuse_root(cluster):
    refused = dry_run(cluster, succeeded(template({"podSecurityContext": {"runAsUser": 0}})))
    assert refused.returncode
    assert "PodSecurity" in refused.stderr


def test_installs_and_upgrades(cluster, tmp_path):
    def deploy(chart, values):
        arguments = ("upgrade", "--install", "live", chart, "-n", "models", "-f", "-")
        succeeded(cluster.helm(*arguments, input=json.dumps(values)))
        found = cluster.kubectl("get", "-n", "models", "statefulset/live-calmon", "-o", "json")
        return json.loads(succeeded(found))["spec"]

    succeeded(client("helm", "package", CHART, "--version=9.0.0", "--app-version=9", cwd=tmp_path))
    specs = [
        deploy(CHART, {}),
        deploy(tmp_path / "calmon-9.0.0.tgz", EVERYTHING),
        deploy(tmp_path / "calmon-9.0.0.tgz", SCALED_OUT),
    ]
    assert [spec["replicas"] for spec in specs] == [1, 2, 5]
    assert specs[1]["template"]["spec"]["containers"][0]["image"] == "calmon:9"
    restarts = {spec["template"]["metadata"]["annotations"]["checksum/config"] for spec in specs}
    assert len(restarts) == 3


def test_the_pod_has_no_token_and_a_read_only_root(everything):
    pod = everything["StatefulSet/calmon"]["spec"]["template"]["spec"]
    assert pod["automountServiceAccountToken"] is False
    assert pod["containers"][0]["securityContext"]["readOnlyRootFilesystem"] is True
    assert everything["PodDisruptionBudget/calmon"]["spec"]["maxUnavailable"] == 1


def test_the_service_monitor_scrapes_each_replica_once(everything):
    monitor = everything["ServiceMonitor/calmon"]["spec"]
    (service,) = [
        each["spec"]
        for each in everything.values()
        if each["kind"] == "Service"
        and monitor["selector"]["matchLabels"].items() <= each["metadata"]["labels"].items()
    ]
    pod = everything["StatefulSet/calmon"]["spec"]["template"]["metadata"]
    assert service["selector"].items() <= pod["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["ports"][0]["name"]


def test_the_rules_are_the_shipped_ones_scoped_to_the_release(tmp_path):
    wiki = {"prometheusRule": {"enabled": True, "runbookUrl": "https://wiki.example/calmon"}}
    rendered = objects(succeeded(template(EVERYTHING | wiki, release="risk")))
    spec = rendered["PrometheusRule/risk-calmon"]["spec"]
    (tmp_path / "rules.yml").write_text(json.dumps(spec))
    succeeded(promtool("check", "rules", tmp_path / "rules.yml"))
    job = rendered["ServiceMonitor/risk-calmon"]["spec"]["endpoints"][0]["relabelings"][0]
    scope = f'job="{job["replacement"]}", namespace="models"'
    rules = alert_rules(spec)
    assert {name: rule["expr"] for name, rule in rules.items()} == {
        name: rule["expr"].replace('job="calmon"', scope)
        for name, rule in alert_rules(load(RULES)).items()
    }
    links = rules["CalibrationZ"]["annotations"]
    assert links["runbook_url"] == "https://wiki.example/calmon#calibrationz"
    assert links["dashboard_url"].startswith("https://ops.example/calmon/model?task=")


def test_the_dashboards_are_the_shipped_ones(everything):
    shipped = {f"calmon-{file.name}": file.read_text() for file in DEPLOY.glob("grafana/*.json")}
    assert len(shipped) == 3
    assert everything["ConfigMap/calmon-dashboards"]["data"] == shipped


def with_task(mode, **changes):
    return {mode: {"enabled": True}, "config": {"tasks": {"fraud": TASK | changes}}}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"persistance": {}}, "persistance"),
        ({"config": {"tasks": {"fraud": {"predictions": {}, "labels": {}}}}}, "settle_after"),
        ({"config": {"state_dir": "state"}}, "the chart sets state_dir"),
        ({"config": {"alertmanager": {"password": "hunter2"}}}, "config.alertmanager.password"),
        (with_task("failover", start=""), "config.tasks.fraud.start"),
        (with_task("failover", labels={"folder": "/in"}), "config.tasks.fraud.labels has no topic"),
        (with_task("scaleOut", predictions=[{"http": True}]), "fraud.predictions has no topic"),
        (with_task("failover") | SCALED_OUT, "choose failover or scaleOut"),
        (
            {"failover": {"enabled": True}, "config": {"alertmanager": {"urls": ["http://am"]}}},
            "remove config.alertmanager.urls",
        ),
    ],
)
def test_unsafe_values_are_refused_by_name(values, message):
    refused = template(values)
    assert refused.returncode
    assert message in refused.stderr
    assert "hunter2" not in refused.stderr
