"""Published sports forecasts through real Kafka, the daemon, Prometheus and Alertmanager."""

import csv
import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.drifting import Calmon
from tests.support.servers.process import wait_until
from tests.support.servers.tools import promtool
from tests.support.shared import shared_file

SPORTS = {
    "mlb": ("mlb_games.csv", ("date", "team1", "team2", "dh"), "prob1", "prob1_outcome"),
    "nfl": ("nfl_games.csv", ("date", "team1", "team2"), "elo_prob1", "result1"),
}
GAUGES = {
    "samples": "n",
    "positives": "positives",
    "brier_score": "brier",
    "spiegelhalter_z": "z",
    "spiegelhalter_p_value": "p_value",
}


def games(sport, rng):
    """A prediction and a label for each game. The files do not say when results came."""
    file, key, probability, outcome = SPORTS[sport]
    with shared_file(f"data/{file}").open() as lines:
        for row in csv.DictReader(lines):
            id_, at = "/".join(row[part] for part in key), day(row["date"])
            known = at + timedelta(hours=rng.uniform(3, 40))
            yield (
                {"id": id_, "model": "elo", "probability": float(row[probability]), "time": at},
                {"id": id_, "label": float(row[outcome]), "time": known},
            )


def day(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def closing_label(labels):
    last = max(label["time"] for label in labels)
    return {"id": "closing", "label": 0, "time": last + timedelta(days=3)}


def produce(kafka, topic, events):
    kafka.produce(topic, [event | {"time": event["time"].isoformat()} for event in events])


def configure(daemon, kafka, tasks, **more):
    config = {
        "kafka": {
            "bootstrap_servers": kafka.bootstrap_servers,
            "client": {"fetch_max_wait_ms": 50},
        },
        "http": {"listen": daemon.address},
        "evaluate_every": "500ms",
        "tasks": tasks,
    }
    (daemon.folder / "config.yaml").write_text(json.dumps(config | more))


def task_of(kafka, **keys):
    topics = {stream: {"topic": kafka.topic(stream, 3)} for stream in ("predictions", "labels")}
    return topics | {"settle_after": "2d", "start": "1900-01-01T00:00:00Z", **keys}


def test_shuffled_repeated_labels_and_a_kill_give_the_batch_result(kafka, prometheus):
    rng, daemon = random.Random(538), Calmon()
    tasks = {sport: task_of(kafka) for sport in SPORTS}
    halves, closing, repeats = {}, {}, {}
    for sport in SPORTS:
        predictions, labels = map(list, zip(*games(sport, rng), strict=True))
        closing[sport], repeats[sport] = closing_label(labels), rng.sample(labels, 3_000)
        for stream, events in (("predictions", predictions), ("labels", labels + repeats[sport])):
            rng.shuffle(events)
            topic = tasks[sport][stream]["topic"]
            produce(kafka, topic, events[: len(events) // 2])
            halves[topic] = events[len(events) // 2 :]
    configure(daemon, kafka, tasks)

    with daemon:
        wait_until(lambda: daemon.gauge("events_total", stream="labels", outcome="accepted"), 240)
        for topic, events in halves.items():
            produce(kafka, topic, events)
        daemon.restart(kill=True)
        for sport, task in tasks.items():
            produce(kafka, task["labels"]["topic"], [closing[sport]])
        prometheus.configure([daemon.address])

        published = json.loads(shared_file("data/expected.json").read_text())
        for sport, (file, *_) in SPORTS.items():
            expected = next(entry for entry in published if entry["file"] == file)
            clock = f'calibration_clock_timestamp_seconds{{task="{sport}"}}'
            end = pytest.approx(closing[sport]["time"].timestamp(), abs=1e-3)
            wait_until(lambda clock=clock, end=end: prometheus.value(clock) == end, 240)
            for gauge, key in GAUGES.items():
                value = prometheus.value(f'calibration_{gauge}{{task="{sport}",window="all"}}')
                assert value == pytest.approx(expected[key], rel=1e-9), (sport, gauge)

            ties = {"mlb": 1, "nfl": 316}[sport]
            repeated_ties = sum(label["label"] == 0.5 for label in repeats[sport])
            counts = prometheus.query(f'calibration_events_total{{task="{sport}"}} > 0')
            assert {(of["stream"], of["outcome"]): count for of, count in counts} == {
                ("predictions", "accepted"): expected["n"] + ties,
                ("labels", "accepted"): expected["n"] + 1,
                ("labels", "duplicate"): 3_000 - repeated_ties,
                ("labels", "rejected"): ties + repeated_ties,
            }
        linted = promtool("check", "metrics", input=daemon.get("/metrics").data.decode())
        assert linted.returncode == 0, linted.stderr


def test_a_distorted_copy_fires_at_a_webhook_and_then_resolves(kafka, alertmanager):
    """The forecasts are overconfident until the All-Star break, and as published after it."""
    daemon, task = Calmon(), task_of(kafka, windows=["30d"], pane="1d", start="2019-03-28")
    season = [pair for pair in games("mlb", random.Random(1)) if pair[0]["time"].year == 2019]
    configure(daemon, kafka, {"mlb": task}, alertmanager={"urls": [alertmanager.url]})

    def play(first, last, power):
        chosen = [pair for pair in season if day(first) <= pair[0]["time"] < day(last)]
        odds = [(one["probability"] / (1 - one["probability"])) ** power for one, _ in chosen]
        stated = [
            one | {"probability": x / (1 + x)} for (one, _), x in zip(chosen, odds, strict=True)
        ]
        produce(kafka, task["predictions"]["topic"], stated)
        produce(kafka, task["labels"]["topic"], [label for _, label in chosen])

    play("2019-03-01", "2019-07-08", power=5)
    with daemon:
        fired = alertmanager.webhook.wait_for("firing", 240, alertname="CalibrationZ")
        assert fired["labels"] == {
            "alertname": "CalibrationZ",
            "task": "mlb",
            "model": "elo",
            "segment": "all",
            "severity": "warning",
        }
        assert daemon.gauge("alert", rule="CalibrationZ", model="elo") == 1
        assert not alertmanager.webhook.received("resolved")

        play("2019-07-08", "2019-09-30", power=1)
        alertmanager.webhook.wait_for("resolved", alertname="CalibrationZ")
        assert daemon.gauge("alert", rule="CalibrationZ", model="elo") == 0
        assert '"event": "alert firing"' in daemon.log()
