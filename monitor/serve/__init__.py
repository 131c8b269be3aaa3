"""Metrics, the JSON API and web pages, all read from the latest snapshot."""
