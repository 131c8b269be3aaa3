"""Connections: large responses without copies, a bounded handshake, and single requests."""

import logging
import socket
import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
from kafka.errors import KafkaConnectionError, KafkaError
from kafka.net.compat import KafkaNetClient
from kafka.net.transport import KafkaSSLTransport
from kafka.protocol import parser
from kafka.protocol.consumer import FetchResponse
from kafka.protocol.frame import KafkaBytes
from kafka.protocol.schemas.fields.struct import StructField

# The library logs each retry, and the raw bytes of a response that it cannot decode.
logging.getLogger("kafka").propagate = False

_RECEIVE_BYTES = 128 << 10
_WAKE_BYTES = 4 << 20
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


class Client(KafkaNetClient):  # type: ignore[misc]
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


@contextmanager
def closed_on_failure(unfinished: Any) -> Iterator[None]:
    try:
        yield
    except BaseException:
        if hasattr(unfinished, "_client"):
            unfinished._client.close()
        raise


class Requests:
    """Single requests on connections of their own, failing with the first cause and no retry."""

    def __init__(self, options: dict[str, Any], seconds: float) -> None:
        self._client = Client(**options | {"reconnect_backoff_ms": 0})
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
