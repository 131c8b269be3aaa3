"""`/metrics`, against the rows that the engine was given."""

import math
import re
import zlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_rel
from sklearn.metrics import brier_score_loss, precision_score

from monitor.alerts.push import PushHealth
from monitor.serve.metrics import daemon, series
from monitor.serve.metrics.columns import ColumnGauge
from monitor.serve.metrics.exposition import Exposition
from tests.support.servers.process import wait_until
from tests.support.servers.tools import promtool
from tests.support.serving import Shown, sample, serving
from tests.support.story import DRIFTING, RETIRED, STEADY, story

DOC = Path(__file__).parents[2] / "docs/metrics.md"


@pytest.fixture
def site():
    pushes = [PushHealth("http://127.0.0.1:9093", 1, 0, None)]
    with serving(Shown(story().firing, story().history, alertmanagers=pushes)) as site:
        yield site


def of(model, segment="all", **labels):
    return {"task": "fraud", "model": model, "segment": segment, **labels}


@pytest.mark.parametrize("state", ["empty", "healthy", "firing", "stale"])
def test_promtool_finds_no_fault_and_no_sample_is_nan_or_repeated(site, state):
    site.view.snapshot = getattr(story(), state)
    text = site.get("/metrics").data.decode()
    checked = promtool("check", "metrics", input=text)
    assert (checked.returncode, checked.stderr) == (0, "")
    metrics = site.metrics()
    assert len(metrics) == sum(not line.startswith("#") for line in text.splitlines())
    assert all(map(math.isfinite, metrics.values()))


@pytest.mark.parametrize("segment", ["all", "country=DE"])
def test_gauges_are_those_of_the_rows_in_the_window(site, segment):
    metrics, labels = site.metrics(), of(DRIFTING, segment, window="6h")
    p, y = story().window_rows(DRIFTING, segment, hours=6).select("p", "y").to_numpy().T
    expected = {
        "samples": len(p),
        "positives": y.sum(),
        "brier_score": brier_score_loss(y, p),
        "spiegelhalter_z": (y - p) @ (1 - 2 * p) / np.sqrt((1 - 2 * p) ** 2 @ (p * (1 - p))),
        "tjur_discrimination": p[y == 1].mean() - p[y == 0].mean(),
    }
    assert {name: metrics[sample(name, **labels)] for name in expected} == pytest.approx(expected)
    precision = metrics[sample("threshold_precision", threshold="0.5", **labels)]
    assert precision == pytest.approx(precision_score(y, p > 0.5))
    third = (p > 0.2) & (p <= 0.3)
    gap = pytest.approx((y - p)[third].mean()) if segment == "all" else None
    assert metrics.get(sample("bin_gap", bin="2", **labels)) == gap


def test_segments_get_bins_when_the_task_asks(site):
    snapshot = story().firing
    task = snapshot.tasks["fraud"]
    task = replace(task, config=task.config.model_copy(update={"segment_bins": True}))
    site.view.snapshot = replace(snapshot, tasks={"fraud": task})
    rows = story().window_rows(STEADY, "country=US", hours=6).filter(pl.col("p") <= 0.1)
    key = sample("bin_samples", **of(STEADY, "country=US", window="6h", bin="0"))
    assert site.metrics()[key] == len(rows)


def test_the_paired_test_is_exported_both_ways_round(site):
    metrics = site.metrics()
    for model, baseline in ((DRIFTING, STEADY), (STEADY, DRIFTING)):
        errors = [
            story().window_rows(name, hours=6).select((pl.col("y") - pl.col("p")) ** 2).to_series()
            for name in (model, baseline)
        ]
        labels = {"task": "fraud", "model": model, "baseline": baseline, "window": "6h"}
        assert metrics[sample("paired_t", **labels)] == pytest.approx(ttest_rel(*errors).statistic)


