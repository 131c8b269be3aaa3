"""The engine's side of the Kafka sources."""

import threading
from dataclasses import dataclass
from typing import Any

import structlog

from monitor import times
from monitor.config.kafka import Kafka
from monitor.config.sources import Source
from monitor.decode.decoder import Decoder
from monitor.events import Delivery, SourceKey
from monitor.sources.kafka.cluster import ClusterReader
from monitor.sources.kafka.cursors import Share, SourceCursors
from monitor.sources.kafka.options import client_options
from monitor.sources.kafka.outbox import Outbox, Request
from monitor.sources.kafka.survey import Fault
from monitor.sources.reader import BarrierState, SourceHealth

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class KafkaBarrier:
    requests: list[Request]

    def state(self) -> BarrierState:
        states = {request.state for request in self.requests}
        return "failed" if "failed" in states else "pending" if "pending" in states else "reached"


class KafkaReader:
    """Reads topics without a consumer group: the engine stores the offsets with its sums.

    Raises `InputError` for unusable options. A cluster that is down is only a fault in `health`.
    """

    def __init__(
        self,
        sources: dict[SourceKey, Source],
        positions: dict[SourceKey, Any],
        arrived: threading.Event,
        default: Kafka,
        share: Share | None = None,
    ) -> None:
        self._positions = {key: dict(positions.get(key) or {}) for key in sources}
        self._faults: dict[SourceKey, tuple[Fault, int]] = {}
        self._outbox = Outbox(arrived)
        configs = [source.kafka or default for source in sources.values()]
        members: dict[int, list[SourceCursors]] = {}
        for (key, source), config in zip(sources.items(), configs, strict=True):
            cursors = SourceCursors(key, Decoder(key.stream, source), self._positions[key], share)
            members.setdefault(configs.index(config), []).append(cursors)
        # Everything that can fail comes before the first thread starts.
        options = {index: client_options(configs[index]) for index in members}
        self._clusters = [
            ClusterReader(options[index], members[index], self._outbox) for index in members
        ]

    def poll(self) -> list[Delivery]:
        deliveries = []
        for item in self._outbox.take():
            if isinstance(item, Request):
                item.state = "reached"
            elif item.position is None:
                self._positions[item.source].pop(item.partition, None)
            else:
                self._positions[item.source][item.partition] = item.position
                if item.delivery:
                    deliveries.append(item.delivery)
        return deliveries

    def positions(self) -> dict[SourceKey, Any]:
        return {key: dict(partitions) for key, partitions in self._positions.items()}

    def committed(self) -> None:
        """Kafka is told nothing."""

    def barrier(self, task: str) -> KafkaBarrier:
        requests = []
        for cluster in self._clusters:
            if keys := [key for key in cluster.sources if key.task == task]:
                requests.append(cluster.request(keys))
        return KafkaBarrier(requests)

    def health(self) -> list[SourceHealth]:
        return [self._health(cluster, key) for cluster in self._clusters for key in cluster.sources]

    def _health(self, cluster: ClusterReader, key: SourceKey) -> SourceHealth:
        lag, fault = self._lag(cluster, key), cluster.fault(key)
        previous, since = self._faults.pop(key, (None, times.now()))
        if not fault:
            if previous:
                log.info("source recovered", **key._asdict())
            return SourceHealth(key, lag)
        if fault != previous:
            log.warning(f"source {fault.kind}", **key._asdict(), cause=fault.detail)
        self._faults[key] = fault, since
        return SourceHealth(key, lag, fault.kind, since, fault.detail)

    def _lag(self, cluster: ClusterReader, key: SourceKey) -> int | None:
        topic = cluster.survey.topics.get(key.name)
        if not topic or topic.fault:
            return None
        lag = 0
        for number, (start, end) in cluster.sources[key].extents(topic).items():
            position = self._positions[key].get(str(number))
            same_topic = position and position["topic_id"] in (topic.id, None)
            lag += max(0, end - max(start, position["offset"] if position and same_topic else 0))
        return lag

    def close(self) -> None:
        self._outbox.close()
        for cluster in self._clusters:
            cluster.close()
