"""The daemon's side of the watched folders."""

import threading
from dataclasses import dataclass
from typing import Any

from monitor.config.sources import Source
from monitor.events import Delivery, SourceKey
from monitor.sources.folder.ledger import Entry
from monitor.sources.folder.watcher import Watcher
from monitor.sources.reader import BarrierState, SourceHealth


class _Folder:
    """A watcher, and how far it had got with the steps polled so far."""

    def __init__(
        self, key: SourceKey, source: Source, position: Any, arrived: threading.Event
    ) -> None:
        self.position: dict[str, list[Any]] = position or {}
        self.read_until = float("-inf")
        entries = {version: Entry(*entry) for version, entry in self.position.items()}
        self.watcher = Watcher(key, source, entries, arrived)

    def poll(self) -> list[Delivery]:
        steps = [self.watcher.steps.get() for _ in range(self.watcher.steps.qsize())]
        if any(step.changes for step in steps):
            self.position = dict(self.position)  # One that was handed out stays as it was.
        for step in steps:
            for version, entry in step.changes.items():
                if entry is None:
                    del self.position[version]
                else:
                    self.position[version] = list(entry)
            if step.read_until is not None:
                self.read_until = step.read_until
        return [step.delivery for step in steps if step.delivery]


@dataclass(frozen=True, slots=True)
class _Barrier:
    asked_at: dict[_Folder, float]

    def state(self) -> BarrierState:
        behind = [folder for folder, time in self.asked_at.items() if folder.read_until < time]
        if any(folder.watcher.health.fault for folder in behind):
            return "failed"
        return "pending" if behind else "reached"


class FolderReader:
    def __init__(
        self,
        sources: dict[SourceKey, Source],
        positions: dict[SourceKey, Any],
        arrived: threading.Event,
    ) -> None:
        self._folders = {
            key: _Folder(key, source, positions.get(key), arrived)
            for key, source in sources.items()
        }
        for folder in self._folders.values():
            folder.watcher.start()

    def poll(self) -> list[Delivery]:
        return [delivery for folder in self._folders.values() for delivery in folder.poll()]

    def positions(self) -> dict[SourceKey, Any]:
        return {key: folder.position for key, folder in self._folders.items()}

    def committed(self) -> None:
        """Files are left as they are, so there is nobody to tell."""

    def barrier(self, task: str) -> _Barrier:
        folders = [folder for key, folder in self._folders.items() if key.task == task]
        return _Barrier({folder: folder.watcher.catch_up() for folder in folders})

    def health(self) -> list[SourceHealth]:
        return [folder.watcher.health for folder in self._folders.values()]

    def close(self) -> None:
        for folder in self._folders.values():
            folder.watcher.close()
        for folder in self._folders.values():
            folder.watcher.join(timeout=5)
