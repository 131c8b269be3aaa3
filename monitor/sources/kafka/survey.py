"""Ask a cluster, never a cache, which partitions its topics have and where they start and end."""

import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from kafka import errors
from kafka.protocol.consumer import IsolationLevel, ListOffsetsRequest, OffsetSpec
from kafka.protocol.metadata import MetadataRequest

from monitor.sources.kafka.explain import explain, not_allowed
from monitor.sources.kafka.internals import Requests

TIMEOUT_SECONDS = 10


class Fault(NamedTuple):
    kind: Literal["unreachable", "missing", "blocked"]
    detail: str


class Extent(NamedTuple):
    start: int
    end: int


@dataclass(slots=True)
class Topic:
    id: str | None = None
    """None from brokers before Kafka 2.8."""
    partitions: int = 0
    extents: dict[int, Extent] = field(default_factory=dict)
    """With a fault, only the partitions that answered."""
    fault: Fault | None = None


class Survey(NamedTuple):
    began: float
    """By `time.monotonic`. The answers are no older."""
    topics: dict[str, Topic]


class Surveyor:
    """Ends are high watermarks, so they cover records that an open transaction still holds back.

    With `readable_only`, they stop before the first open transaction.
    """

    def __init__(self, options: dict[str, Any], *, readable_only: bool = False) -> None:
        self._options = options
        self._requests = Requests(options, TIMEOUT_SECONDS)
        self._isolation = (
            IsolationLevel.READ_COMMITTED if readable_only else IsolationLevel.READ_UNCOMMITTED
        )

    def survey(self, names: Collection[str]) -> Survey:
        began = time.monotonic()
        metadata = self._metadata(names)
        if isinstance(metadata, Fault):
            return Survey(began, {name: Topic(fault=metadata) for name in names})
        topics = {name: Topic(fault=_refusal(name, errors.UnknownError.errno)) for name in names}
        led: dict[int, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for each in metadata.topics:
            if each.error_code:
                topics[each.name] = Topic(fault=_refusal(each.name, each.error_code))
                continue
            identity = str(each.topic_id) if each.topic_id and each.topic_id.int else None
            topics[each.name] = Topic(identity, len(each.partitions))
            for partition in each.partitions:
                if partition.leader_id >= 0:
                    led[partition.leader_id][each.name].append(partition.partition_index)
        self._measure(topics, led)
        for name, topic in topics.items():
            silent = [number for number in range(topic.partitions) if number not in topic.extents]
            if silent and not topic.fault:
                detail = f"partition {silent[0]} of the topic {name} has no working leader"
                topic.fault = Fault("unreachable", detail)
        return Survey(began, topics)

    def topic_names(self) -> list[str] | Fault:
        metadata = self._metadata(None)
        if isinstance(metadata, Fault):
            return metadata
        return sorted(topic.name for topic in metadata.topics if not topic.is_internal)

    def _metadata(self, names: Collection[str] | None) -> Any:
        """None asks for all topics."""
        topics = names and [MetadataRequest.MetadataRequestTopic(name=name) for name in names]
        causes = []
        for node in self._requests.nodes():
            request = MetadataRequest(
                topics=topics,
                allow_auto_topic_creation=False,
                include_cluster_authorized_operations=False,
                include_topic_authorized_operations=False,
            )
            (answer,) = self._requests.ask([(node, request)])
            if not isinstance(answer, Exception):
                self._requests.learn_brokers(answer)
                return answer
            causes.append(self._unreachable(node, answer))
        # The library shuffles the addresses, and the message should not change with them.
        return min(causes)

    def _measure(self, topics: dict[str, Topic], led: dict[int, dict[str, list[int]]]) -> None:
        asked = [(node, spec) for node in led for spec in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)]
        answers = self._requests.ask(
            [(node, self._list_offsets(led[node], spec)) for node, spec in asked]
        )
        bounds: dict[tuple[str, int], list[int]] = defaultdict(list)
        for (node, _), answer in zip(asked, answers, strict=True):
            if isinstance(answer, Exception):
                for name in led[node]:
                    topics[name].fault = self._unreachable(node, answer)
                continue
            for topic in answer.topics:
                for each in topic.partitions:
                    if not each.error_code and each.offset >= 0:
                        bounds[topic.name, each.partition_index].append(each.offset)
        for (name, number), offsets in bounds.items():
            if len(offsets) == 2:
                topics[name].extents[number] = Extent(*offsets)

    def _list_offsets(self, partitions: dict[str, list[int]], spec: int) -> Any:
        wanted = ListOffsetsRequest.ListOffsetsTopic.ListOffsetsPartition
        topics = [
            (name, [wanted(partition_index=n, current_leader_epoch=-1, timestamp=spec) for n in ns])
            for name, ns in partitions.items()
        ]
        return ListOffsetsRequest(isolation_level=self._isolation, topics=topics, min_version=2)

    def _unreachable(self, node: Any, error: Exception) -> Fault:
        address = self._requests.address(node)
        return Fault("unreachable", f"Kafka at {address}: {explain(error, self._options)}")

    def close(self) -> None:
        self._requests.close()


def _refusal(topic: str, code: int) -> Fault:
    error = errors.for_code(code)
    if error is errors.UnknownTopicOrPartitionError:
        return Fault("missing", f"the topic {topic} does not exist")
    if error is errors.TopicAuthorizationFailedError:
        return Fault("missing", not_allowed(topic))
    return Fault("unreachable", f"Kafka answered {error.__name__} for the topic {topic}")
