"""The body of a scrape. Nothing is written until someone asks, and nothing is written twice."""

import threading

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import Metric

from monitor.engine.snapshot import Snapshot
from monitor.serve.metrics.columns import Families
from monitor.serve.metrics.daemon import live_families, snapshot_families
from monitor.serve.metrics.packing import Piece, deflated, gzip_member
from monitor.serve.metrics.series import series_gauges
from monitor.serve.view import View

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Exposition:
    def __init__(self, view: View) -> None:
        self._view = view
        self._process = ProcessCollector(registry=None)
        self._renderings = {compress: _Rendering(compress) for compress in (False, True)}
        # However many scrape at once, only one of them competes with the engine.
        self._lock = threading.Lock()

    def render(self, compress: bool) -> list[bytes]:
        rendering = self._renderings[compress]
        with self._lock:
            live: list[Metric] = [*live_families(self._view), *self._process.collect()]
            snapshot = self._view.snapshot
            evaluated = rendering.of(snapshot) if snapshot else []
            pieces = [*evaluated, rendering.encode(generate_latest(Families(live)))]
        return gzip_member(pieces) if compress else [piece.data for piece in pieces]


class _Rendering:
    """Most evaluations settle no pane, so most families are the same as last time."""

    def __init__(self, compress: bool) -> None:
        self._compress = compress
        self._evaluation: tuple[int, int] | None = None
        self._pieces: dict[bytes, Piece] = {}

    def encode(self, text: bytes) -> Piece:
        return deflated(text) if self._compress and text else Piece(text)

    def of(self, snapshot: Snapshot) -> list[Piece]:
        # Holding the snapshot itself would keep its sums alive until the next scrape.
        evaluation = (id(snapshot), snapshot.evaluated)
        if evaluation != self._evaluation:
            pieces = {}
            for gauge in series_gauges(snapshot):
                digest = gauge.digest()
                pieces[digest] = self._pieces.get(digest) or self.encode(gauge.text())
            pieces[b""] = self.encode(generate_latest(Families(snapshot_families(snapshot))))
            self._evaluation, self._pieces = evaluation, pieces
        return list(self._pieces.values())
