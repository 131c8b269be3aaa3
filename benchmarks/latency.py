"""The daemon at rest, and the time from a settling label to its gauge and alert under load.

Run `python -m benchmarks.latency`; see `--help`. Panes last a second, and each has a model of its
own with one prediction, and a rule that fires as soon as that counts. A pane's time runs from just
before the label that settles it is produced, until a scrape shows the model's row or Alertmanager
has called its webhook. An `evaluate_every` of 2.1 s, unlike whole seconds, meets every phase.
"""

import re
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import repeat

import click
import numpy as np
import polars as pl
import psutil

from benchmarks.throughput.daemon import TASK, Daemon
from benchmarks.throughput.race import build_backlog
from benchmarks.throughput.scenarios import MILLION, Scenario
from benchmarks.throughput.topics import Topics, json_messages
from benchmarks.throughput.traffic import Traffic, outcomes, uuids
from monitor import times
from tests.support.servers.kafka import KafkaCluster
from tests.support.servers.monitoring import Alertmanager

SETTLE_SECONDS, WARM_UP_SECONDS, TICK_SECONDS, SCRAPE_SECONDS = 3, 15, 0.1, 15
_PROBES = re.compile(r'^calibration_samples\{[^}]*model="probe-(\d+)"[^}]*\} [1-9]', re.MULTILINE)


class ProbedDaemon(Daemon):
    def __init__(self, topics: Topics, alertmanager: str, every: float) -> None:
        super().__init__(topics, Traffic(Scenario(MILLION, ())))
        self._alertmanager, self._every = alertmanager, every

    def config(self) -> dict:
        config = super().config()
        config["alertmanager"] = {"urls": [self._alertmanager]}
        config["evaluate_every"] = f"{round(self._every * 1000)}ms"
        config["tasks"][TASK] |= {
            "settle_after": f"{SETTLE_SECONDS}s",
            "start": times.iso(times.now()),
            "pane": "1s",
            "windows": ["1m"],
            "alerts": [{"name": "Counted", "when": {"samples": {"above": 0}}, "min_samples": 1}],
        }
        return config


def produce(kafka: KafkaCluster, daemon: Daemon, rate: int, until: float) -> tuple[np.ndarray, int]:
    """Returns the time of each burst of labels, which is when it was sent, and the event count."""
    producer = kafka.producer({"enable.idempotence": False, "delivery.report.only.error": True})
    size, first, probed, bursts = int(rate * TICK_SECONDS / 2), 0, 0, []

    def send(stream: str, events: pl.DataFrame, at: float) -> None:
        values = json_messages(events.with_columns(time=int(at * 1000)))
        deque(map(producer.produce, repeat(daemon.topics.names[stream]), values), maxlen=0)
        producer.flush()

    while (began := time.time()) < until:
        rows, first = np.arange(first, first + size), first + size
        predictions = daemon.traffic.predictions(rows)
        if int(began) > probed:
            probed = int(began)
            predictions[0, "model"] = f"probe-{probed}"
        send("predictions", predictions, began)
        labels = pl.DataFrame({"id": uuids(rows), "label": outcomes(rows)})
        bursts.append(time.time())
        send("labels", labels, bursts[-1])
        time.sleep(max(began + TICK_SECONDS - time.time(), 0))
    return np.array(bursts), 2 * first


def under_load(kafka: KafkaCluster, rate: int, every: float, seconds: int) -> None:
    with (
        Alertmanager() as alertmanager,
        closing(Topics(kafka)) as topics,
        ProbedDaemon(topics, alertmanager.url, every) as daemon,
        ThreadPoolExecutor() as pool,
    ):
        daemon.finish()
        began, cpu = time.time(), daemon.cpu_seconds()
        first = int(began) + WARM_UP_SECONDS
        until = first + seconds + SETTLE_SECONDS + 2
        producing = pool.submit(produce, kafka, daemon, rate, until)
        seen = {"gauge": {}, "alert": {}}
        share = None
        while time.time() < until + every + 3:
            for pane in _PROBES.findall(daemon.scrape()):
                seen["gauge"].setdefault(f"probe-{pane}", time.time())
            for alert in alertmanager.webhook.received("firing", alertname="Counted"):
                seen["alert"].setdefault(alert["labels"]["model"], time.time())
            if share is None and producing.done():
                share = (daemon.cpu_seconds() - cpu) / (time.time() - began)
            time.sleep(TICK_SECONDS / 2)
        bursts, events = producing.result()
    panes = np.intersect1d(np.arange(first, first + seconds), bursts.astype(int))
    settling = bursts[np.searchsorted(bursts, panes + 1 + SETTLE_SECONDS)]
    print(
        f"\n{events / (until - began):,.0f} events a second and {share:.0%} of a core, scrapes "
        f"included, with `evaluate_every: {every}s`, over {len(panes)} panes:\n"
    )
    print("| Settling label to | Median, s | p99, s | Never seen |\n| --- | ---: | ---: | ---: |")
    for name, moments in seen.items():
        waits = np.array([moments.get(f"probe-{pane}", np.inf) for pane in panes]) - settling
        median, p99 = np.percentile(waits, [50, 99], method="higher")
        print(f"| {name} | {median:.2f} | {p99:.2f} | {np.isinf(waits).sum()} |")


def at_rest(kafka: KafkaCluster, scrapes: int = 3) -> None:
    traffic = Traffic(Scenario(MILLION, (), prefill=True))
    with closing(Topics(kafka)) as topics, closing(Daemon(topics, traffic)) as daemon:
        build_backlog([daemon], topics, traffic)
        began, cpu = time.time(), daemon.cpu_seconds()
        for _ in range(scrapes):
            time.sleep(SCRAPE_SECONDS)
            daemon.scrape()
        share = (daemon.cpu_seconds() - cpu) / (time.time() - began)
        private = daemon.private_memory() >> 20
        resident = psutil.Process(daemon.process.pid).memory_info().rss >> 20
    print("| At rest after a burst | Share of a core | Private MiB | With mapped files, MiB |")
    print("| --- | ---: | ---: | ---: |")
    print(f"| a million pending, scraped every 15 s | {share:.2%} | {private} | {resident} |")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(["idle", "load"]))
@click.option("--rate", default=400_000, show_default=True, help="Events a second to offer.")
@click.option("--every", default=2.1, show_default=True, help="`evaluate_every`, in seconds.")
@click.option("--seconds", default=60, show_default=True, help="How many panes to time.")
def main(parts: tuple[str, ...], rate: int, every: float, seconds: int) -> None:
    with KafkaCluster() as kafka:
        if not parts or "idle" in parts:
            at_rest(kafka)
        if not parts or "load" in parts:
            under_load(kafka, rate, every, seconds)


if __name__ == "__main__":
    main()
