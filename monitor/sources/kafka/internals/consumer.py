"""A consumer that hands over whole responses."""

import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.util import Timer

from monitor.sources.kafka.batches import Fetched
from monitor.sources.kafka.internals.network import Client, closed_on_failure

_IDLE_WAITS, _LONGEST_IDLE_MS = 8, 4_000


class _WholeResponse:
    """Stands in for `Fetcher.PartitionRecords`, handing over one `Fetched` for all the records."""

    def __init__(
        self, offset: int, partition: TopicPartition, records: Any, **options: Any
    ) -> None:
        self.topic_partition = partition
        self.next_fetch_offset = offset
        self.bytes_read = records.size_in_bytes()
        self._data = records._buffer
        self._options = options

    def __bool__(self) -> bool:
        return bool(self._data)

    def take(self, _limit: int) -> list[Fetched]:
        transactions = self._options["aborted_transactions"] or ()
        aborted = [(each.first_offset, each.producer_id) for each in transactions]
        fetched = Fetched(self._data, self.next_fetch_offset, aborted)
        self.next_fetch_offset, self.leader_epoch = fetched.next_offset, fetched.leader_epoch
        self.drain()
        return [fetched]

    def drain(self) -> None:
        self._data = b""
        self._options["on_drain"](self)


class _Fetcher(Fetcher):  # type: ignore[misc]
    config: dict[str, Any]
    PartitionRecords = _WholeResponse

    def prepare(self, woken: threading.Event) -> None:
        self._woken = woken
        self._records_at = time.monotonic()
        wait = self.config["fetch_max_wait_ms"]
        self._busy = {"fetch_max_wait_ms": wait, "fetch_min_bytes": self.config["fetch_min_bytes"]}
        # After a fetch that brought nothing, they wait longer, but return at the first record.
        longest = min(_LONGEST_IDLE_MS, self.config["request_timeout_ms"] // 2)
        longer = max(wait, min(_IDLE_WAITS * wait, longest))
        self._idle = {"fetch_max_wait_ms": longer, "fetch_min_bytes": 1}

    def _clear_pending_fetch_request(self, node: int, result: Any) -> None:
        super()._clear_pending_fetch_request(node, result)
        self._woken.set()

    def _fetchable_partitions(self) -> Any:
        # A fetch for the idle partitions alone would hold the connection for its full wait.
        return [] if self._completed_fetches else super()._fetchable_partitions()

    def fetch_records(self, _limit: int, *, timeout_ms: float, **_: Any) -> tuple[Any, bool]:
        self._send_fetches()
        if not self._completed_fetches:
            self._woken.wait(timeout_ms / 1000)
        self._woken.clear()
        refused = any(each.partition_data.error_code for each in self._completed_fetches.copy())
        records, _more = self.fetched_records(sys.maxsize)
        if records:
            self._records_at = time.monotonic()
            # The next response travels while the caller unpacks this one.
            self._send_fetches()
        elif refused:
            time.sleep(self.config["retry_backoff_ms"] / 1000)
        return records, False

    def _send_fetches(self) -> None:
        quiet_ms = 1000 * (time.monotonic() - self._records_at)
        self.config |= self._idle if quiet_ms > self._busy["fetch_max_wait_ms"] else self._busy
        # Sending is a round trip to the network thread, even when every broker has been asked.
        assigned = self._subscriptions.assigned_partitions()
        leaders = set(map(self._manager.cluster.leader_for_partition, assigned))
        if not self._nodes_with_pending_fetch_requests.issuperset(leaders):
            self.send_fetches()


class BatchConsumer(KafkaConsumer):  # type: ignore[misc]
    """A consumer, in a group or not, that is read with `fetch` in place of `poll`.

    Takes `client_options`. The constructor waits for the cluster, up to `bootstrap_timeout_ms`.
    """

    def __init__(self, woken: threading.Event | None = None, **options: Any) -> None:
        """Setting `woken` from another thread ends a `fetch` early."""
        with closed_on_failure(self):
            super().__init__(kafka_client=Client, **options)
        self._fetcher.__class__ = _Fetcher
        self._fetcher.prepare(woken or threading.Event())

    def fetch(self, seconds: float) -> list[tuple[TopicPartition, Fetched]]:
        """Wait for one response, which may be empty.

        Positions move past all that is returned: after a `BadBatchError`, seek back.
        """
        found = self._poll_once(Timer(seconds * 1000), sys.maxsize)
        return [(partition, each) for partition, all_ in found.items() for each in all_]

    def attending(self) -> bool:
        """Whether it is a settled member of its group. Ask often, or it is taken to have hung."""
        group = self._coordinator
        group.poll_heartbeat()
        return group.stable() and not (group.need_rejoin() or group.coordinator_unknown())

    def rejoin(self) -> None:
        """Wait until it is in the group, or until the broker has given up on the others.

        The library drops a join that ends between two calls and sends another. From the group's
        leader that starts a new rebalance, so short waits can keep a group from ever settling.
        """
        if not self._coordinator.stable():
            self._coordinator.request_rejoin()
        self._coordinator.poll(timeout_ms=2 * self.config["max_poll_interval_ms"])

    def follow(
        self,
        offsets: dict[TopicPartition, int],
        epoch: Callable[[TopicPartition], int] = lambda _: -1,
    ) -> None:
        """Read exactly these partitions from these offsets, disturbing none that is there.

        Given the `epoch` of the batch before an offset, `fetch` notices a log that has diverged.
        """
        if offsets.keys() != self._subscription.assignment.keys():
            self.assign(list(offsets))
        for partition, offset in offsets.items():
            position = self._subscription.position(partition)
            if position is None or position.offset != offset:
                self._subscription.seek(partition, OffsetAndMetadata(offset, "", epoch(partition)))
