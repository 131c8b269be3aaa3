import json
import os
import subprocess
import sys
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy.special import expit

from monitor.app.pipeline import Pipeline
from monitor.app.readers import open_readers
from monitor.app.replay import spool
from monitor.cli import calmon
from monitor.config.load import load_config
from monitor.engine.history import History
from monitor.errors import InputError
from monitor.state.directory import State
from monitor.times import DAY, HOUR, iso
from tests.support.servers.process import wait_until

START = 20_000 * DAY
HOURS, PER_HOUR = 5 * 24, 400
FAULT = (START + 2 * DAY, START + 3 * DAY)
TASK = {"settle_after": "6h", "windows": ["1d"], "start": iso(START)}


@pytest.fixture(scope="module")
def history():
    """`faulty` is too low for one day. Positives take up to 5 hours, and negatives up to 1."""
    random, count = np.random.default_rng(3), HOURS * PER_HOUR
    at = START + np.sort(random.integers(0, HOURS * HOUR, count))
    x = random.normal(-0.5, 1.2, count)
    y = random.random(count) < expit(x)
    stated = {"sound": x, "faulty": x - 0.7 * ((at >= FAULT[0]) & (at < FAULT[1]))}
    ids = [f"payment-{n}" for n in range(count)]
    predictions = pl.concat(
        pl.DataFrame({"id": ids, "model": model, "probability": expit(scores), "time": at})
        for model, scores in stated.items()
    )
    known = at + (random.random(count) * np.where(y, 5, 1) * HOUR).astype(int)
    return predictions, pl.DataFrame({"id": ids, "label": y.astype(int), "time": known})


def write_config(folder, sources=None, task=None, **keys):
    sources = sources or {stream: {"topic": stream} for stream in ("predictions", "labels")}
    config = {"tasks": {"t": sources | TASK | (task or {})}, **keys}
    (folder / "config.yaml").write_text(json.dumps(config))


