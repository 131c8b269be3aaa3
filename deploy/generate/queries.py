"""PromQL that the dashboards share.

Statistics, verdicts and event counters are the same on every replica, so they are read with `max`.
Lag, disk and process figures are each replica's own.
"""

from deploy.generate.panels import (
    status_code,
)

JOB = 'job="$job", namespace="$namespace"'
TASKS = f'{JOB}, task=~"$task"'
MODEL = f'{JOB}, task="$task", model="$model"'
SERIES = f'{MODEL}, segment="$segment"'
WINDOW = 'window="$window"'
GUARDED_MARKS = [(3, "yellow"), (5, "red")]


def gauge(name, matchers, by=""):
    grouping = f" by ({by}) " if by else ""
    return f"max{grouping}(calibration_{name}{{{matchers}}})"


def per_second(name, matchers, by):
    """A fleet-wide counter's rate, summed over the labels that are not in `by`."""
    rate = f"rate(calibration_{name}_total{{{matchers}}}[$__rate_interval])"
    return f"max by ({by}) (sum by (instance, {by}) ({rate}))"


def model_link(**fixed):
    values = {
        key: f"${{__data.fields.{key}:percentencode}}" for key in ("task", "model", "segment")
    }
    query = "&".join(f"var-{key}={value}" for key, value in (values | fixed).items())
    kept = (f"${{{name}:queryparam}}" for name in ("datasource", "job", "namespace", "window"))
    return f"/d/calmon-model?{query}&{'&'.join(kept)}&${{__url_time_range}}"


def comparison(matchers, by):
    statistics = {
        "Guarded Z": "guarded_z",
        "Observed / expected": "observed_expected_ratio",
        "Slope": "slope",
        "Brier score": "brier_score",
        "Rows": "samples",
    }
    return {
        "Status": status_code("calibration_status", matchers, by),
        **{title: gauge(name, f"{matchers}, {WINDOW}", by) for title, name in statistics.items()},
    }
