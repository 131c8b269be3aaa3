"""What pages and the API have in common: finding what is asked for, and answering it once."""

import gzip
import threading
from collections.abc import Callable

from flask import Response, abort, request
from isal import igzip

from monitor.engine.recall import recalled
from monitor.engine.snapshot import Snapshot
from monitor.events import Series
from monitor.serve.view import View
from monitor.views.series import SeriesView, series_view, siblings

_KEPT = 32


class Answers:
    """Bodies by URL, kept until the next evaluation."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._made_of: object = None
        self._bodies: dict[str, bytes] = {}
        # However many ask at once, only one of them competes with the engine.
        self._lock = threading.Lock()

    def respond(self, content_type: str, make: Callable[[Snapshot], bytes]) -> Response:
        with self._lock:
            snapshot = self._view.snapshot
            if snapshot is None:
                abort(503, "calmon is starting, and has not finished its first evaluation.")
            made_of = (id(snapshot), snapshot.evaluated, self._view.healthy(), self._view.reload_ok)
            if made_of != self._made_of or len(self._bodies) > _KEPT:
                self._made_of, self._bodies = made_of, {}
            if request.full_path not in self._bodies:
                self._bodies[request.full_path] = igzip.compress(make(snapshot), compresslevel=1)
            body = self._bodies[request.full_path]
        return negotiated(lambda packed: [body if packed else gzip.decompress(body)], content_type)


def negotiated(body: Callable[[bool], list[bytes]], content_type: str) -> Response:
    """`body` is told whether the client takes gzip."""
    compress = request.accept_encodings["gzip"] > 0
    response = Response(body(compress), content_type=content_type)
    response.vary.add("Accept-Encoding")
    if compress:
        response.content_encoding = "gzip"
    return response


def requested_window(snapshot: Snapshot) -> str | None:
    window = request.args.get("window")
    known = dict.fromkeys(name for task in snapshot.tasks.values() for name in task.windows)
    if window is not None and window not in known:
        abort(404, f"There is no window {window!r}. The windows are {', '.join(known)}.")
    return window


def requested_series(view: View, snapshot: Snapshot) -> SeriesView:
    if "task" not in request.args or "model" not in request.args:
        abort(
            400, "Name a series with ?task=TASK&model=MODEL, and optionally &segment=FIELD=VALUE."
        )
    task = snapshot.tasks.get(request.args["task"])
    if task is None:
        known = ", ".join(snapshot.tasks)
        abort(404, f"There is no task {request.args['task']!r}. The tasks are {known}.")
    series = Series(request.args["model"], request.args.get("segment") or "all")
    if series not in task.series and series not in task.dormant:
        within = "" if series.whole else f" in the segment {series.segment!r}"
        abort(404, f"The task {task.name} has no prediction from {series.model!r}{within}.")
    window = request.args.get("window")
    if window is not None and window not in task.windows:
        abort(404, f"There is no window {window!r}. The windows are {', '.join(task.windows)}.")
    if series in task.series:
        return series_view(task, task.series.index(series), view.history, window)
    shown = series_view(recalled(task, series, view.history), 0, view.history, window)
    shown.segments = siblings(task, shown.window, series)
    return shown
