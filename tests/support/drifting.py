"""A `calmon` process, and three hours of Kafka traffic from a sound model and a drifted one."""

import json
import sys
import time
from datetime import UTC, datetime

import numpy as np
import urllib3
from prometheus_client.parser import text_string_to_metric_families
from scipy.special import expit

from tests.support.servers.process import Server

HOUR = 3600


class Drifting:
    """Both models score the same ids. `drifted` is a whole unit of log-odds too low."""

    def __init__(self, kafka, rows=12_000):
        random = np.random.default_rng(6)
        end = int(time.time()) - 60
        self.start = (end - 3 * HOUR) // HOUR * HOUR
        self.times = np.linspace(self.start, end, rows).round()
        logits = random.normal(-1, 1.2, rows)
        self.labels = (random.random(rows) < expit(logits)).astype(int)
        self.scores = {"sound": expit(logits), "drifted": expit(logits - 1)}
        self._kafka = kafka
        self._topics = {stream: kafka.topic(stream) for stream in ("predictions", "labels")}
        for model, scores in self.scores.items():
            self._send("predictions", "probability", scores, model=model)
        self._send("labels", "label", self.labels, delay=30)

    def _send(self, stream, field, values, delay=0, **fixed):
        pairs = enumerate(zip((self.times + delay).tolist(), values.tolist(), strict=True))
        events = ({"id": row, field: value, "time": at, **fixed} for row, (at, value) in pairs)
        self._kafka.produce(self._topics[stream], events)

    def config(self, port, state_dir, **task_changes):
        task = {stream: {"topic": topic} for stream, topic in self._topics.items()}
        start = datetime.fromtimestamp(self.start, UTC).isoformat()
        task |= {"settle_after": "5m", "windows": ["1h"], "start": start, **task_changes}
        config = {
            "kafka": {"bootstrap_servers": self._kafka.bootstrap_servers},
            "state_dir": str(state_dir),
            "http": {"listen": f"127.0.0.1:{port}"},
            "evaluate_every": "1s",
            "tasks": {"fraud": task},
        }
        return json.dumps(config)


class Calmon(Server):
    """Set `arguments` before starting it."""

    arguments = ("run",)

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    def command(self):
        return [sys.executable, "-m", "monitor", *self.arguments]

    def get(self, path):
        return urllib3.request("GET", f"http://{self.address}{path}", retries=False, timeout=60)

    def ready(self):
        try:
            return self.get("/-/ready").status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def gauge(self, name, **labels):
        """The value of the first sample that has these labels, or None."""
        families = text_string_to_metric_families(self.get("/metrics").data.decode())
        samples = (sample for family in families for sample in family.samples)
        found = (
            sample.value
            for sample in samples
            if sample.name == f"calibration_{name}" and labels.items() <= sample.labels.items()
        )
        return next(found, None)
