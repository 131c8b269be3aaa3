"""All of a config's readers, as one."""

import threading
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from monitor.config.root import Config
from monitor.events import Delivery, SourceKey
from monitor.sources.http import HttpReader
from monitor.sources.reader import Barrier, BarrierState, Reader, SourceHealth


@dataclass(frozen=True, slots=True)
class _Barriers:
    parts: list[Barrier]

    def state(self) -> BarrierState:
        states = {part.state() for part in self.parts}
        return "failed" if "failed" in states else "pending" if "pending" in states else "reached"


class Readers:
    def __init__(self, readers: list[Reader]) -> None:
        self._readers = readers
        self.http = next((one for one in readers if isinstance(one, HttpReader)), None)

    @property
    def urgent(self) -> bool:
        """A sender is waiting for the next commit."""
        return self.http is not None and self.http.urgent

    def poll(self) -> list[Delivery]:
        return [delivery for reader in self._readers for delivery in reader.poll()]

    def positions(self) -> dict[SourceKey, Any]:
        return {key: at for reader in self._readers for key, at in reader.positions().items()}

    def committed(self) -> None:
        for reader in self._readers:
            reader.committed()

    def barrier(self, task: str) -> Barrier:
        return _Barriers([reader.barrier(task) for reader in self._readers])

    def health(self) -> list[SourceHealth]:
        return [source for reader in self._readers for source in reader.health()]

    def close(self) -> None:
        for reader in self._readers:
            reader.close()


def open_readers(
    config: Config, positions: dict[SourceKey, Any], arrived: threading.Event
) -> Readers:
    """A kind of source that is not configured is not imported, which saves its memory."""
    readers: list[Reader] = []
    with ExitStack() as opened:
        for kind in sorted({source.kind for source in config.sources.values()}):
            sources = {key: source for key, source in config.sources.items() if source.kind == kind}
            own = {key: at for key, at in positions.items() if key in sources}
            if kind == "kafka":
                from monitor.sources.kafka.reader import KafkaReader

                readers.append(KafkaReader(sources, own, arrived, config.kafka))
            elif kind == "folder":
                from monitor.sources.folder import FolderReader

                readers.append(FolderReader(sources, own, arrived))
            else:
                readers.append(HttpReader(sources, own, arrived))
            opened.callback(readers[-1].close)
        opened.pop_all()
    return Readers(readers)
