"""One source of predictions or labels."""

from monitor.config.base import LocalPath
from monitor.config.kafka import Kafka
from monitor.config.mapping import Mapping


class Source(Mapping):
    topic: str | None = None
    """A Kafka topic."""
    kafka: Kafka | None = None
    """The topic's cluster, if not the top-level one."""
    folder: LocalPath | None = None
    """A folder to watch."""

    @property
    def name(self) -> str:
        return self.topic or (self.folder.name if self.folder else "http")
