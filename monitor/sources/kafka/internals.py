"""Every use of kafka-python's private API. Its version is pinned for this file's sake."""

import logging
import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.errors import KafkaConnectionError, KafkaError
from kafka.net.compat import KafkaNetClient
from kafka.net.transport import KafkaSSLTransport
from kafka.protocol import parser
from kafka.protocol.consumer import FetchResponse
from kafka.protocol.frame import KafkaBytes
from kafka.protocol.schemas.fields.struct import StructField
from kafka.util import Timer

from monitor.sources.kafka.batches import Fetched

# The library logs each retry, and the raw bytes of a response that it cannot decode.
logging.getLogger("kafka").propagate = False

_RECEIVE_BYTES = 128 << 10
_WAKE_BYTES = 4 << 20
_IDLE_WAITS, _LONGEST_IDLE_MS = 8, 4_000
_HANDSHAKE_SECONDS = 15
_THROTTLE_CHECK_SECONDS = 0.05
_LARGE_FRAME_BYTES = 64 << 10
_TLS_RECORD_BYTES = 16 << 10


class _LargeFrame:
    """A response's buffer. The library's own is zeroed, then copied three more times."""

    def __init__(self, size: int) -> None:
        self._view = np.empty(size, np.uint8).data
        self._at = 0

    def __len__(self) -> int:
        return len(self._view)

    def tell(self) -> int:
        return self._at

    def seek(self, at: int) -> None:
        self._at = at

    def room(self) -> memoryview:
        return self._view[self._at :]

    def write(self, data: memoryview) -> None:
        """Data that was received into `room` is in place already, and `memmove` skips it."""
        self._view[self._at : self._at + len(data)] = data
        self._at += len(data)

    def read(self, size: int | None = None) -> bytes | memoryview:
        part = self._view[self._at :][:size]
        self._at += len(part)
        return part if size is None else bytes(part)


parser.KafkaBytes = lambda size: (_LargeFrame if size > _LARGE_FRAME_BYTES else KafkaBytes)(size)


async def _handshake(transport: Any, unlimited: Any = KafkaSSLTransport.handshake) -> None:
    """The library would wait for ever on a server that accepts and then says nothing."""
    timer = transport._net.call_later(
        _HANDSHAKE_SECONDS, lambda: socket.socket.shutdown(transport._sock, socket.SHUT_RDWR)
    )
    try:
        await unlimited(transport)
    finally:
        transport._net.cancel(timer)


KafkaSSLTransport.handshake = _handshake


def _fetch_decoder(*arguments: Any, **keywords: Any) -> Any:
    """The library's generated function, made to leave large record sets in their frame."""
    decode = StructField.compiled_decode_from(FetchResponse._struct, *arguments, **keywords)
    decode.__globals__["bytes"] = lambda of: of if len(of) > _LARGE_FRAME_BYTES else bytes(of)
    return decode


FetchResponse._struct.compiled_decode_from = _fetch_decoder


class _Client(KafkaNetClient):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # The consumer takes this option but does not hand it to the metadata requests.
        self.cluster.config["allow_auto_create_topics"] = False
        # One thread reads every connection, and its parser copies what it is given.
        build, buffer = self._manager._build_transport, memoryview(bytearray(_RECEIVE_BYTES))

        async def build_transport(*arguments: Any, **keywords: Any) -> Any:
            transport = await build(*arguments, **keywords)
            transport._sock_recv = partial(_receive_frame, transport, transport._sock, buffer)
            return transport

        self._manager._build_transport = build_transport


def _receive_frame(
    transport: Any, sock: socket.socket, buffer: memoryview
) -> tuple[memoryview, Exception | None]:
    """The bulk of a large response goes straight to its place, and all else to `buffer`."""
    connection = transport.get_protocol()
    frame = connection and connection.parser and connection.parser._rbuffer
    if not isinstance(frame, _LargeFrame) or len(room := frame.room()) < _TLS_RECORD_BYTES:
        return _receive(sock, buffer)
    data, error = _receive(sock, room)
    # A wake-up is dear, so the next waits for much of what is certain to come.
    # OpenSSL may hold part of a record, which the socket will not see again.
    certain = len(room) - len(data) - 2 * _TLS_RECORD_BYTES
    with suppress(OSError):
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, max(1, min(certain, _WAKE_BYTES)))
    return data, error