def test_alerts_and_statuses_follow_each_evaluation(site):
    def shown(state):
        site.view.snapshot = getattr(story(), state)
        metrics = site.metrics()
        statuses = [
            dict(labels)["status"]
            for (name, labels), value in metrics.items()
            if name == "calibration_status" and value and of(DRIFTING).items() <= labels
        ]
        rules = [(DRIFTING, "CalibrationZ"), (STEADY, "CalibrationZ"), ("", "CalibrationFeedStale")]
        alerts = [
            sample("alert", **of(model, rule=rule, severity="warning")) for model, rule in rules
        ]
        return statuses, [metrics[key] for key in alerts]

    assert shown("healthy") == (["ok"], [0, 0, 0])
    assert shown("firing") == (["firing"], [1, 0, 0])
    assert shown("stale") == (["stale"], [1, 0, 1])


def test_a_retired_series_has_no_gauges(site):
    assert RETIRED in {one.model for one in story().firing.tasks["fraud"].dormant}
    assert not [key for key in site.metrics() if RETIRED in dict(key[1]).values()]


def test_with_no_data_counters_are_zero_and_unknowns_are_absent(site):
    site.view.snapshot = story().empty
    metrics = site.metrics()
    assert metrics[sample("events_total", task="fraud", stream="labels", outcome="expired")] == 0
    assert (
        metrics[sample("lost_records_total", task="fraud", stream="labels", source="labels")] == 0
    )
    assert metrics[sample("task_status", task="fraud", status="waiting")] == 1
    for unknown in ("clock_timestamp_seconds", "coverage_ratio", "settled_timestamp_seconds"):
        assert sample(unknown, task="fraud") not in metrics


def test_only_what_changed_is_written_again(site, monkeypatch):
    written, text = [], ColumnGauge.text
    monkeypatch.setattr(ColumnGauge, "text", lambda self: written.append(self.name) or text(self))
    site.get("/metrics")
    assert "slope" in written
    written.clear()
    site.get("/metrics")
    assert written == []
    site.view.snapshot = replace(story().firing, evaluated=7_000_000)
    assert site.metrics()[sample("evaluation_timestamp_seconds")] == 7
    assert "slope" not in written


def test_the_compressed_scrape_is_one_gzip_member(site):
    """curl and browsers read no further than the first."""
    exposition = Exposition(site.view)
    for _ in range(2):
        member = zlib.decompressobj(wbits=31)
        text = member.decompress(b"".join(exposition.render(compress=True)))
        assert (member.eof, member.unused_data) == (True, b"")
        plain = b"".join(exposition.render(compress=False))
        assert text.partition(b"# HELP process_")[0] == plain.partition(b"# HELP process_")[0]


def test_a_real_prometheus_reads_the_compressed_scrape(site, prometheus):
    packed = site.request("GET", "/metrics", headers={"Accept-Encoding": "gzip"})
    assert packed.headers["Content-Encoding"] == "gzip"
    prometheus.configure([f"127.0.0.1:{site.server.port}"])
    wait_until(lambda: prometheus.query("calibration_build_info"))
    found = prometheus.query('calibration_samples{segment="all", window="6h"}')
    assert {labels["model"]: value for labels, value in found} == {
        model: len(story().window_rows(model, hours=6)) for model in (STEADY, DRIFTING)
    }


def test_the_manual_lists_every_metric_with_its_labels_and_help(site):
    helps = {
        series.RENAMED.get(name, name): text for name, text in (series.HELP | daemon.HELP).items()
    }
    documented, labelled = {}, {}
    for section in DOC.read_text().split("\n## ")[1:]:
        opening = re.search(
            r"(?:Each has the labels|These have) ((?:`\w+`(?:, | and )?)+)", section
        )
        for name, own, text in re.findall(r"^\| `(\w+)` \|(?:(.*)\|)? (.*) \|$", section, re.M):
            documented[name] = text
            labelled[name] = set(re.findall(r"`(\w+)`", (opening[1] if opening else "") + own))
    assert documented.keys() == helps.keys()
    assert [name for name, text in helps.items() if not documented[name].startswith(text)] == []

    served = defaultdict(set)
    for name, labels in site.metrics():
        if name.startswith("calibration_"):
            served[name.removeprefix("calibration_")] |= dict(labels).keys()
    assert len(served) > 0.9 * len(documented)
    assert served == {name: labelled[name] for name in served}
