"""Reading one cluster. A second thread surveys it, so that a dead broker stalls no fetch."""

import queue
import threading
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

from kafka import TopicPartition, errors

from monitor.events import SourceKey
from monitor.sources.kafka.batches import BadBatchError, Fetched
from monitor.sources.kafka.cursors import Cursor, SourceCursors
from monitor.sources.kafka.explain import explain, not_allowed
from monitor.sources.kafka.internals import BatchConsumer
from monitor.sources.kafka.outbox import Outbox, Request
from monitor.sources.kafka.survey import Fault, Survey, Surveyor, Topic

SURVEY_SECONDS = 20
"""Barriers and faults bring a survey forward."""
PAUSE_SECONDS = 1


class ClusterReader:
    def __init__(
        self, options: dict[str, Any], sources: list[SourceCursors], outbox: Outbox
    ) -> None:
        self.sources = {source.key: source for source in sources}
        self.survey = Survey(0.0, {})
        """The latest. It is replaced whole, so any thread may read it."""
        self._options = options
        self._outbox = outbox
        self._by_topic: dict[str, list[SourceCursors]] = defaultdict(list)
        for source in sources:
            self._by_topic[source.key.name].append(source)
        self._adopted = self.survey
        self._consumer: BatchConsumer | None = None
        self._consumer_fault: Fault | None = None
        self._new_requests: queue.SimpleQueue[Request] = queue.SimpleQueue()
        self._requests: list[Request] = []
        self._survey_wanted, self._woken, self._closing = (threading.Event() for _ in range(3))
        self._surveyor = Surveyor(options)
        self._threads = [
            threading.Thread(target=self._keep_surveying, name="kafka-survey", daemon=True),
            threading.Thread(target=self._keep_reading, name="kafka-read", daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    def request(self, sources: list[SourceKey]) -> Request:
        request = Request(sources, time.monotonic())
        self._new_requests.put(request)
        self._survey_wanted.set()
        return request

    def fault(self, key: SourceKey) -> Fault | None:
        problems = (cursor.problem for cursor in list(self.sources[key].cursors.values()))
        blocked = next((Fault("blocked", problem) for problem in problems if problem), None)
        return self.survey.topics.get(key.name, Topic()).fault or self._consumer_fault or blocked

    def close(self) -> None:
        for event in (self._closing, self._survey_wanted, self._woken):
            event.set()
        self._surveyor.close()
        for thread in self._threads:
            # One that is waiting on a dead server ends by itself, and touches no state.
            thread.join(timeout=1)

    def _keep_surveying(self) -> None:
        retry_seconds = float(PAUSE_SECONDS)
        while not self._closing.is_set():
            self._survey_wanted.clear()
            began = time.monotonic()
            try:
                self.survey = self._surveyor.survey(self._by_topic)
            except Exception as error:
                fault = self._unreachable(error)
                self.survey = Survey(began, {name: Topic(fault=fault) for name in self._by_topic})
            self._woken.set()
            if any(topic.fault for topic in self.survey.topics.values()):
                self._survey_wanted.wait(retry_seconds)
                retry_seconds = min(1.2 * retry_seconds, SURVEY_SECONDS)
            else:
                self._survey_wanted.wait(SURVEY_SECONDS)
                retry_seconds = PAUSE_SECONDS

    def _keep_reading(self) -> None:
        while not self._closing.is_set():
            try:
                self._adopt_survey()
                self._answer_requests()
                self._fetch()
                self._consumer_fault = None
            except Exception as error:
                # The cursors hold all the state, so a new consumer is always a safe way on.
                self._consumer_fault = self._unreachable(error)
                self._disconnect()
                self._survey_wanted.set()
                self._closing.wait(PAUSE_SECONDS)
        self._disconnect()

    def _unreachable(self, error: Exception) -> Fault:
        servers = self._options["bootstrap_servers"]
        return Fault("unreachable", f"Kafka at {servers}: {explain(error, self._options)}")

    def _disconnect(self) -> None:
        consumer, self._consumer = self._consumer, None
        if consumer:
            with suppress(Exception):
                consumer.close(autocommit=False, timeout_ms=1000)

    def _adopt_survey(self) -> None:
        survey = self.survey
        if survey is self._adopted:
            return
        for source in self.sources.values():
            topic = survey.topics[source.key.name]
            if source.recreated(topic):
                self._disconnect()
            for step in source.adopt(topic, survey.began):
                self._outbox.put(step)
        self._adopted = survey

    def _answer_requests(self) -> None:
        while not self._new_requests.empty():
            self._requests.append(self._new_requests.get())
        self._requests = [request for request in self._requests if not self._answer(request)]

    def _answer(self, request: Request) -> bool:
        if self._adopted.began < request.asked_at:
            return False
        topics = self._adopted.topics
        request.targets = request.targets or topics
        # Targets from a faulty survey fail here at once, so those that remain are complete.
        if any(
            self.fault(key) or not _still_holds(topics[key.name], request.targets[key.name])
            for key in request.sources
        ):
            request.state = "failed"
            return True
        for key in request.sources:
            cursors = self.sources[key].cursors
            for number, extent in self.sources[key].extents(request.targets[key.name]).items():
                if cursors[number].offset < extent.end or cursors[number].lost is not None:
                    return False
        self._outbox.put(request)
        return True

    def _wanted_offsets(self) -> dict[TopicPartition, int]:
        """Each partition is fetched once, for the source that is furthest behind."""
        wanted: dict[TopicPartition, int] = {}
        now = time.monotonic()
        for name, topic in self._adopted.topics.items():
            for source in self._by_topic[name] if topic.partitions else ():
                for number, cursor in source.cursors.items():
                    if cursor.retry_at <= now and cursor.diverged_at is None:
                        partition = TopicPartition(name, number)
                        wanted[partition] = min(cursor.offset, wanted.get(partition, cursor.offset))
        return wanted

    def _fetch(self) -> None:
        wanted = self._wanted_offsets()
        if not wanted:
            # A consumer never returns to its bootstrap addresses, so an outage ends with a new one.
            self._disconnect()
            self._woken.wait(PAUSE_SECONDS)
            self._woken.clear()
            return
        self._consumer = self._consumer or BatchConsumer(self._woken, **self._options)
        self._consumer.follow(wanted, lambda partition: self._epoch(partition, wanted[partition]))
        try:
            for partition, fetched in self._consumer.fetch(PAUSE_SECONDS):
                self._read(partition, fetched)
        except errors.OffsetOutOfRangeError as error:
            self._await_survey(dict.fromkeys(error.args[0]))
        except errors.LogTruncationError as error:
            found = error.divergent_offsets.items()
            self._await_survey({partition: at.offset if at else 0 for partition, at in found})
        except errors.TopicAuthorizationFailedError as error:
            for partition in wanted:
                for cursor in self._cursors(partition) if partition.topic in error.args[0] else ():
                    cursor.block(not_allowed(partition.topic))

    def _cursors(self, partition: TopicPartition) -> list[Cursor]:
        found = (each.cursors.get(partition.partition) for each in self._by_topic[partition.topic])
        return [cursor for cursor in found if cursor]

    def _epoch(self, partition: TopicPartition, offset: int) -> int:
        return max(each.epoch for each in self._cursors(partition) if each.offset == offset)

    def _await_survey(self, divergences: dict[TopicPartition, int | None]) -> None:
        """Only a fresh survey tells deleted records from a recreated topic or a shortened log."""
        now = time.monotonic()
        for partition, diverged_at in divergences.items():
            for cursor in self._cursors(partition):
                cursor.moved_at, cursor.retry_at = now, now + PAUSE_SECONDS
                if diverged_at is None:
                    # A broker that knows no such epoch also answers "out of range".
                    cursor.epoch = -1
                elif diverged_at < cursor.offset:
                    cursor.diverged_at = diverged_at
        self._survey_wanted.set()

    def _read(self, partition: TopicPartition, fetched: Fetched) -> None:
        reached = fetched.offset
        small = any(source.reads_documents for source in self._by_topic[partition.topic])
        try:
            for chunk in fetched.chunks(small=small):
                reached, epoch = chunk.end, fetched.epoch_before(chunk.end)
                for source in self._by_topic[partition.topic]:
                    for step in source.read(partition.partition, chunk, epoch):
                        self._outbox.put(step)
        except BadBatchError as error:
            for cursor in self._cursors(partition):
                if cursor.offset == reached:
                    cursor.block(f"partition {partition.partition}: {error}")


def _still_holds(topic: Topic, target: Topic) -> bool:
    """Whether the ends that a barrier waits for are still there to be reached."""
    return (
        not topic.fault
        and topic.id == target.id
        and all(
            number in topic.extents and topic.extents[number].end >= extent.end
            for number, extent in target.extents.items()
        )
    )
