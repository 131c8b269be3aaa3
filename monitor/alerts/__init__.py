"""Statistics become alerts, and alerts reach Alertmanager."""
