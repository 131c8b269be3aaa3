"""Where events come from: Kafka, watched folders and HTTP."""
