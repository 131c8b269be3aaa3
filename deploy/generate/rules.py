"""What the Prometheus rules share."""

from textwrap import dedent

from ruamel.yaml.scalarstring import LiteralScalarString

# The chart replaces these three strings with its own.
JOB = 'job="calmon"'
PAGES = "http://127.0.0.1:9470"
RUNBOOK = f"{PAGES}/runbook"

DEPLOYMENT = "namespace, job"
REPLICA = f"{DEPLOYMENT}, instance"
EVALUATED = f"calibration_evaluation_timestamp_seconds{{{JOB}}}"


def block(text):
    text = dedent(text).strip()
    return LiteralScalarString(text) if "\n" in text else text


def alert(name, expression, summary, description, *, severity=None, wait=None, keep=None, **links):
    rule = {
        "alert": name,
        "expr": block(expression),
        "for": wait,
        "keep_firing_for": keep,
        "labels": severity and {"severity": severity},
        "annotations": {
            "summary": summary,
            "description": description,
            "runbook_url": f"{RUNBOOK}#{name.lower()}",
            **links,
        },
    }
    return {key: value for key, value in rule.items() if value}
