"""The bounded hand-over from the clusters' threads to the engine's."""

import threading
from dataclasses import dataclass, field

from monitor.events import SourceKey
from monitor.sources.kafka.cursors import Step
from monitor.sources.kafka.survey import Topic
from monitor.sources.reader import BarrierState

MAX_EVENTS = 250_000
_EVENTS_PER_ITEM = 50
"""What an item costs in memory when it is nearly empty, in events."""


@dataclass(slots=True)
class Request:
    """One cluster's part of a barrier. It is reached by passing through the outbox."""

    sources: list[SourceKey]
    asked_at: float
    targets: dict[str, Topic] = field(default_factory=dict)
    state: BarrierState = "pending"


class Outbox:
    def __init__(self, arrived: threading.Event) -> None:
        self._arrived = arrived
        self._room = threading.Condition()
        self._items: list[Step | Request] = []
        self._size = 0
        self._closed = False

    def put(self, item: Step | Request) -> None:
        """Waits while the engine is behind, which stops the fetching too."""
        size = _EVENTS_PER_ITEM
        if isinstance(item, Step) and item.delivery:
            decoded = item.delivery.decoded
            size += len(decoded.events) + sum(map(len, decoded.rejected.values()))
        with self._room:
            self._room.wait_for(lambda: self._size < MAX_EVENTS or self._closed)
            self._items.append(item)
            self._size += size
        self._arrived.set()

    def take(self) -> list[Step | Request]:
        with self._room:
            items, self._items, self._size = self._items, [], 0
            self._room.notify_all()
        return items

    def close(self) -> None:
        with self._room:
            self._closed = True
            self._room.notify_all()
