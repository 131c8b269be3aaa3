"""Events posted over HTTP. A request's thread decodes it, then waits until it is durable."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from monitor import times
from monitor.config.sources import Source
from monitor.events import Decoded, Delivery, SourceKey
from monitor.sources.files import ChunkDecoder, EventFile
from monitor.sources.files.content import FileError
from monitor.sources.future import refuse_future
from monitor.sources.reader import BarrierState, SourceHealth

MAX_BODY_BYTES = 16 << 20
"""After any gzip is unpacked."""
MAX_REQUESTS = 24
"""Fewer than the server has workers, so that probes and scrapes are always answered."""
MAX_BACKLOG_BYTES = 64 << 20
DURABLE_WITHIN_SECONDS = 30.0


class BusyError(Exception):
    """The request may not have been stored, and can be sent again."""


@dataclass(slots=True, eq=False)
class _Request:
    key: SourceKey
    size: int
    parts: list[Decoded] = field(default_factory=list)
    polled: bool = False
    durable: bool = False
    answered: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True, slots=True)
class _Barrier:
    requests: list[_Request]

    def state(self) -> BarrierState:
        done = all(request.polled or request.answered.is_set() for request in self.requests)
        return "reached" if done else "pending"


class HttpReader:
    def __init__(
        self,
        sources: dict[SourceKey, Source],
        positions: dict[SourceKey, Any],
        arrived: threading.Event,
    ) -> None:
        self.sources = sources
        self._arrived = arrived
        self._decoders = {
            key: ChunkDecoder(key.stream, source, messages=True) for key, source in sources.items()
        }
        # Decoders keep caches, and one body at a time bounds the memory that decoding takes.
        self._decoding = threading.Lock()
        self._lock = threading.Lock()
        self._admitted: set[_Request] = set()
        self._queued: list[_Request] = []
        self._uncommitted: list[_Request] = []
        self._closed = False

    @contextmanager
    def admit(self, key: SourceKey, size: int) -> Iterator[_Request]:
        """Make room for a body of `size` bytes before it is read."""
        request = _Request(key, size)
        with self._lock:
            backlog = size + sum(other.size for other in self._admitted)
            if len(self._admitted) >= MAX_REQUESTS or backlog > MAX_BACKLOG_BYTES:
                raise BusyError("too many requests are waiting to be stored")
            self._admitted.add(request)
        try:
            yield request
        finally:
            with self._lock:
                request.answered.set()
                self._admitted.remove(request)
                self._queued = [other for other in self._queued if other is not request]

    def store(self, request: _Request, body: bytes) -> list[Decoded]:
        """Return once the body's events are durable. Of a body that cannot be read, none is."""
        stamp = times.now()
        with (
            self._decoding,
            EventFile(io.BytesIO(body), "the body", max_bytes=MAX_BODY_BYTES) as file,
        ):
            if file.format == "parquet":
                # A small one can unpack to any size.
                raise FileError(file.name, "it is Parquet; send JSON or CSV, or use a folder")
            chunks = file.decode([self._decoders[request.key]], stamp)
            request.parts = [refuse_future(part, stamp + times.set_back()) for (part,) in chunks]
        if not request.parts:
            return []
        with self._lock:
            if self._closed:
                request.answered.set()
            else:
                self._queued.append(request)
        self._arrived.set()
        if not request.answered.wait(DURABLE_WITHIN_SECONDS):
            raise BusyError("the events were not stored in time")
        if not request.durable:
            raise BusyError("calmon is stopping or reloading")
        return request.parts

    @property
    def urgent(self) -> bool:
        """A sender is waiting for the next commit."""
        return bool(self._uncommitted)

    def poll(self) -> list[Delivery]:
        with self._lock:
            requests, self._queued = self._queued, []
        self._uncommitted += requests
        for request in requests:
            request.polled = True
        return [Delivery(request.key, "", part) for request in requests for part in request.parts]

    def positions(self) -> dict[SourceKey, Any]:
        """There are none: a sender that got no answer sends again."""
        return {}

    def committed(self) -> None:
        requests, self._uncommitted = self._uncommitted, []
        for request in requests:
            request.durable = True
            request.answered.set()

    def barrier(self, task: str) -> _Barrier:
        with self._lock:
            return _Barrier([request for request in self._admitted if request.key.task == task])

    def health(self) -> list[SourceHealth]:
        with self._lock:
            waiting = [(one.key, len(part.events)) for one in self._queued for part in one.parts]
        return [
            SourceHealth(key, lag=sum(count for other, count in waiting if other == key))
            for key in self.sources
        ]

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._queued = []
            for request in self._admitted:
                request.answered.set()
