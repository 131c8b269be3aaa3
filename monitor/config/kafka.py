"""How to reach a Kafka cluster."""

from monitor.config.base import Strict


class Kafka(Strict):
    bootstrap_servers: str = "localhost:9092"
