# Every key is described in docs/configuration.md. `calmon init` writes a config from your own
# topics, and `calmon check` shows how one reads them.
kafka:
  bootstrap_servers: localhost:9092
state_dir: state                    # must outlive restarts
http: {listen: "127.0.0.1:9470"}    # /metrics, the probes and the pages
alertmanager: {urls: []}            # such as [http://localhost:9093]

tasks:
  fraud:
    predictions:                    # {"id": "a1", "model": "v3", "probability": 0.07, "time": "2026-03-01T09:30:00Z"}
      topic: predictions
    labels:                         # {"id": "a1", "label": 0, "time": "2026-03-04T12:00:00Z"}
      topic: labels
    settle_after: 7d                # the age by which 99% of the slower class has its label
    windows: [1d, 7d, 30d]