def _receive(sock: socket.socket, buffer: memoryview) -> tuple[memoryview, Exception | None]:
    """The library reads 4 KiB at a time, and waits for the interpreter lock after each read."""
    size = 0
    try:
        # Room for a whole TLS record leaves nothing inside OpenSSL, unseen by the selector.
        while len(buffer) - size >= _TLS_RECORD_BYTES:
            if not (received := sock.recv_into(buffer[size:])):
                raise ConnectionResetError("the broker closed the connection")
            size += received
    except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        pass
    except OSError as error:
        # A last response, such as the refusal of a login, is handed over before the error.
        if not size:
            return buffer[:0], KafkaConnectionError(error)
    return buffer[:size], None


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
        # With nothing arriving, fetches wait longer, but return at the first record.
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
        self.config |= self._idle if quiet_ms > self._idle["fetch_max_wait_ms"] else self._busy
        # Sending is a round trip to the network thread, even when every broker has been asked.
        assigned = self._subscriptions.assigned_partitions()
        leaders = set(map(self._manager.cluster.leader_for_partition, assigned))
        if not self._nodes_with_pending_fetch_requests.issuperset(leaders):
            self.send_fetches()


@contextmanager
def _closed_on_failure(unfinished: Any) -> Iterator[None]:
    try:
        yield
    except BaseException:
        if hasattr(unfinished, "_client"):
            unfinished._client.close()
        raise


class BatchConsumer(KafkaConsumer):  # type: ignore[misc]
    """A consumer, in a group or not, that is read with `fetch` in place of `poll`.

    Takes `client_options`. The constructor waits for the cluster, up to `bootstrap_timeout_ms`.
    """

    def __init__(self, woken: threading.Event | None = None, **options: Any) -> None:
        """Setting `woken` from another thread ends a `fetch` early."""
        with _closed_on_failure(self):
            super().__init__(kafka_client=_Client, **options)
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


class Admin(KafkaAdminClient):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        """The library's own leaves its thread running if the cluster does not answer."""
        with _closed_on_failure(self):
            super().__init__(**options)


class ProducerClient(KafkaNetClient):  # type: ignore[misc]
    """For a producer's `kafka_client` option."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # The producer, too, takes this option and drops it.
        self.cluster.config["allow_auto_create_topics"] = False

    def await_ready(self, node_id: int, timeout_ms: int = 30_000) -> bool:
        """If this raises, the sender forgets its transactional request, which then never ends."""
        try:
            return bool(super().await_ready(node_id, timeout_ms))
        except KafkaConnectionError:
            return False


def abandon(producer: KafkaProducer) -> None:
    """Close it at once. Its own `close` raises, and leaves it running, if a send is unanswered."""
    producer._unregister_cleanup()
    producer._closed = True
    producer._sender.force_close()


class Requests:
    """Single requests on connections of their own, failing with the first cause and no retry."""

    def __init__(self, options: dict[str, Any], seconds: float) -> None:
        self._client = _Client(**options | {"reconnect_backoff_ms": 0})
        self._manager = self._client._manager
        self._milliseconds = seconds * 1000
        self._client._net.start()

    def nodes(self) -> list[Any]:
        """Whom to ask for metadata: connected brokers first, and bootstrap addresses last."""
        cluster = self._client.cluster
        nodes = [broker.node_id for broker in cluster.brokers() + cluster.bootstrap_brokers()]
        return sorted(nodes, key=self._client.is_disconnected)

    def address(self, node: Any) -> str:
        broker = self._client.cluster.broker_metadata(node)
        return f"{broker.host}:{broker.port}" if broker else f"number {node}"

    def learn_brokers(self, metadata: Any) -> None:
        self._client.cluster.update_metadata(metadata)

    def ask(self, requests: Iterable[tuple[Any, Any]]) -> list[Any]:
        """Send (node, request) pairs at once. Each gives its response, or its exception."""
        answers: list[Any] = self._manager.run(self._ask_all, requests)
        return answers

    async def _ask_all(self, requests: Iterable[tuple[Any, Any]]) -> list[Any]:
        asked = [self._manager.call_soon(self._ask_one, *each) for each in requests]
        return [await answer for answer in asked]

    async def _ask_one(self, node: Any, request: Any) -> Any:
        try:
            # The library would repeat an old failure to log in for ever.
            self._manager._auth_failures.clear()
            connection = self._manager.get_connection(node, refresh_metadata_on_err=False)
            await self._manager.wait_for(connection.init_future, self._milliseconds)
            # While a quota holds a connection back, the library fails each request on it.
            while "throttle" in connection.paused:
                await self._client._net.sleep(_THROTTLE_CHECK_SECONDS)
            return await self._manager.wait_for(
                connection.send_request(request), self._milliseconds
            )
        except Exception as error:
            if isinstance(error, KafkaError):
                self._manager.close(node)
            return error

    def close(self) -> None:
        """May be called from any thread, and ends a waiting `ask`."""
        self._client._net.stop(timeout_ms=1000)
        # Raised if the network thread is still inside a name lookup. It then ends by itself.
        with suppress(RuntimeError):
            self._client.close()
