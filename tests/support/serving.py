"""The server on a loopback port, showing whichever snapshot a test gives it."""

from contextlib import contextmanager
from dataclasses import dataclass, field

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from monitor.serve.server import Server


@dataclass
class Shown:
    """A `View` whose answers a test sets."""

    snapshot: object = None
    history: object = None
    reload_ok: bool = True
    reloaded_at: int = 1_700_000_000_000_000
    commit_seconds: float = 0.25
    moving: bool = True
    alertmanagers: list = field(default_factory=list)

    def healthy(self):
        return self.moving

    def pushes(self):
        return self.alertmanagers


class Site:
    def __init__(self, view, server):
        self.view, self.server = view, server
        self.url = f"http://127.0.0.1:{server.port}"

    def request(self, method, path, **options):
        return urllib3.request(method, self.url + path, retries=False, timeout=60, **options)

    def get(self, path, **query):
        return self.request("GET", path, fields=query)

    def metrics(self):
        """Each sample's value, by its name and its set of labels."""
        return {
            (sample.name, frozenset(sample.labels.items())): sample.value
            for family in text_string_to_metric_families(self.get("/metrics").data.decode())
            for sample in family.samples
        }


def sample(name, **labels):
    """A key of `Site.metrics`."""
    return f"calibration_{name}", frozenset(labels.items())


@contextmanager
def serving(view, blueprints=(), prefix=""):
    server = Server("127.0.0.1:0", view, blueprints, prefix=prefix)
    try:
        yield Site(view, server)
    finally:
        server.close()
