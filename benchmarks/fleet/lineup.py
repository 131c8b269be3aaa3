"""Start some fleets side by side, and measure what a backlog costs them."""

import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.fleet.load import PARTITIONS, PATIENCE_SECONDS, Load
from tests.support.fleet import Fleet
from tests.support.servers.kafka import KafkaCluster

_ROUND_SECONDS = 15


class Lineup(NamedTuple):
    replicas: int
    """In each fleet. One stands for a replica without `scale_out`."""
    fleets: int


class Figures(NamedTuple):
    nanoseconds: float
    """Of CPU, for each event."""
    idle: float
    """The share of a core that one replica takes afterwards."""
    cpu_shares: np.ndarray
    disk_shares: np.ndarray
    largest_rss: int
    wall: float


@contextmanager
def started(kafka: KafkaCluster, lineup: Lineup, warm_up: Load) -> Iterator[list[Fleet]]:
    settings = {
        "kafka": {"bootstrap_servers": kafka.bootstrap_servers},
        "evaluate_every": f"{_ROUND_SECONDS}s",
    }
    fleets = [Fleet(kafka, warm_up.task(), PARTITIONS, **settings) for _ in range(lineup.fleets)]
    with ExitStack() as stack:
        for fleet in fleets:
            if lineup.replicas == 1:
                del fleet.config["scale_out"]
            else:
                stack.callback(kafka.delete_topic, f"{fleet.group}-ledger")
            stack.enter_context(fleet)
            for _ in range(lineup.replicas):
                fleet.add()
        for fleet in fleets:
            if lineup.replicas > 1:
                fleet.await_shares(fleet.replicas, PATIENCE_SECONDS)
            warm_up.await_counted(fleet)
        yield fleets


def measure(fleets: list[Fleet], load: Load) -> Figures:
    """Every fleet reads the whole load."""
    empty, before, began = _disk_bytes(fleets), _cpu_seconds(fleets), time.monotonic()
    for fleet in fleets:
        fleet.config["tasks"] |= load.task()
        for replica in fleet.replicas:
            replica.configure(fleet.config)
            replica.process.send_signal(signal.SIGHUP)
    for fleet in fleets:
        load.await_counted(fleet)
    counted, wall = _cpu_seconds(fleets), time.monotonic() - began
    memory = max(one.memory_info().rss for own in _processes(fleets) for one in own)
    time.sleep(_ROUND_SECONDS)
    idle = (_cpu_seconds(fleets) - counted).mean() / _ROUND_SECONDS
    spent, disk = counted - before, _disk_bytes(fleets) - empty
    for fleet in fleets:
        load.check(fleet)
    each = spent.sum() * 1e9 / (len(fleets) * load.topics.records)
    return Figures(each, idle, _shares(spent), _shares(disk), memory, wall)


def _processes(fleets: list[Fleet]) -> list[list[psutil.Process]]:
    return [[psutil.Process(one.process.pid) for one in fleet.replicas] for fleet in fleets]


def _cpu_seconds(fleets: list[Fleet]) -> np.ndarray:
    return np.array([[sum(one.cpu_times()[:2]) for one in own] for own in _processes(fleets)])


def _disk_bytes(fleets: list[Fleet]) -> np.ndarray:
    return np.array(
        [[one.gauges()["state_size_bytes",] for one in fleet.replicas] for fleet in fleets]
    )


def _shares(by_fleet: np.ndarray) -> np.ndarray:
    return (by_fleet / by_fleet.sum(axis=1, keepdims=True)).ravel()
