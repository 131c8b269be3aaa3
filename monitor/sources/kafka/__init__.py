"""Kafka topics as sources, read a whole fetch response at a time."""
