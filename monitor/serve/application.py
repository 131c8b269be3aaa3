"""Every route, assembled."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import msgspec
from flask import Blueprint, Flask, Response, request
from werkzeug.exceptions import HTTPException
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from monitor.serve.answers import Answers, negotiated
from monitor.serve.api import JSON, api_blueprint
from monitor.serve.metrics.exposition import CONTENT_TYPE, Exposition
from monitor.serve.pages import HTML, error_page, pages_blueprint
from monitor.serve.view import View

if TYPE_CHECKING:
    from _typeshed.wsgi import WSGIApplication

_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def application(
    view: View, blueprints: Iterable[Blueprint] = (), prefix: str = ""
) -> "WSGIApplication":
    app = Flask(__name__, static_folder=None)
    answers = Answers(view)
    own = (_operations(view), api_blueprint(view, answers), pages_blueprint(view, answers))
    for blueprint in (*own, *blueprints):
        app.register_blueprint(blueprint)
    app.register_error_handler(HTTPException, _explain)

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    mount = prefix.strip("/")
    return DispatcherMiddleware(app, {f"/{mount}": app}) if mount else app


def _explain(error: HTTPException) -> Response:
    if request.path.startswith("/api/"):
        body, content_type = msgspec.json.encode({"error": error.description}), JSON
    else:
        body, content_type = error_page(error), HTML
    return Response(body, error.code, error.get_headers(), content_type=content_type)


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
        return negotiated(exposition.render, CONTENT_TYPE)

    return routes


def _probe(passed: bool, yes: str, no: str) -> Response:
    return Response(f"{yes if passed else no}\n", 200 if passed else 503, mimetype="text/plain")
