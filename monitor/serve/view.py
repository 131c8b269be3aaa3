"""What the HTTP server may know of the daemon."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from monitor.alerts.push import PushHealth
    from monitor.engine.history import History
    from monitor.engine.snapshot import Snapshot


class View(Protocol):
    """Read from the server's threads, so nothing here may wait for the engine."""

    @property
    def snapshot(self) -> Snapshot | None:
        """The latest evaluation, once there has been one."""

    @property
    def history(self) -> History: ...

    @property
    def reload_ok(self) -> bool:
        """Whether the config file was sound when it was last read."""

    @property
    def reloaded_at(self) -> int:
        """When it was last read and found sound."""

    @property
    def commit_seconds(self) -> float:
        """How long the last commit took."""

    def healthy(self) -> bool:
        """False once the engine's loop has hung. An outage of a source leaves it true."""

    def pushes(self) -> list[PushHealth]:
        """One for each configured Alertmanager."""
