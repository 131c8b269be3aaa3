"""Every route, assembled."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from flask import Blueprint, Flask, Response, request
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from monitor.serve.metrics.exposition import CONTENT_TYPE, Exposition
from monitor.serve.view import View

if TYPE_CHECKING:
    from _typeshed.wsgi import WSGIApplication

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'self'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def application(
    view: View, blueprints: Iterable[Blueprint] = (), prefix: str = ""
) -> "WSGIApplication":
    app = Flask(__name__, static_folder=None)
    for blueprint in (_operations(view), *blueprints):
        app.register_blueprint(blueprint)

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    mount = prefix.strip("/")
    return DispatcherMiddleware(app, {f"/{mount}": app}) if mount else app


def _operations(view: View) -> Blueprint:
    routes = Blueprint("operations", __name__)
    exposition = Exposition(view)

    @routes.get("/-/healthy")
    def healthy() -> Response:
        return _probe(view.healthy(), "calmon is healthy.", "calmon's engine has stopped moving.")

    @routes.get("/-/ready")
    def ready() -> Response:
        return _probe(view.snapshot is not None, "calmon is ready.", "calmon is starting.")

    @routes.get("/metrics")
    def metrics() -> Response:
        compress = request.accept_encodings["gzip"] > 0
        response = Response(exposition.render(compress), content_type=CONTENT_TYPE)
        response.vary.add("Accept-Encoding")
        if compress:
            response.content_encoding = "gzip"
        return response

    return routes


def _probe(passed: bool, yes: str, no: str) -> Response:
    return Response(f"{yes if passed else no}\n", 200 if passed else 503, mimetype="text/plain")
