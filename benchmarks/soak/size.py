"""Ten times the usual size: fill a state through the engine, then run the real daemon on it."""

import json
import os
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.soak.steady import Feeder, Steady
from monitor import times
from monitor.events import STREAMS
from monitor.times import HOUR
from tests.support.drifting import Calmon
from tests.support.faults.memory import private_mib
from tests.support.servers.kafka import KafkaCluster
from tests.support.servers.process import wait_until

_OUTAGE_HOURS = 24
_SENT_PER_HOUR = 10_000


class Size(NamedTuple):
    traffic: Steady
    hours: int


SIZES = {
    # Each prediction waits 18 days for its label, on average.
    "pending": Size(Steady(0, 234_000, 2, 10, (420, 444)), 450),
    # Long enough for 30 days of unsettled panes, the 30-day window and the one before that.
    "series": Size(Steady(0, 10_000, 10, 199, (1, 719)), 90 * 24),
}


class TimedDaemon(Calmon):
    def command(self):
        return [sys.executable, "-m", "benchmarks.soak.timed_daemon", "run"]

    def counted(self):
        lines = self.get("/metrics").data.decode().splitlines()
        own = (line for line in lines if line.startswith("calibration_events_total"))
        return sum(float(line.rpartition(" ")[2]) for line in own)

    def steps(self):
        return [json.loads(x) for x in (self.folder / "steps.jsonl").read_text().splitlines()]


@click.command("size")
@click.argument("names", nargs=-1, type=click.Choice(list(SIZES)))
def command(names):
    """After the restart, the daemon catches up on a day's outage from Kafka while it is scraped."""
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[2])
    print(
        "| Pending | Series | Disk, GiB | Memory, MiB | Ready, s (CPU) | Longest stall, s (CPU) |\n"
        "|---|---|---|---|---|---|"
    )
    with KafkaCluster() as kafka:
        for name in names or SIZES:
            with closing(TimedDaemon()) as daemon:
                print(_measure(kafka, daemon, SIZES[name]), flush=True)


def _measure(kafka, daemon, size):
    start = (times.now() // HOUR - size.hours - _OUTAGE_HOURS) * HOUR
    traffic, topics = replace(size.traffic, start=start), list(map(kafka.topic, STREAMS))
    config = traffic.config(
        daemon.folder / "state",
        "30d",
        topics,
        kafka={"bootstrap_servers": kafka.bootstrap_servers},
        http={"listen": daemon.address},
        evaluate_every="5s",
    )
    (daemon.folder / "config.yaml").write_text(json.dumps(config))
    with closing(Feeder(traffic, config)) as feeder:
        feeder.feed(range(size.hours), _SENT_PER_HOUR)
        # One evaluation only, so the daemon also has every settled pane to catch up on.
        snapshot = feeder.evaluate()
    (task,) = snapshot.tasks.values()
    expected = sum(task.counts.outcomes.values())
    expected += _send_outage(kafka, topics, traffic, size.hours)
    memory, ready, ready_cpu, stall, stall_cpu = run_daemon(daemon, expected)
    return (
        f"| {task.pending:,} | {len(task.series):,} | {snapshot.state_bytes / 2**30:.1f} "
        f"| {memory:.0f} | {ready:.1f} ({ready_cpu:.1f}) | {stall:.1f} ({stall_cpu:.1f}) |"
    )


def _send_outage(kafka, topics, traffic, first_hour):
    records = {stream: [] for stream in STREAMS}
    for hour in range(first_hour, first_hour + _OUTAGE_HOURS):
        for stream, field in zip(STREAMS, ("probability", "label"), strict=True):
            numbers, at, values = (x[:_SENT_PER_HOUR] for x in getattr(traffic, stream)(hour))
            columns = {"id": numbers.tolist(), "time": at.tolist(), field: values.tolist()}
            if stream == "predictions":
                names = traffic.models_of(numbers, hour), traffic.regions_of(numbers)
                for key, (codes, texts) in zip(("model", "region"), names, strict=True):
                    columns[key] = [texts[code] for code in codes]
            rows = zip(*columns.values(), strict=True)
            records[stream] += (json.dumps(dict(zip(columns, row, strict=True))) for row in rows)
    for topic, values in zip(topics, records.values(), strict=True):
        kafka.produce(topic, values)
    return sum(map(len, records.values()))


def run_daemon(daemon, expected):
    """The peak of private memory, then wall and CPU seconds to ready and of the longest pass."""
    peaks, done, began = [], threading.Event(), time.monotonic()
    daemon.launch()

    def watch():
        while not done.wait(0.05):
            peaks.append(private_mib(daemon.process.pid))

    def evaluations():
        daemon.counted()
        return sum(bool(step[2]) for step in daemon.steps())

    threading.Thread(target=watch, daemon=True).start()
    try:
        daemon.start()
        ready = time.monotonic() - began
        wait_until(lambda: daemon.counted() == expected, 900, 5)
        enough = evaluations() + 6
        wait_until(lambda: evaluations() >= enough, 900, 5)
    finally:
        done.set()
    steps = daemon.steps()
    first = next(index for index, step in enumerate(steps) if step[2])
    walls, cpus, _ = zip(*steps[:first], *steps[first + 1 :], strict=True)
    return max(peaks), ready, steps[first][2], max(walls), max(cpus)
