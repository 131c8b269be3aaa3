"""Every use of kafka-python's private API. Its version is pinned for this package's sake."""

from monitor.sources.kafka.internals.consumer import BatchConsumer
from monitor.sources.kafka.internals.network import Requests
from monitor.sources.kafka.internals.writing import Admin, ProducerClient, abandon

__all__ = ["Admin", "BatchConsumer", "ProducerClient", "Requests", "abandon"]
