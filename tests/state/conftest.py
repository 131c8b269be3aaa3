"""A small state of two tasks, and the `calmon state` command."""

import hashlib
import json
import sys

import numpy as np
import pytest

from monitor.cli import main
from monitor.config.load import load_config
from monitor.engine.engine import Engine
from monitor.events import Decoded, Delivery, SourceKey
from monitor.state.directory import State
from monitor.times import DAY, HOUR, MINUTE
from tests.support.simulation import events

START = 20_000 * DAY


class Site:
    """`fraud` has a model that is far off and alerts, and `churn` a sound one."""

    def __init__(self, folder, capsys, monkeypatch):
        self.folder, self.path, self.hours = folder, folder / "state", 0
        self._capsys, self._monkeypatch = capsys, monkeypatch
        sources = {"predictions": {"topic": "scores"}, "labels": {"topic": "truth"}}
        task = {**sources, "settle_after": "1h", "windows": ["1d"]}
        self.config = folder / "config.yaml"
        self.config.write_text(json.dumps({"tasks": {"fraud": task, "churn": task}}))
        self.open()

    def open(self):
        self.state = State(self.path, durable=False)
        try:
            self.engine = Engine(load_config(self.config), self.state, START)
        except BaseException:
            self.state.close()
            raise

    def run(self, hours):
        for hour in range(self.hours, self.hours + hours):
            random, now = np.random.default_rng(hour), START + (hour + 1) * HOUR + MINUTE
            ids, p = hour * 200 + np.arange(200), random.uniform(0.05, 0.4, 200)
            times = START + hour * HOUR + np.arange(200) * HOUR // 200
            for task, rate in (("fraud", 2 * p), ("churn", p)):
                predictions = events(ids, times, p, models="model")
                labels = events(ids, times + MINUTE, random.random(200) < rate)
                self._deliver(SourceKey(task, "predictions", "scores"), predictions, hour, now)
                self._deliver(SourceKey(task, "labels", "truth"), labels, hour, now)
            self.engine.evaluate(now, self.engine.label_times(now))
            while self.engine.tidy():
                pass
            self.engine.commit()
        self.hours += hours

    def _deliver(self, key, batch, hour, now):
        self.engine.ingest(Delivery(key, "0", Decoded(batch)), now)
        self.engine.commit({key: {"0": {"offset": 200 * (hour + 1), "topic_id": None}}})

    def calmon(self, *arguments):
        """The exit code and all that was printed."""
        line = ["calmon", "state", *map(str, arguments), "--config", str(self.config)]
        self._monkeypatch.setattr(sys, "argv", line)
        with pytest.raises(SystemExit) as exited:
            main()
        return exited.value.code, "".join(self._capsys.readouterr())

    def tasks(self, *arguments):
        code, output = self.calmon("show", "--format", "json", *arguments)
        assert code == 0, output
        return json.loads(output)["tasks"]

    def files(self, folder=None):
        """A hash of each file that holds data."""
        folder = folder or self.path
        found = (*folder.glob("*.sqlite"), *folder.glob("*-wal"), *folder.glob("runs/*"))
        return {x.name: hashlib.sha256(x.read_bytes()).digest() for x in found if x.stat().st_size}


@pytest.fixture
def running(tmp_path, capsys, monkeypatch):
    site = Site(tmp_path, capsys, monkeypatch)
    site.run(hours=8)
    yield site
    site.state.close()


@pytest.fixture
def stopped(running):
    running.state.close()
    return running
