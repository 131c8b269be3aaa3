"""A backlog in Kafka, and the check that a fleet has counted it exactly."""

import numpy as np

from benchmarks.throughput.scenarios import MILLION, Round, Scenario
from benchmarks.throughput.topics import Topics
from benchmarks.throughput.traffic import Traffic
from monitor import times
from monitor.engine.history import History
from monitor.events import STREAMS, Series
from monitor.stats.statistics import Statistics
from tests.support.fleet import Fleet, Replica
from tests.support.servers.kafka import KafkaCluster

PARTITIONS = 24
"""Of the ledger, which is the default, and of each input topic."""
SPARE = Round("sent during the takeover", 1_000)
PATIENCE_SECONDS = 3_600


class Load:
    """Two predictions for each label."""

    def __init__(self, kafka: KafkaCluster, name: str, events: int, regions: int = 0) -> None:
        self.name, self.topics = name, Topics(kafka)
        for topic in self.topics.names.values():
            kafka.add_partitions(topic, PARTITIONS)
        third = events // 3
        rounds = (Round("", 2 * third),)
        scenario = Scenario(third + SPARE.events, rounds, warm_up=SPARE, regions=regions)
        self.traffic = traffic = Traffic(scenario)
        for first in range(0, scenario.pending, MILLION):
            rows = np.arange(first, min(first + MILLION, scenario.pending))
            self.topics.send("predictions", traffic.predictions(rows), SPARE)
        self.send(2 * third)

    def send(self, events: int) -> None:
        for stream, frame in zip(STREAMS, self.traffic.advance(events), strict=True):
            self.topics.send(stream, frame, SPARE)

    def task(self) -> dict:
        start = times.iso(self.traffic.start_ms * 1000 // times.DAY * times.DAY)
        sources = {stream: self.topics.source(stream) for stream in STREAMS}
        if self.traffic.regions:
            sources["predictions"]["segments"] = ["region"]
        return {self.name: {**sources, "settle_after": "25h", "start": start}}

    def await_counted(self, fleet: Fleet) -> None:
        for replica in _running(fleet):
            fleet.wait(lambda one=replica: self._counted(one), PATIENCE_SECONDS, interval=3)

    def check(self, fleet: Fleet) -> None:
        """Each replica's sums against the ones that the traffic must give."""
        for replica in _running(fleet):
            history = History(replica.folder / "state")
            series = history.series(self.name)
            models = [series.index(Series(model)) for model in self.traffic.models]
            panes = [Statistics(pane.sums.of(models)) for pane in history.panes(self.name)]
            names = ("samples", "positives", "observed_error")
            sums = np.nansum([np.column_stack([one[name] for name in names]) for one in panes], 0)
            np.testing.assert_allclose(sums, self.traffic.sums, rtol=1e-9)

    def close(self) -> None:
        self.topics.close()

    def _counted(self, replica: Replica) -> bool:
        lines = replica.get("/metrics").data.decode().splitlines() if replica.ready() else []
        own = (line for line in lines if line.startswith("calibration_events_total"))
        counts = (float(line.split()[-1]) for line in own if f'task="{self.name}"' in line)
        return sum(counts) == self.topics.records


def _running(fleet: Fleet) -> list[Replica]:
    return [one for one in fleet.replicas if one.process]
