"""One replica against fleets of several: CPU per event, shares of work and disk, and a takeover.

Every contender warms up on a small task, and is then given a large one by a reload, so that
start-up and compilation are not timed. All other settings are the defaults.
"""

import argparse
import signal
import time
from contextlib import closing

import numpy as np
import psutil

from benchmarks.throughput.scenarios import MILLION, Round, Scenario
from benchmarks.throughput.topics import Topics
from benchmarks.throughput.traffic import Traffic
from monitor import times
from monitor.engine.history import History
from monitor.events import STREAMS, Series
from monitor.stats.statistics import Statistics
from tests.support.fleet import Fleet
from tests.support.servers.kafka import KafkaCluster

PARTITIONS = 24
"""Of the ledger, which is the default, and of each input topic."""
_SPARE = Round("sent during the takeover", 1_000)
_ROUND_SECONDS = 15
_PATIENCE_SECONDS = 3_600


class Load:
    """Two predictions for each label."""

    def __init__(self, kafka: KafkaCluster, name: str, events: int) -> None:
        self.name, self.topics = name, Topics(kafka)
        for topic in self.topics.names.values():
            kafka.add_partitions(topic, PARTITIONS)
        third = events // 3
        scenario = Scenario(third + _SPARE.events, (Round("", 2 * third),), warm_up=_SPARE)
        self.traffic = traffic = Traffic(scenario)
        for first in range(0, scenario.pending, MILLION):
            rows = np.arange(first, min(first + MILLION, scenario.pending))
            self.topics.send("predictions", traffic.predictions(rows), _SPARE)
        self.send(2 * third)

    def send(self, events: int) -> None:
        for stream, frame in zip(STREAMS, self.traffic.advance(events), strict=True):
            self.topics.send(stream, frame, _SPARE)

    def task(self) -> dict:
        start = times.iso(self.traffic.start_ms * 1000 // times.DAY * times.DAY)
        sources = {stream: self.topics.source(stream) for stream in STREAMS}
        return {self.name: {**sources, "settle_after": "25h", "start": start}}

    def await_counted(self, fleet: Fleet) -> None:
        """Then check each replica's sums against the ones that the traffic must give."""
        running = [one for one in fleet.replicas if one.process]
        for replica in running:
            fleet.wait(lambda one=replica: self._counted(one), _PATIENCE_SECONDS, interval=3)
        for replica in running:
            history = History(replica.folder / "state")
            series = history.series(self.name)
            models = [series.index(Series(model)) for model in self.traffic.models]
            panes = [Statistics(pane.sums.of(models)) for pane in history.panes(self.name)]
            names = ("samples", "positives", "observed_error")
            sums = np.nansum([np.column_stack([one[name] for name in names]) for one in panes], 0)
            np.testing.assert_allclose(sums, self.traffic.sums, rtol=1e-9)

    def _counted(self, replica) -> bool:
        lines = replica.get("/metrics").data.decode().splitlines() if replica.ready() else []
        own = (line for line in lines if line.startswith("calibration_events_total"))
        counts = (float(line.split()[-1]) for line in own if f'task="{self.name}"' in line)
        return sum(counts) == self.topics.records


def cpu_seconds(fleet: Fleet) -> np.ndarray:
    return np.array(
        [sum(psutil.Process(one.process.pid).cpu_times()[:2]) for one in fleet.replicas]
    )


def disk_bytes(fleet: Fleet) -> np.ndarray:
    gauges = [one.gauges() for one in fleet.replicas]
    return np.array([each["state_size_bytes",] for each in gauges])


def shares(values: np.ndarray) -> str:
    return f"{values.min() / values.sum():.1%} to {values.max() / values.sum():.1%}"


def measure(kafka: KafkaCluster, replicas: int, warm_up: Load, load: Load, takeover: bool) -> None:
    """With no replicas: one process without `scale_out`."""
    servers = {"bootstrap_servers": kafka.bootstrap_servers}
    with Fleet(kafka, warm_up.task(), PARTITIONS, kafka=servers, evaluate_every="15s") as fleet:
        if not replicas:
            del fleet.config["scale_out"]
        for _ in range(max(replicas, 1)):
            fleet.add()
        if replicas:
            fleet.await_shares(fleet.replicas, _PATIENCE_SECONDS)
        warm_up.await_counted(fleet)
        before = cpu_seconds(fleet)
        time.sleep(_ROUND_SECONDS)
        idle = (cpu_seconds(fleet) - before) / _ROUND_SECONDS

        fleet.config["tasks"] |= load.task()
        before, empty, began = cpu_seconds(fleet), disk_bytes(fleet), time.monotonic()
        for replica in fleet.replicas:
            replica.configure(fleet.config)
            replica.process.send_signal(signal.SIGHUP)
        load.await_counted(fleet)
        spent, wall = cpu_seconds(fleet) - before, time.monotonic() - began
        each = 1e9 / load.topics.records
        memory = max(psutil.Process(one.process.pid).memory_info().rss for one in fleet.replicas)
        cells = (
            replicas or "1, no `scale_out`",
            f"{spent.sum() * each:,.0f}",
            f"{(spent - idle * wall).sum() * each:,.0f}",
            f"{idle.mean():.1%}",
            shares(spent),
            shares(disk_bytes(fleet) - empty),
            f"{memory >> 20}",
            f"{wall:.0f}",
        )
        print("|", " | ".join(map(str, cells)), "|", flush=True)
        if takeover:
            print(f"\n{take_over(fleet, load)}", flush=True)
    if replicas:
        kafka.delete_topic(f"{fleet.group}-ledger")


def take_over(fleet: Fleet, load: Load) -> str:
    victim = fleet.leader()
    stored, others = victim.gauges()["stored_events",], set(fleet.replicas) - {victim}
    known = {one: len(one.events("partition caught up")) for one in others}
    victim.stop(kill=True)
    began = time.monotonic()
    load.send(_SPARE.events)
    fleet.wait(
        lambda: sum(len(one.partitions()) for one in others) == PARTITIONS, _PATIENCE_SECONDS
    )
    noticed = time.monotonic() - began
    load.await_counted(fleet)
    total = time.monotonic() - began
    rebuilds = [one.events("partition caught up")[count:] for one, count in known.items()]
    longest = max(event["seconds"] for events in rebuilds for event in events)
    return (
        f"`kill -9` of the leader of {len(fleet.replicas)}, which held {stored:,.0f} events: "
        f"reassigned after {noticed:.0f} s, rebuilt and published in a further {longest:.0f} s, "
        f"and every replica showed the newest events {total:.0f} s after the kill."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=12 * MILLION)
    parser.add_argument("--replicas", type=int, nargs="+", default=[0, 2, 4, 8])
    options = parser.parse_args()
    with KafkaCluster() as kafka:
        warm_up, load = Load(kafka, "warm-up", 3_000), Load(kafka, "fraud", options.events)
        print(f"{load.topics.records:,} events\n")
        print(
            "| Replicas | CPU, ns an event | Less idling | Idle CPU, each | Share of CPU ", end=""
        )
        print("| Share of disk | Largest RSS, MiB | Wall, s |\n" + "|---" * 8 + "|", flush=True)
        with closing(warm_up.topics), closing(load.topics):
            for count in options.replicas:
                measure(kafka, count, warm_up, load, count > 1 and count == options.replicas[-1])


if __name__ == "__main__":
    main()
