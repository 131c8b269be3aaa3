"""The long runs: faults on real Kafka, a simulated year, and ten times the usual size."""
