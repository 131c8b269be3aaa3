"""POST /api/v1/tasks/TASK/predictions and /labels."""

import hmac
from collections import Counter
from collections.abc import Callable
from typing import Any

from flask import Blueprint, Response, jsonify, request

from monitor.config.sources import Ingest, is_loopback
from monitor.errors import InputError
from monitor.events import Decoded, SourceKey, Stream
from monitor.sources.files.content import FileError, TooLargeError
from monitor.sources.http import MAX_BODY_BYTES, BusyError, HttpReader

LISTED_ROWS = 100


def ingest_blueprint(reader: Callable[[], HttpReader | None]) -> Blueprint:
    """`reader` is asked at each request, since a reload replaces it. It raises `BusyError` while
    the daemon is starting, and returns None if no source takes requests."""
    routes = Blueprint("ingest", __name__)

    @routes.post("/api/v1/tasks/<task>/<any(predictions, labels):stream>")
    def ingest(task: str, stream: Stream) -> Response:
        current, key = reader(), SourceKey(task, stream, "http")
        source = current.sources.get(key) if current else None
        if current is None or source is None or source.http is None:
            return _error(404, f"no task of this name has an `http` source of {stream}")
        if refusal := _refusal(source.http):
            return refusal
        size = request.content_length or 0
        if size > MAX_BODY_BYTES:
            return _error(413, f"the body holds more than {MAX_BODY_BYTES >> 20} MiB")
        try:
            with current.admit(key, size) as admitted:
                return _receipt(current.store(admitted, request.get_data(cache=False)))
        except FileError as error:
            status = 413 if isinstance(error, TooLargeError) else 400
            return _error(status, f"the body was not stored: {error.cause}")
        except InputError as error:
            return _error(400, f"the body was not stored: {error}")

    @routes.errorhandler(BusyError)
    def busy(error: BusyError) -> Response:
        return _error(503, f"{error}; send the events again", {"Retry-After": "1"})

    return routes


def _refusal(options: Ingest) -> Response | None:
    if options.token is None:
        if not is_loopback(request.remote_addr or ""):
            return _error(403, "requests from other machines need the source's `http.token`")
        # Any web page can make a browser post to loopback, and the browser then adds this header.
        if "Origin" in request.headers:
            return _error(403, "requests from browsers need the source's `http.token`")
        return None
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    expected = options.token.get_secret_value().encode()
    if hmac.compare_digest(token.strip().encode(), expected) and scheme.lower() == "bearer":
        return None
    message = "give the source's token as `Authorization: Bearer TOKEN`"
    return _error(401, message, {"WWW-Authenticate": "Bearer"})


def _receipt(parts: list[Decoded]) -> Response:
    rejected: dict[str, dict[str, Any]] = {}
    for part in parts:
        for reason, rows in part.rejected.items():
            entry = rejected.setdefault(reason, {"count": 0, "rows": []})
            entry["count"] += len(rows)
            entry["rows"] += rows[: LISTED_ROWS - len(entry["rows"])].tolist()
    stored = sum(len(part.events) for part in parts)
    skipped = sum((part.skipped for part in parts), Counter[str]())
    response = jsonify(stored=stored, skipped=skipped, rejected=rejected)
    if rejected and not stored and not skipped:
        response.status_code = 422
    return response


def _error(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    response = jsonify(error=message)
    response.status_code = status
    response.headers.update(headers or {})
    return response
