"""The producer and the admin client, made to survive an outage and to leave no thread."""

from typing import Any

from kafka import KafkaAdminClient, KafkaProducer
from kafka.errors import KafkaConnectionError
from kafka.net.compat import KafkaNetClient

from monitor.sources.kafka.internals.network import closed_on_failure


class Admin(KafkaAdminClient):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        """The library's own leaves its thread running if the cluster does not answer."""
        with closed_on_failure(self):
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
