"""What the daemon needs from any kind of source."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

from monitor.events import Delivery, SourceKey

BarrierState = Literal["pending", "reached", "failed"]


class Barrier(Protocol):
    def state(self) -> BarrierState:
        """`reached` once `poll` has returned all that the sources held when this was asked for."""


@dataclass(frozen=True, slots=True)
class SourceHealth:
    source: SourceKey
    lag: int | None = None
    """Records (or files) waiting to be read, where known."""
    fault: Literal["unreachable", "missing", "blocked"] | None = None
    """`blocked` covers a batch that cannot be unpacked and a schema registry that is down."""
    fault_since: int | None = None
    detail: str = ""
    """One line on the fault, free of secrets and payloads."""
    ended: bool = False
    """A replayed file has been read to its end, so its silence is no fault."""


class Reader(Protocol):
    """Reads some of the configured sources. One thread calls it, and no call waits on a server."""

    def poll(self) -> list[Delivery]:
        """Return what has arrived. The reader sets its `arrived` event when there is more."""

    def positions(self) -> dict[SourceKey, Any]:
        """JSON values from which a new reader resumes just after the deliveries polled so far."""

    def committed(self) -> None:
        """Learn that every delivery polled so far is durable."""

    def barrier(self, task: str) -> Barrier: ...

    def health(self) -> list[SourceHealth]: ...

    def close(self) -> None: ...
