"""Run one scenario. All contestants read the same topics, and take turns at each round."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import NamedTuple

import numpy as np

from benchmarks.throughput.contestant import Contestant
from benchmarks.throughput.daemon import Daemon
from benchmarks.throughput.rivals import RIVALS
from benchmarks.throughput.scenarios import MILLION, Round, Scenario
from benchmarks.throughput.topics import Topics
from benchmarks.throughput.traffic import Traffic
from tests.support.servers.kafka import KafkaCluster

CONTESTANTS: dict[str, type[Contestant]] = {"calmon": Daemon, **RIVALS}


class Result(NamedTuple):
    contestant: Contestant
    rate: float
    """Records per CPU-second."""
    memory: int
    """The peak of private memory since the round before, or since the start."""
    disk: float
    """Bytes for each event of the backlog: pending predictions, and the few of the warm-up."""


def race(kafka: KafkaCluster, scenario: Scenario) -> Iterator[tuple[Round, list[Result]]]:
    with ExitStack() as stack:
        topics = stack.enter_context(closing(Topics(kafka, scenario.format)))
        traffic = Traffic(scenario)
        field = [
            stack.enter_context(closing(CONTESTANTS[name](topics, traffic)))
            for name in scenario.contestants
        ]
        disks = build_backlog(field, topics, traffic)
        for style in scenario.rounds:
            # Frozen while a round is written, each then reads it at its own best pace.
            for contestant in field:
                contestant.freeze()
            records = _send_round(topics, traffic, style)
            results = []
            for contestant, disk in zip(field, disks, strict=True):
                seconds = _take_turn(contestant)
                results.append(Result(contestant, records / seconds, contestant.peak_memory, disk))
                contestant.peak_memory = 0
            yield style, results


def build_backlog(field: list[Contestant], topics: Topics, traffic: Traffic) -> list[float]:
    """This also takes each contestant through start-up and compilation, which are not timed."""
    pending, warm_up = traffic.scenario.pending, traffic.scenario.warm_up
    if traffic.scenario.prefill:
        (daemon,) = field
        daemon.prefill()
    else:
        for first in range(0, pending, MILLION):
            rows = np.arange(first, min(first + MILLION, pending))
            topics.send("predictions", traffic.predictions(rows), warm_up)
    _send_round(topics, traffic, warm_up)
    for contestant in field:
        contestant.start()
    for contestant in field:
        contestant.finish()
    return [contestant.disk_bytes() / (pending + warm_up.events) for contestant in field]


def _send_round(topics: Topics, traffic: Traffic, style: Round) -> int:
    before = topics.records
    for stream, events in zip(topics.names, traffic.advance(style.events), strict=True):
        topics.send(stream, events, style)
    return topics.records - before


def _take_turn(contestant: Contestant) -> float:
    before = contestant.cpu_seconds()
    contestant.thaw()
    contestant.finish()
    seconds = contestant.cpu_seconds() - before
    np.testing.assert_allclose(
        contestant.sums(),
        contestant.traffic.sums,
        rtol=1e-9,
        err_msg=f"{contestant.title} is wrong",
    )
    return seconds
