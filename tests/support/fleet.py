"""Replicas as real processes, and Kafka traffic whose answer is worked out apart from them."""

import json
import math
import shutil
import signal
import time
import uuid
from collections import Counter, defaultdict
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import chain

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from scipy.special import expit

from tests.support.drifting import Calmon
from tests.support.join_model import Label, Prediction, standing_rows
from tests.support.servers.process import wait_until

HOUR = 3600
SESSION_SECONDS = 6


class Traffic:
    """Comes in instalments that all predict the same three hours, and label the one before.

    It has repeats, corrections, reused ids, faulty records, tombstones and a drifted model.
    """

    def __init__(self, kafka):
        self._kafka, self._random = kafka, np.random.default_rng(8)
        self.topics = {"predictions": kafka.topic("scores", 5), "labels": kafka.topic("truth", 3)}
        self._end = int(time.time()) - HOUR
        self.start = (self._end - 3 * HOUR) // HOUR * HOUR
        self.predictions, self.labels, self.outcomes = set(), set(), Counter()
        self._unlabelled, self._labelled, self._next = [], [], 0

    def send(self, ids=1200):
        random, predictions, labels = self._random, [], []
        fresh = []
        for id_ in range(self._next, self._next + ids):
            at, logit = int(random.integers(self.start, self._end)), random.normal(-1, 1.2)
            fresh.append(Label(id_, at + 30, int(random.random() < expit(logit)), 0))
            # Neither model is always the first that a replica meets.
            for model, shift in random.permutation([(0, 0), (1, -1)]).tolist():
                name = ("sound", "drifted")[model]
                predictions.append(Prediction(id_, name, at, float(expit(logit + shift))))
        self._next += ids
        predictions += predictions[:7]
        predictions += [one._replace(time=one.time + 1, p=0.5) for one in predictions[20:23]]
        labels = self._unlabelled + fresh[ids // 10 :] + self._labelled[:5]
        labels += [one._replace(time=one.time + 9, y=1 - one.y) for one in self._labelled[5:9]]
        # A label from just now lets the clock pass every prediction.
        labels.append(Label(-self._next, int(time.time()) - 1, 0, 0))
        self._unlabelled, self._labelled = fresh[: ids // 10], fresh[ids // 10 :]
        self._produce("predictions", predictions, self.predictions, _prediction_record)
        self._produce("labels", labels, self.labels, _label_record)

    def _produce(self, stream, events, seen, record):
        before = len(seen)
        seen.update(events)
        new = len(seen) - before
        outcomes = {"accepted": new, "duplicate": len(events) - new, "rejected": 2, "skipped": 1}
        self.outcomes.update({(stream, outcome): count for outcome, count in outcomes.items()})
        values = [*map(record, events), "{", {"id": 1}, None]
        keys = map(str, self._random.integers(1000, size=len(values)))
        self._kafka.produce(self.topics[stream], values, keys=keys)

    def task(self):
        return {
            "predictions": {"topic": self.topics["predictions"], "segments": ["shop"]},
            "labels": {"topic": self.topics["labels"]},
            "settle_after": "5m",
            "windows": ["6h"],
            "pane": "30m",
            "start": datetime.fromtimestamp(self.start, UTC).isoformat(),
            "alerts": [
                {
                    "name": "Off",
                    "window": "6h",
                    "when": {"abs_z": {"above": 8, "clear": 6}},
                    "segments": False,
                }
            ],
        }

    def expected(self):
        """Gauges by name and labels, as the batch join and the textbook formulas give them."""
        series, errors = defaultdict(list), defaultdict(dict)
        for prediction, label, _ in standing_rows(self.predictions, self.labels, 24 * HOUR):
            if label:
                for segment in ("all", f"shop={_shop(prediction)}"):
                    series[prediction.model, segment].append((prediction.p, label.y))
                errors[prediction.model][prediction.id] = (label.y - prediction.p) ** 2
        gauges = {("events_total", *key): count for key, count in self.outcomes.items()}
        for key, rows in series.items():
            p, y = np.array(rows).T
            z = ((y - p) * (1 - 2 * p)).sum() / math.sqrt(((1 - 2 * p) ** 2 * p * (1 - p)).sum())
            values = {"samples": len(p), "positives": y.sum(), "spiegelhalter_z": z}
            values["brier_score"] = ((y - p) ** 2).mean()
            gauges |= {(name, *key): value for name, value in values.items()}
        gaps = [error - errors["drifted"][id_] for id_, error in errors["sound"].items()]
        return gauges | {("paired_brier_difference", "sound", "drifted"): np.mean(gaps)}


def _shop(prediction):
    return prediction.id % 3


def _prediction_record(one):
    return {
        "id": one.id,
        "model": one.model,
        "probability": one.p,
        "time": one.time,
        "shop": _shop(one),
    }


def _label_record(one):
    return {"id": one.id, "label": one.y, "time": one.time}


class Replica(Calmon):
    arguments = ("run", "--config", "config.yaml", "--log-level", "debug")
    frozen = False

    def configure(self, config):
        own = {"state_dir": "state", "http": {"listen": self.address}}
        (self.folder / "config.yaml").write_text(json.dumps(config | own))

    def gauges(self):
        """By the keys that `Traffic.expected` uses."""
        found = {}
        for family in text_string_to_metric_families(self.get("/metrics").data.decode()):
            for name, labels, value, *_ in family.samples:
                names = ("stream", "outcome", "model", "baseline", "segment", "rule", "status")
                if labels.get("window", "all") == "all":
                    key = (labels[each] for each in names if each in labels)
                    found[name.removeprefix("calibration_"), *key] = value
        return found

    def events(self, name):
        lines = (json.loads(line) for line in self.log().splitlines() if line.startswith("{"))
        return [line for line in lines if line["event"] == name]

    def partitions(self):
        return ([{"partitions": []}, *self.events("assigned")])[-1]["partitions"]

    def wipe(self):
        self.stop(kill=True)
        shutil.rmtree(self.folder / "state")

    def freeze(self):
        self.frozen = True
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)
        self.frozen = False


class Fleet(ExitStack):
    def __init__(self, kafka, tasks, partitions=6, /, **more):
        super().__init__()
        self.group, self.partitions = f"fleet-{uuid.uuid4().hex[:8]}", partitions
        client = {"session_timeout_ms": SESSION_SECONDS * 1000, "heartbeat_interval_ms": 500}
        self.config = {
            "kafka": {"bootstrap_servers": kafka.bootstrap_servers, "client": client},
            "evaluate_every": "1s",
            "scale_out": {"group": self.group, "partitions": partitions},
            "tasks": tasks,
            **more,
        }
        self.replicas = []

    def add(self, **changes):
        replica = Replica()
        self.callback(replica.close)
        replica.configure(self.config | changes)
        replica.launch()
        self.replicas.append(replica)
        return replica

    def leader(self):
        return next(one for one in self.replicas if one.process and 0 in one.partitions())

    def await_shares(self, replicas, seconds=120):
        def even():
            shares = [one.partitions() for one in replicas]
            whole = sorted(chain(*shares)) == list(range(self.partitions))
            return whole and min(map(len, shares)) == self.partitions // len(replicas)

        self.wait(even, seconds)

    def await_exact(self, traffic, replicas=None, seconds=120):
        expected = traffic.expected()
        for replica in replicas or [one for one in self.replicas if one.process]:

            def shown(replica=replica):
                gauges = replica.gauges() if replica.ready() else {}
                return {key: gauges.get(key) for key in expected}

            try:
                self.wait(lambda: shown() == pytest.approx(expected, rel=1e-9), seconds)
            except TimeoutError:
                assert shown() == pytest.approx(expected, rel=1e-9)

    def wait(self, condition, seconds=120, interval=0.25):
        def met():
            ended = [one for one in self.replicas if one.process and one.process.poll() is not None]
            assert not ended, ended[0].log()[-4000:]
            return condition()

        return wait_until(met, seconds, interval)

    def __exit__(self, kind, *more):
        if kind:
            self.callback(print, self.logs())
        return super().__exit__(kind, *more)

    def logs(self):
        return "\n\n".join(replica.log()[-6000:] for replica in self.replicas)
