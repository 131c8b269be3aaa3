"""Every generated file, by its path under `deploy/`."""

import io
from pathlib import Path

from ruamel.yaml import YAML

from deploy.generate import fleet, model, monitor_rules, pipeline, verdict_rules
from deploy.generate.rules import JOB, PAGES

DEPLOY = Path(__file__).resolve().parents[1]
HEADER = f"""\
# Generated from deploy/generate by `make deploy-files`. Needs Prometheus 2.42 or later.
# To adapt a copy, replace {JOB} with your scrape job and {PAGES} with
# the address at which people reach calmon's pages.
"""


def _rules_file():
    groups = [
        {"name": "calmon-verdicts", "rules": verdict_rules.rules()},
        {"name": "calmon-monitor", "rules": monitor_rules.rules()},
    ]
    yaml, text = YAML(), io.StringIO()
    yaml.width = 4096
    yaml.indent(sequence=4, offset=2)
    yaml.dump({"groups": groups}, text)
    return HEADER + text.getvalue()


def generated_files():
    return {
        "prometheus/calmon.rules.yml": _rules_file(),
        "grafana/fleet.json": fleet.dashboard(),
        "grafana/model.json": model.dashboard(),
        "grafana/pipeline.json": pipeline.dashboard(),
    }
