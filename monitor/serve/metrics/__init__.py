"""`/metrics`: the latest evaluation, in the text format that Prometheus scrapes."""