def replay(folder, predictions, labels, *options):
    predictions.write_parquet(folder / "predictions.parquet")
    labels.write_csv(folder / "labels.csv")
    if not (folder / "config.yaml").exists():
        write_config(folder)
    arguments = ["replay", "--config", folder / "config.yaml", *options]
    arguments += [
        "--predictions",
        folder / "predictions.parquet",
        "--labels",
        folder / "labels.csv",
    ]
    return CliRunner().invoke(calmon, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def replayed(history, tmp_path_factory):
    return json.loads(replay(tmp_path_factory.mktemp("replay"), *history, "--format", "json"))


def briers(predictions, labels, until):
    rows = predictions.filter(pl.col("time") < until).join(labels, on="id")
    errors = rows.group_by("model").agg(((pl.col("label") - pl.col("probability")) ** 2).mean())
    return pytest.approx(dict(errors.rows()), rel=1e-9)


def settled_until(labels):
    return (labels["time"].max() - 6 * HOUR) // HOUR * HOUR


def day_of_rows(start, stated):
    """Every second one is positive."""
    at = start + np.arange(480) * (DAY // 480)
    rows = pl.DataFrame({"id": at, "label": np.arange(480) % 2, "probability": stated})
    return rows.with_columns(time=pl.Series(list(map(iso, at))))


def test_alerts_of_years_ago_are_all_shown(tmp_path):
    starts = [START - 1_000 * DAY, START - 500 * DAY, START]
    rows = pl.concat(day_of_rows(start, 0.1) for start in starts)
    write_config(tmp_path, task={"start": iso(starts[0]), "stale_after": "2d"})
    alerts = json.loads(replay(tmp_path, rows, rows, "--format", "json"))["alerts"]
    assert alerts[0]["started"][:10] == iso(starts[0])[:10]
    stale = [one["ended"][:10] for one in alerts if one["rule"] == "CalibrationFeedStale"]
    assert stale == [iso(start)[:10] for start in starts[1:]]


def test_history_before_1970_is_judged_like_any_other(tmp_path):
    def story(start):
        rows = pl.concat(day_of_rows(start + n * DAY, 0.1 if n == 5 else 0.5) for n in range(7))
        write_config(tmp_path, task={"start": iso(start)})
        labels = rows[:1_200].vstack(rows[1_600:])
        result = json.loads(replay(tmp_path, rows, labels, "--format", "json"))
        statuses = [(one["status"], one["started"][11:]) for one in result["statuses"]]
        return statuses, result["models"][0]["samples"]

    statuses, _ = recent = story(START)
    assert {"ok", "stale", "labels_missing", "firing"} <= {status for status, _ in statuses}
    assert story(-7_000 * DAY) == story(-3 * DAY) == recent


def test_only_the_fault_alerts_and_the_sums_are_the_batch_result(history, replayed):
    assert {alert["model"] for alert in replayed["alerts"]} == {"faulty"}
    assert iso(FAULT[0] + 6 * HOUR) < replayed["alerts"][0]["started"] < iso(FAULT[0] + 12 * HOUR)
    assert all(alert["ended"] > iso(FAULT[1]) for alert in replayed["alerts"])
    statuses = [one["status"] for one in replayed["statuses"] if one["model"] == "faulty"]
    assert statuses == ["waiting", "ok", "firing", "ok"]
    got = {model["model"]: model["brier_score"] for model in replayed["models"]}
    assert got == briers(*history, settled_until(history[1]))
    assert replayed["suggested_settle_after"] == "5h"
    assert replayed["label_delay"]["0"]["p99_seconds"] == 3_600


def test_unsorted_files_larger_than_a_batch_give_the_same(history, replayed, tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "_BATCH", 8_192)
    add = spool.Spool.add

    def add_in_pieces(self, decoded):
        for first in range(0, len(decoded.events), 5_000):
            add(self, type(decoded)(decoded.events.select(slice(first, first + 5_000))))

    monkeypatch.setattr(spool.Spool, "add", add_in_pieces)
    shuffled = (frame.sample(fraction=1, shuffle=True, seed=1) for frame in history)
    result = json.loads(replay(tmp_path, *shuffled, "--format", "json"))
    assert result["alerts"] == replayed["alerts"]
    assert result["events"] == replayed["events"]
    expected = {model["model"]: model for model in replayed["models"]}
    for model in result["models"]:
        for name, value in expected[model["model"]].items():
            close = pytest.approx(value, rel=1e-9, abs=1e-9) if isinstance(value, float) else value
            assert model[name] == close, name


@pytest.mark.parametrize("lookup_rows", [spool._LOOKUP_ROWS, 30_000])
def test_labels_without_times_are_known_at_once_and_the_later_row_stands(
    history, tmp_path, monkeypatch, lookup_rows
):
    monkeypatch.setattr(spool, "_LOOKUP_ROWS", lookup_rows)
    predictions, labels = history
    wrong = labels.head(5_000).with_columns(label=1 - pl.col("label"))
    undated = pl.concat([wrong, labels]).drop("time")
    result = json.loads(replay(tmp_path, predictions, undated, "--format", "json"))
    got = {model["model"]: model["brier_score"] for model in result["models"]}
    assert got == briers(predictions, labels, settled_until(predictions))
    assert result["suggested_settle_after"] == "0s"


def test_text_and_html_name_the_alert_and_the_suggestion(history, tmp_path):
    short = [frame.filter(pl.col("time") < FAULT[1]) for frame in history]
    text = replay(tmp_path, *short)
    assert "CalibrationDrift" in text
    assert "still firing" in text
    assert "`settle_after: 5h`" in text
    assert "CalibrationDrift" in replay(tmp_path, *short, "--format", "html")


def test_labels_that_trail_the_last_prediction_are_no_fault(history, tmp_path):
    predictions, labels = history
    early = predictions.filter(pl.col("time") < START + DAY)
    slow = labels.head(len(early) // 2).with_columns(pl.col("time") + 11 * HOUR)
    write_config(tmp_path, task={"settle_after": "16h", "stale_after": "14h"})
    assert json.loads(replay(tmp_path, early, slow, "--format", "json"))["alerts"] == []


def test_files_that_cannot_be_replayed_are_refused_by_cause(history, tmp_path):
    predictions, labels = (frame.head(100) for frame in history)
    with pytest.raises(InputError, match="predictions have no time"):
        replay(tmp_path, predictions.drop("time"), labels)
    with pytest.raises(InputError, match="holds no predictions"):
        replay(tmp_path, predictions.head(0), labels)
    with pytest.raises(InputError, match="The config has: t"):
        replay(tmp_path, predictions, labels, "--task", "u")
    assert "No label joined" in replay(tmp_path, predictions, labels.head(0))


def test_a_replay_that_is_stopped_leaves_no_scratch_files(tmp_path):
    write_config(tmp_path)
    command = [sys.executable, "-m", "monitor", "replay", "--predictions", "-", "--labels", "none"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdin=subprocess.PIPE) as process:
        wait_until(lambda: list(tmp_path.glob("calmon-replay-*/state/state.sqlite")), 240)
        process.terminate()
        assert process.wait(60) == 143
    assert not list(tmp_path.glob("calmon-replay-*"))


class Live:
    """The daemon's pipeline on real Kafka, under a wall clock that the test sets."""

    def __init__(self, kafka, folder):
        self._kafka, self._folder = kafka, folder
        self.topics = {stream: kafka.topic(stream, 2) for stream in ("predictions", "labels")}
        cluster = {"bootstrap_servers": kafka.bootstrap_servers, "client": {"fetch_max_wait_ms": 5}}
        sources = {stream: {"topic": topic} for stream, topic in self.topics.items()}
        write_config(folder, sources, kafka=cluster, evaluate_every="1ms")

    def run(self, history, hours, since=0):
        """Send what has happened by each hour, and evaluate until the clock has reached it."""
        config, self.now = load_config(self._folder / "config.yaml"), hours[0]
        with (
            closing(State(config.state_dir, durable=False)) as state,
            closing(
                Pipeline(config, state, lambda: None, open_readers, lambda: self.now)
            ) as pipeline,
        ):
            producer = self._kafka.producer({"linger.ms": 0})
            for now in hours:
                self.now = now
                for topic, frame in zip(self.topics.values(), history, strict=True):
                    due = frame.filter(pl.col("time").is_between(since, now, closed="left"))
                    for line in due.write_ndjson().splitlines():
                        producer.produce(topic, line)
                    producer.flush()
                since, clock = now, history[1].filter(pl.col("time") < now)["time"].max()

                def caught_up(clock=clock):
                    outcome = pipeline.step()
                    return outcome and outcome.snapshot.tasks["t"].clock == clock and outcome

                wait_until(caught_up, 240, 0)
                task = wait_until(caught_up, 240, 0).snapshot.tasks["t"]
        brier = task.windows["all"].values["brier_score"]
        return {series.model: brier[index] for index, series in enumerate(task.series)}


def test_the_daemon_fed_in_time_order_gives_the_replays_alerts(history, replayed, kafka, tmp_path):
    hours = range(START + HOUR, history[1]["time"].max() + HOUR, HOUR)
    live = Live(kafka, tmp_path).run(history, hours)
    expected = {model["model"]: model["brier_score"] for model in replayed["models"]}
    assert live == pytest.approx(expected, rel=1e-9)
    alerts = History(tmp_path / "state").alerts()
    assert {(one.rule, one.model, iso(one.started), iso(one.ended)) for one in alerts} == {
        (one["rule"], one["model"], one["started"], one["ended"]) for one in replayed["alerts"]
    }


def test_the_daemon_continues_from_a_replays_state(history, kafka, tmp_path):
    """Kafka holds the last day of what was replayed, and all that came after."""
    live, cut = Live(kafka, tmp_path), START + 4 * DAY
    past = [frame.filter(pl.col("time") < cut) for frame in history]
    replay(tmp_path, *past, "--state-dir", tmp_path / "state")
    with pytest.raises(InputError, match="already holds the task t"):
        replay(tmp_path, *past, "--state-dir", tmp_path / "state")
    got = live.run(history, [START + 6 * DAY], since=cut - DAY)
    assert got == briers(*history, settled_until(history[1]))
