import os
import re
from datetime import timedelta

import polars as pl
import pytest

from monitor.app.onboarding import thinning
from monitor.sources.files import json_values
from tests.support.feeds import calmon, feeds
from tests.support.servers.process import free_port

CONFIG = """\
tasks:
  fraud:
    predictions:
      folder: scores
      fields: {id: txn, model: model_name, probability: fraud_score, time: scored_at}
      segments: [country]
    labels:
      folder: outcomes
      fields: {id: payment, label: verdict, time: decided_at}
      label_values: {positive: fraud, negative: legit}
    settle_after: 6h
"""
PREDICTIONS, LABELS = feeds()


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(config=CONFIG, *options, predictions=PREDICTIONS, labels=LABELS):
        for name, frame in (("scores", predictions), ("outcomes", labels)):
            (tmp_path / name).mkdir(exist_ok=True)
            frame.write_ndjson(tmp_path / name / "a.jsonl")
        (tmp_path / "config.yaml").write_text(config)
        return calmon(capsys, "check", *options)

    return run


def test_a_sound_config_is_described_and_nothing_is_written(check):
    code, text = check()
    positives = LABELS["verdict"].eq("fraud").sum()
    assert code == 0
    assert f"id='t0'  model='gbm'  probability={PREDICTIONS['fraud_score'][0]}  time=" in text
    assert "100% of labels find a prediction (4,000 of 4,000 sampled)" in text
    assert f"{positives:,} positive labels: half came within 5.5h and 99% within 5.5h; 0%" in text
    assert f"{4000 - positives:,} negative labels: half came within 50m" in text
    assert "0% of predictions reuse an id" in text
    assert "4 series from 1 model" in text
    # 800 events a day for three days, at 44 bytes.
    assert float(re.search(r"about ([\d.]+) kB of disk", text)[1]) == pytest.approx(105.6, rel=0.02)
    assert text.endswith("config.yaml is ready for `calmon run`.\n")
    assert sorted(os.listdir()) == ["config.yaml", "outcomes", "scores"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("old", "new", "code", "message"),
    [
        ("id: payment", "id: case_id", 2, "0% of labels find a prediction"),
        ("id: txn", "id: customer_id", 2, "of predictions reuse an id"),
        (
            "settle_after: 6h",
            "settle_after: 1h",
            2,
            "100% after `settle_after` (1h). Raise it to at least 6h",
        ),
        ("settle_after: 6h", "settle_after: 30d", 0, "the records read span only 10d"),
        ("after: 6h", "after: 10m\n    horizon: 10m", 2, "further from their prediction than"),
        ("fraud_score", "amount", 2, "set `probability_scale: 100`"),
        ("fraud_score", "score", 2, "there is no column `score`"),
        ("negative: legit", "negative: good", 2, "`verdict` is 'legit'"),
        ("fraud, negative: legit", "legit, negative: fraud", 0, "scores positives lower"),
        ("negative: legit", "negative: 0, pending: legit", 2, "set `missing_label: negative`"),
        ("time: decided_at", "time: created_at", 0, "dated no later than their prediction"),
        ("[country]", "[txn]", 0, "4,001 series from 1 model, over `max_series`"),
        ("[country]", "[country]\n      keep: {country: XX}", 2, "skipped: 4,000 filtered"),
        ("folder: outcomes", "folder: absent", 2, "cannot list absent"),
        ("folder: outcomes", "http: true", 0, "the join is untested"),
    ],
)
def test_a_mistake_is_named(check, old, new, code, message):
    found, text = check(CONFIG.replace(old, new))
    assert message in text
    assert found == code


def test_times_in_the_future_are_an_error(check):
    code, text = check(labels=LABELS.with_columns(pl.col("decided_at") + timedelta(days=30)))
    assert code == 2
    assert "4,000 rejected as future_time (100%)" in text


def test_redelivery_and_a_second_model_are_no_reuse(check):
    rival = PREDICTIONS.with_columns(model_name=pl.lit("rival"))
    code, text = check(predictions=pl.concat([PREDICTIONS, PREDICTIONS, rival]))
    assert code == 0
    assert " 0% of predictions reuse" in text
    assert "8 series from 2 models" in text


def test_thinning_keeps_the_share_of_labels_that_join(check, monkeypatch):
    monkeypatch.setattr(thinning, "MAX_EVENTS", 1_000)
    monkeypatch.setattr(json_values, "BLOCK_BYTES", 50_000)
    _, text = check(predictions=PREDICTIONS.filter(pl.int_range(pl.len()) % 5 < 3))
    share, sampled = re.search(r"([\d.]+)% of labels find .* of (\d+) sampled", text).groups()
    assert 300 < int(sampled) <= 1_000
    assert float(share) == pytest.approx(60, abs=6)


def test_one_id_for_everything_is_seen_through_thinning(check, monkeypatch):
    monkeypatch.setattr(thinning, "MAX_EVENTS", 2_000)
    code, text = check(
        CONFIG.replace("id: txn", "id: model_name").replace("id: payment", "id: verdict")
    )
    assert code == 2
    assert "of predictions reuse an id" in text


def test_reading_stops_in_time_and_then_no_match_is_only_a_warning(check, monkeypatch):
    monkeypatch.setattr(json_values, "BLOCK_BYTES", 50_000)
    code, text = check(CONFIG.replace("id: payment", "id: case_id"), "--seconds", "1e-9")
    assert code == 0
    assert "read the oldest part of 1 file" in text
    assert "0% of labels find a prediction" in text


def test_alertmanagers_are_asked(check, alertmanager):
    closed = f"http://127.0.0.1:{free_port()}"
    code, text = check(f"{CONFIG}alertmanager: {{urls: [{alertmanager.url}, {closed}]}}")
    assert code == 1
    assert f"{alertmanager.url} answers\n" in text
    assert f"cannot reach {closed}" in text


PRODUCTION = """\
kafka:
  bootstrap_servers: kafka.invalid:9093
  tls: {ca_file: mounted/ca.pem}
  sasl: {mechanism: PLAIN, username: calmon, password: "${file:mounted/password}"}
tasks:
  fraud:
    predictions: {topic: p, format: avro, schema_file: mounted/p.avsc, fields: {id: a || b}}
    labels: {http: {token: "${NO_SUCH_TOKEN}"}}
    settle_after: 7d
"""


def test_offline_accepts_what_is_mounted_only_in_production(check):
    code, text = check(PRODUCTION, "--offline")
    assert code == 0
    assert text.count("not checked: ") == 4
    assert check(PRODUCTION)[0] == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("a || b", "a ||", "no path or JMESPath expression"),
        ("mounted/ca.pem", "config.yaml", "cannot load the TLS files"),
        ("mounted/p.avsc", "config.yaml", "cannot use the schema"),
        ("7d", "${NO_SUCH_DELAY}", "NO_SUCH_DELAY is not set"),
    ],
)
def test_offline_refuses_what_can_be_known_to_be_wrong(check, old, new, message):
    code, text = check(PRODUCTION.replace(old, new), "--offline")
    assert code == 2
    assert message in text
