"""A pair of topics, a state directory, the daemons that live on it, and the final comparison."""

import json
import signal
import time
from collections import Counter, defaultdict
from contextlib import closing, contextmanager

import numpy as np
import urllib3
from prometheus_client.parser import text_string_to_metric_families

from monitor.app import upkeep
from monitor.engine.history import History
from monitor.events import STREAMS
from monitor.state import layout
from monitor.stats.grid import EDGES
from monitor.stats.sums import ERRORS, TRAFFIC
from monitor.times import SECOND, iso
from tests.support.faults.nursery import Life, Nursery
from tests.support.faults.traffic import PANE, Batch, Traffic
from tests.support.servers.process import free_port, wait_until

TASK = "fraud"
_HISTORY_SECONDS = 30 * 86_400
"""The traffic's clock runs fast, so it starts far enough back never to overtake the real one."""


@contextmanager
def warm_nursery(kafka, folder):
    with closing(Nursery()) as nursery:
        with closing(Rig(kafka, nursery, folder, seed=0)) as rig:
            rig.send(40)
            nursery.ask("warm", str(rig.write_config()))
        yield nursery


class Rig:
    def __init__(self, kafka, nursery, folder, seed, topic_config=None):
        self.kafka, self.folder, self.port = kafka, folder, free_port()
        self.disk = folder / "disk"
        self.disk.mkdir(parents=True)
        self.state = self.disk / "state"
        self.topics = {stream: kafka.topic(stream, 2, topic_config) for stream in STREAMS}
        self.traffic = Traffic(seed, (int(time.time()) - _HISTORY_SECONDS) // 3600 * 3600)
        self.random = np.random.default_rng(seed)
        self.records = []
        """All that the daemon should count."""
        self.settings = {}
        self.producer = kafka.producer({"linger.ms": 2})
        self._nursery, self._lives = nursery, []

    def write_config(self):
        task = {
            "predictions": {"topic": self.topics["predictions"], "segments": ["country"]},
            "labels": {"topic": self.topics["labels"]},
            "settle_after": "10m",
            "windows": ["1h"],
            "start": iso(self.traffic.start * SECOND),
        }
        client = {"fetch_max_wait_ms": 20}
        config = {
            "kafka": {"bootstrap_servers": self.kafka.bootstrap_servers, "client": client},
            "state_dir": str(self.state),
            "http": {"listen": f"127.0.0.1:{self.port}"},
            "evaluate_every": "200ms",
            "tasks": {TASK: task},
        }
        (self.folder / "config.yaml").write_text(json.dumps(config | self.settings))
        return self.folder / "config.yaml"

    def send(self, minutes=1, *, producer=None, partitions=2, counted=True):
        records = [record for _ in range(minutes) for record in self.traffic.minute()]
        self.produce(records, producer, partitions)
        if counted:
            self.records += records
        return records

    def produce(self, records, producer=None, partitions=2):
        producer, failures = self.producer if producer is None else producer, []
        for number, record in enumerate(records):
            producer.produce(
                self.topics[record.stream],
                record.payload,
                key=record.event["id"] if record.event else "faulty",
                partition=number % partitions,
                on_delivery=lambda error, _: error and failures.append(error),
            )
            if number % 20_000 == 19_999:
                producer.flush(300)
        assert not producer.flush(300)
        assert not failures, failures[0]

    def start(self, **faults):
        log = self.folder / f"{len(self._lives)}.log"
        self._lives.append(Life(self._nursery, self.write_config(), log, **faults))
        return self._lives[-1]

    def send_until_it_dies(self, life):
        """One more minute of traffic for each commit, so that a slow machine sends no more."""
        commit = None

        def dead():
            nonlocal commit
            if commit != (commit := layout.marked_commit(self.state)):
                self.send()
            return life.exit_code() is not None

        wait_until(dead, 240, 0.02)
        assert "Traceback" not in life.log(), life.log()
        return life.exit_code()

    def metrics(self):
        """Each metric's samples, as labels and value. Empty while the daemon is not listening."""
        found = defaultdict(list)
        try:
            url = f"http://127.0.0.1:{self.port}/metrics"
            text = urllib3.request("GET", url, retries=False, timeout=120).data.decode()
        except urllib3.exceptions.HTTPError:
            return found
        for family in text_string_to_metric_families(text):
            for sample in family.samples:
                found[sample.name.removeprefix("calibration_")].append(sample[1:3])
        return found

    def total(self, name, **labels):
        return total(self.metrics(), name, **labels)

    def wait_for(self, life, condition):
        def met():
            assert life.exit_code() is None, life.log()
            return condition()

        return wait_until(met, 400, 0.15)

    def catch_up(self, life):
        self.wait_for(life, lambda: self.total("events_total") >= len(self.records))

    def check(self, life=None):
        """Let a daemon read everything, and compare its metrics and its stored sums."""
        life, batch = life or self.start(), Batch(self.records)
        self.catch_up(life)
        self.wait_for(life, lambda: self.total("clock_timestamp_seconds") == batch.newest_label)
        metrics = self.metrics()
        assert life.stop() == 0, life.log()
        assert "Traceback" not in life.log(), life.log()
        _same(_by(metrics["events_total"], "stream", "outcome"), batch.outcomes)
        _same(_by(metrics["rejects_total"], "stream", "reason"), +batch.rejects)
        _same(total(metrics, "conflicting_predictions_total"), batch.conflicts)
        _compare_windows(metrics, batch, _compare_panes(History(self.state), batch))
        upkeep.verify(self.state)

    def close(self):
        for life in self._lives:
            life.stop(signal.SIGKILL)


def total(metrics, name, **labels):
    return sum(value for own, value in metrics[name] if labels.items() <= own.items())


def _by(samples, *labels):
    return +Counter({tuple(map(own.get, labels)): value for own, value in samples})


def _same(found, expected):
    assert found == expected, f"the daemon has {found}, and the batch {expected}"


def _close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


def _compare_panes(history, batch):
    """Every fine bin of every series in every pane. Returns the panes that count in windows."""
    series, unmatched, counted = history.series(TASK), set(batch.rows), []
    for pane in history.panes(TASK):
        start, occupied = pane.start // SECOND, pane.sums.occupied()
        counted += [start] * (pane.settled and not pane.excluded)
        for index, table in zip(occupied, pane.sums.of(occupied).table, strict=True):
            unmatched.remove(key := (start, *series[index]))
            every_p, labels = np.array(batch.rows[key], float).T
            p, y = every_p[~np.isnan(labels)], labels[~np.isnan(labels)]
            bins = np.zeros((len(EDGES) - 1, 5))
            columns = np.column_stack([np.ones(len(p)), y, p, p * p, p * y])
            np.add.at(bins, np.searchsorted(EDGES[1:], p), columns)
            _close(table[: len(bins)], bins)
            _close(table[TRAFFIC, :4], [len(every_p), every_p.sum(), len(p), y.sum()])
            _close(table[ERRORS, 1:3], [(y - p) @ (1 - 2 * p), (y - p) @ (y - p)])
    assert not unmatched, f"the daemon has no sums for {sorted(unmatched)[:3]}"
    return counted


def _compare_windows(metrics, batch, counted):
    """The gauges come from running sums in memory, not from the stored panes."""
    end = (batch.newest_label - 600) // PANE * PANE
    assert counted, "no pane counts, so the gauges would go untested"
    for window, since in (("1h", end - 3600), ("all", 0)):
        for series in {key[1:] for key in batch.rows}:
            rows = [row for at in counted if at >= since for row in batch.rows[at, *series]]
            errors = [(y - p) ** 2 for p, y in rows if y is not None]
            labels = {"model": series[0], "segment": series[1], "window": window}
            _same(total(metrics, "samples", **labels), len(errors))
            _close(total(metrics, "brier_score", **labels) * len(errors), sum(errors))
