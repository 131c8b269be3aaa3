"""`calmon run` as a contestant, with default settings wherever there is a default."""

import json
import re
import sys
import time

import numpy as np
import urllib3

from benchmarks.throughput.contestant import Contestant
from benchmarks.throughput.traffic import probabilities, uuids
from monitor import times
from monitor.config.root import Config
from monitor.decode.ids import hash_ids
from monitor.engine.engine import BATCH, Engine
from monitor.engine.history import History
from monitor.events import STREAMS, Decoded, Delivery, Events, Names, Series, SourceKey
from monitor.state.directory import State
from monitor.stats.statistics import Statistics

TASK = "fraud"
_EVENTS = re.compile(r"^calibration_events_total\{.*\} (\S+)$", re.MULTILINE)
_SCRAPE_SECONDS = 4


class Daemon(Contestant):
    title = "calmon"
    guarantees = "durable; exact after a crash; any order, repeats and corrections"
    wrapper: tuple[str, ...] = ()
    """A profiler's command, say, to run it under."""

    _prefilled = 0
    _scraped_at = 0.0

    def config(self) -> dict:
        scenario = self.traffic.scenario
        task = {stream: self.topics.source(stream) for stream in STREAMS}
        if scenario.regions:
            task["predictions"]["segments"] = ["region"]
        task["settle_after"] = times.duration_text(scenario.backlog_span + times.HOUR)
        task["start"] = times.iso(self.traffic.start_ms * 1000 // times.DAY * times.DAY)
        return {
            "kafka": {"bootstrap_servers": self.topics.servers},
            "state_dir": str(self.state),
            "http": {"listen": f"127.0.0.1:{self.port}"},
            "tasks": {TASK: task},
        }

    def command(self) -> list[str]:
        (self.folder / "config.yaml").write_text(json.dumps(self.config()))
        return [*self.wrapper, sys.executable, "-m", "monitor", "run", "--config", "config.yaml"]

    def scrape(self) -> str:
        url = f"http://127.0.0.1:{self.port}/metrics"
        try:
            return urllib3.request("GET", url, retries=False, timeout=60).data.decode()
        except urllib3.exceptions.HTTPError:
            return ""

    def caught_up(self) -> bool:
        """Counters move at evaluations, so each round pays for one at least."""
        if time.monotonic() < self._scraped_at + _SCRAPE_SECONDS:
            return False
        self._scraped_at = time.monotonic()
        counted = sum(map(float, _EVENTS.findall(self.scrape())))
        return counted >= self._prefilled + self.topics.records

    def sums(self) -> np.ndarray:
        """What is on disk, in settled and unsettled panes alike."""
        history = History(self.state)
        series = history.series(TASK)
        models = [series.index(Series(model)) for model in self.traffic.models]
        panes = (Statistics(pane.sums.of(models)) for pane in history.panes(TASK))
        names = ("samples", "positives", "observed_error")
        return np.nansum(
            [np.column_stack([pane[name] for name in names]) for pane in panes], axis=0
        )

    def prefill(self) -> None:
        """Store the backlog as the daemon would. Ids that get no label are random hashes."""
        traffic, random = self.traffic, np.random.default_rng(2)
        self._prefilled = pending = traffic.scenario.pending
        key = SourceKey(TASK, "predictions", self.topics.names["predictions"])
        labelled = np.zeros(pending, bool)
        labelled[traffic.to_label] = True
        state = State(self.state)
        engine = Engine(Config.model_validate(self.config()), state, times.now())
        for first in range(0, pending, BATCH):
            rows = np.arange(first, min(first + BATCH, pending))
            ids = random.integers(0, 1 << 64, (len(rows), 2), np.uint64)
            if (known := labelled[rows]).any():
                ids[known] = hash_ids(uuids(rows[known]).to_list())
            at = traffic.times_ms(rows) * 1000
            models, segments = Names(traffic.model_codes(rows), traffic.models), {}
            if traffic.regions:
                segments["region"] = Names(traffic.region_codes(rows), traffic.regions)
            events = Events(ids, at, probabilities(rows), at, rows, models, segments)
            engine.ingest(Delivery(key, "0", Decoded(events)), times.now())
            engine.commit()
            while engine.tidy():
                pass
        engine.commit()
        state.close()
