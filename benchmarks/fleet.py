"""One replica against fleets of several: CPU per event, shares of work and disk, and a takeover.

Every contender warms up on a small task, and is then given a large one by a reload, so that
start-up and compilation are not timed. Other settings are the defaults. A fleet is measured
twice: on the total that every contender gets, and then with the same load on each replica in each
evaluation, as if each had a core.
"""

import argparse
import os
import signal
import sys
import time
from contextlib import ExitStack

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
_COLUMNS = (
    *(
        "Replicas",
        "Events, million",
        "`evaluate_every`",
        "CPU, ns an event",
        "Less idling",
        "Idle CPU, each",
    ),
    *("Share of CPU", "Share of disk", "Largest RSS, MiB", "Wall, s"),
)

Row = tuple[str, ...]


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


def reload(fleet: Fleet, **changes) -> None:
    fleet.config |= changes
    for replica in fleet.replicas:
        replica.configure(fleet.config)
        replica.process.send_signal(signal.SIGHUP)


def measure(fleet: Fleet, tasks: dict, load: Load, idle: np.ndarray, seconds: int) -> Row:
    before, empty, began = cpu_seconds(fleet), disk_bytes(fleet), time.monotonic()
    reload(fleet, tasks=tasks | load.task(), evaluate_every=f"{seconds}s")
    load.await_counted(fleet)
    spent, wall = cpu_seconds(fleet) - before, time.monotonic() - began
    each = 1e9 / load.topics.records
    memory = max(psutil.Process(one.process.pid).memory_info().rss for one in fleet.replicas)
    return (
        str(len(fleet.replicas)) if "scale_out" in fleet.config else "1, no `scale_out`",
        f"{load.topics.records / MILLION:.3g}",
        f"{seconds}s",
        f"{spent.sum() * each:,.0f}",
        f"{(spent - idle * wall).sum() * each:,.0f}",
        f"{idle.mean():.1%}",
        shares(spent),
        shares(disk_bytes(fleet) - empty),
        f"{memory >> 20}",
        f"{wall:.0f}",
    )


def contend(
    kafka: KafkaCluster, replicas: int, warm_up: Load, loads: list[Load], takeover: bool
) -> list[Row]:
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
        # A replica with part of a core would otherwise evaluate that much oftener for its work.
        stretched = _ROUND_SECONDS * max(replicas // os.cpu_count(), 1)
        rows = [
            measure(fleet, warm_up.task(), load, idle, seconds)
            for load, seconds in zip(loads, (_ROUND_SECONDS, stretched), strict=False)
        ]
        print(*map(line, rows), sep="\n", file=sys.stderr, flush=True)
        if takeover:
            reload(fleet, evaluate_every=f"{_ROUND_SECONDS}s")
            time.sleep(_ROUND_SECONDS)
            print(take_over(fleet, loads[-1]), flush=True)
    if replicas:
        kafka.delete_topic(f"{fleet.group}-ledger")
    return rows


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


def line(cells: Row) -> str:
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=12 * MILLION, help="the fixed total")
    parser.add_argument("--events-each", type=int, default=6 * MILLION, help="0 leaves it out")
    parser.add_argument("--replicas", type=int, nargs="+", default=[0, 2, 4, 8])
    options = parser.parse_args()
    fixed, proportional = [], []
    with KafkaCluster() as kafka, ExitStack() as stack:
        warm_up, total = Load(kafka, "warm-up", 3_000), Load(kafka, "fraud", options.events)
        stack.callback(warm_up.topics.close)
        stack.callback(total.topics.close)
        for count in options.replicas:
            loads, events = [total], count * options.events_each
            if events not in (0, options.events):
                loads.append(Load(kafka, "churn", events))
            takeover = count > 1 and count == options.replicas[-1]
            rows = contend(kafka, count, warm_up, loads, takeover)
            fixed.append(rows[0])
            proportional += rows[-1:] if events else []
            for load in loads[1:]:
                load.topics.close()
    for title, rows in (("The same total", fixed), ("The same load on each replica", proportional)):
        print(f"\n{title}\n", line(_COLUMNS), "|---" * len(_COLUMNS) + "|", sep="\n")
        print(*map(line, rows), sep="\n")


if __name__ == "__main__":
    main()
