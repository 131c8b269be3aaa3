"""The source of the Prometheus rules and the Grafana dashboards. `make deploy-files` runs it."""
