"""One replica against fleets of several, on real Kafka."""
