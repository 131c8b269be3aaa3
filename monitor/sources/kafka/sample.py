"""Bounded looks at a topic, which change nothing on the cluster.

Each raises `InputError` if the topic is missing, and `CalmonError` if it cannot be read.
"""

import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from kafka import TopicPartition, errors

from monitor.config.kafka import Kafka
from monitor.decode.records import Records
from monitor.errors import CalmonError, InputError
from monitor.sources.kafka.batches import BadBatchError
from monitor.sources.kafka.explain import explain, not_allowed
from monitor.sources.kafka.internals import BatchConsumer
from monitor.sources.kafka.options import client_options
from monitor.sources.kafka.survey import TIMEOUT_SECONDS, Extent, Fault, Surveyor

BYTES_PER_END = 64 << 20
_PROMPT: dict[str, Any] = {"fetch_min_bytes": 1, "fetch_max_wait_ms": 50}
Extents = dict[TopicPartition, Extent]


@dataclass(frozen=True, slots=True)
class TopicSample:
    records: list[Records]
    """The oldest records of every partition, then the newest. None is there twice."""
    count: int
    """As `topic_size` gives it."""
    partitions: int
    complete: bool
    """The sample is the whole topic."""
    oldest: int | None
    """The earliest record timestamp in the sample, if it has one."""
    newest: int | None


def list_topics(kafka: Kafka) -> list[str]:
    with closing(Surveyor(client_options(kafka))) as surveyor:
        names = surveyor.topic_names()
    if isinstance(names, Fault):
        raise CalmonError(names.detail)
    return names


def topic_size(kafka: Kafka, topic: str) -> int:
    """Its offsets, which overstate its records after compaction or with transactions."""
    return _size(_extents(client_options(kafka), topic))


def scan_topic(kafka: Kafka, topic: str) -> Generator[Records, None, None]:
    """All that the topic holds now, oldest first, its partitions taking turns."""
    options = client_options(kafka)
    yield from _scan(options, topic, _extents(options, topic))


def sample_topic(kafka: Kafka, topic: str, limit: int) -> TopicSample:
    """Up to `limit` records, though at least one from each end of each partition."""
    options = client_options(kafka)
    extents = _extents(options, topic)
    count, heads, tails = _size(extents), {}, {}
    for partition, (start, end) in extents.items():
        # Shares follow the partitions' sizes, so that both ends span similar times in all of them.
        share = max(2, limit * (end - start) // max(count, 1))
        heads[partition] = Extent(start, min(end, start + share // 2))
        tails[partition] = Extent(max(heads[partition].end, end - (share + 1) // 2), end)
    sample: list[Records] = []
    complete = _size(heads) + _size(tails) == count
    for part in (heads, tails):
        with closing(_scan(options, topic, part)) as scan:
            complete &= _keep(scan, sample)
    stamps = [stamp for each in sample for stamp in each.stamps.tolist() if stamp >= 0]
    oldest, newest = min(stamps, default=None), max(stamps, default=None)
    return TopicSample(sample, count, len(extents), complete, oldest, newest)


def _keep(scan: Iterator[Records], sample: list[Records]) -> bool:
    """Whether there was room for all of it."""
    size = 0
    for records in scan:
        # Left packed, they would keep the whole response alive.
        values, keys, headers = list(records.values), records.keys(), records.headers()
        sample.append(Records(values, records.offsets, records.stamps, keys.copy, headers.copy))
        size += sum(len(part or b"") for part in values + keys)
        if size > BYTES_PER_END:
            return False
    return True


def _size(extents: Extents) -> int:
    return sum(end - start for start, end in extents.values())


def _extents(options: dict[str, Any], topic: str) -> Extents:
    with closing(Surveyor(options, readable_only=True)) as surveyor:
        found = surveyor.survey([topic]).topics[topic]
    if found.fault:
        raise (InputError if found.fault.kind == "missing" else CalmonError)(found.fault.detail)
    return {TopicPartition(topic, number): each for number, each in found.extents.items()}


def _scan(options: dict[str, Any], topic: str, extents: Extents) -> Generator[Records, None, None]:
    if not _size(extents):
        return
    try:
        with closing(BatchConsumer(**options | _PROMPT)) as consumer:
            yield from _read(consumer, extents)
    except errors.TopicAuthorizationFailedError:
        raise InputError(not_allowed(topic)) from None
    except BadBatchError as error:
        raise CalmonError(f"cannot read the topic {topic}: {error}") from None
    except errors.KafkaError as error:
        raise CalmonError(f"cannot read the topic {topic}: {explain(error, options)}") from None


def _read(consumer: BatchConsumer, extents: Extents) -> Iterator[Records]:
    offsets = {partition: extent.start for partition, extent in extents.items()}
    answered_at = time.monotonic()
    while offsets := {each: at for each, at in offsets.items() if at < extents[each].end}:
        if time.monotonic() - answered_at > 3 * TIMEOUT_SECONDS:
            raise errors.KafkaTimeoutError
        consumer.follow(offsets)
        try:
            responses = consumer.fetch(1)
        except errors.OffsetOutOfRangeError as error:
            # Retention has just moved the start of these partitions.
            offsets |= consumer.beginning_offsets(list(error.args[0]))
            continue
        for partition, fetched in responses:
            offsets[partition], end = fetched.next_offset, extents[partition].end
            for chunk in fetched.chunks():
                if len(records := chunk.records(end=end)):
                    yield records
                if chunk.end >= end:
                    break
            answered_at = time.monotonic()
