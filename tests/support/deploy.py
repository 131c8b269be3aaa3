"""The shipped deployment files, as tests read them."""

import json

from ruamel.yaml import YAML

from deploy.generate.files import DEPLOY
from tests.support.servers.kubernetes import client

CHART = DEPLOY / "helm/calmon"
RULES = DEPLOY / "prometheus/calmon.rules.yml"
ROUTING = DEPLOY / "alertmanager/alertmanager.yml"


def load(source):
    return YAML(typ="safe").load(source)


def alert_rules(rules_file):
    rules = (rule for group in rules_file["groups"] for rule in group["rules"])
    return {rule["alert"]: rule for rule in rules if "alert" in rule}


def template(values, release="calmon", namespace="models"):
    arguments = ("template", release, CHART, "--namespace", namespace, "--values", "-")
    return client("helm", *arguments, input=json.dumps(values))


def succeeded(process):
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def objects(manifests):
    """By `Kind/name`."""
    documents = YAML(typ="safe").load_all(manifests)
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in documents if each}
