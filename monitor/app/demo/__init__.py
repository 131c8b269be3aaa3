"""The daemon on simulated traffic, with no Kafka."""
