"""A new user's first minutes, against a real broker and the real daemon."""

import subprocess
import sys
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
import urllib3
from prometheus_client.parser import text_string_to_metric_families
from sklearn.metrics import brier_score_loss

from tests.support.feeds import calmon, feeds
from tests.support.servers.process import free_port, wait_until


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Daemon:
    def __init__(self, process, port):
        self.process, self.url = process, f"http://127.0.0.1:{port}"

    def metric(self, name, **labels):
        assert self.process.poll() is None
        try:
            text = urllib3.request("GET", f"{self.url}/metrics", retries=False).data.decode()
        except urllib3.exceptions.HTTPError:
            return None
        samples = (one for family in text_string_to_metric_families(text) for one in family.samples)
        found = (one for one in samples if one.name == f"calibration_{name}")
        return next((one.value for one in found if labels.items() <= one.labels.items()), None)

    def wait_for(self, value, name, **labels):
        wait_until(lambda: self.metric(name, **labels) == value, seconds=240, interval=0.2)


@contextmanager
def running():
    """Run config.yaml, only on a free port and at a quicker pace."""
    port = free_port()
    more = f"http: {{listen: '127.0.0.1:{port}'}}\nevaluate_every: 200ms\n"
    Path("run.yaml").write_text(Path("config.yaml").read_text() + more)
    with subprocess.Popen([sys.executable, "-m", "monitor", "run", "--config", "run.yaml"]) as run:
        try:
            yield Daemon(run, port)
        finally:
            run.kill()


def test_from_unknown_topics_to_gauges_takes_init_one_edit_check_and_run(kafka, capsys):
    predictions, labels = feeds(days=0.5)
    scores, outcomes = kafka.topic("scores", 3), kafka.topic("outcomes", 2)
    kafka.produce(scores, predictions.write_ndjson().splitlines())
    kafka.produce(outcomes, labels.sort("decided_at").write_ndjson().splitlines())

    options = ("--bootstrap-servers", kafka.bootstrap_servers, "--predictions", scores)
    assert calmon(capsys, "init", *options, "--labels", outcomes)[0] == 0
    text = Path("config.yaml").read_text()
    assert text.count("CHANGE_ME") == 1
    Path("config.yaml").write_text(text.replace("CHANGE_ME", "6h"))
    code, report = calmon(capsys, "check")
    assert (code, "warning" in report, Path("state").exists()) == (0, False, False)

    # The whole hours from the first negative's prediction to six hours before the last label.
    start = labels["decided_at"].min() - timedelta(minutes=50)
    end = labels["decided_at"].max() - timedelta(hours=6)
    pane = pl.col("scored_at").dt.truncate("1h")
    rows = predictions.with_columns(labels["verdict"] == "fraud")
    rows = rows.filter(pane >= start, pane + timedelta(hours=1) <= end)
    with running() as daemon:
        series = {"model": "gbm", "segment": "all", "window": "all"}
        daemon.wait_for(len(rows), "samples", **series)
        assert daemon.metric("positives", **series) == rows["verdict"].sum()
        expected = brier_score_loss(rows["verdict"], rows["fraud_score"])
        assert daemon.metric("brier_score", **series) == pytest.approx(expected, rel=1e-9)


def test_a_file_and_an_acknowledged_post_count_once_across_a_crash():
    Path("drop").mkdir()
    Path("drop/a.csv").write_text("id,probability\n1,0.2\n2,0.7\n")
    sources = "predictions: {folder: drop, quiet_for: 100ms}, labels: {http: true}"
    Path("config.yaml").write_text(f"tasks: {{a: {{{sources}, settle_after: 1h}}}}\n")
    accepted = {"name": "events_total", "outcome": "accepted"}
    with running() as daemon:
        daemon.wait_for(2, stream="predictions", **accepted)
        body = [{"id": 1, "label": 0}, {"id": 2, "label": "?"}]
        reply = urllib3.request(
            "POST", f"{daemon.url}/api/v1/tasks/a/labels", json=body, timeout=60
        )
    assert reply.json()["rejected"] == {"bad_label": {"count": 1, "rows": [2]}}

    Path("drop/a.csv").rename("drop/renamed.csv")
    Path("drop/b.csv").write_text("id,probability\n3,0.5\n")
    with running() as daemon:
        daemon.wait_for(3, stream="predictions", **accepted)
        assert daemon.metric("events_total", stream="predictions", outcome="duplicate") == 0
        assert daemon.metric(stream="labels", **accepted) == 1
        assert daemon.metric("rejects_total", reason="bad_label") == 1
