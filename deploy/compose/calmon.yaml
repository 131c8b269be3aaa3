kafka:
  bootstrap_servers: kafka:19092
state_dir: /var/lib/calmon/state
http:
  listen: 0.0.0.0:9470
  external_url: http://127.0.0.1:9470
tasks:
  example:
    predictions: {topic: predictions} # {"id": "a1", "model": "v1", "probability": 0.2}
    labels: {topic: labels} # {"id": "a1", "label": 0}
    settle_after: 1m
    windows: [5m, 1h]
