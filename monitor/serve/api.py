"""`/api/v1/`: what the pages show, as JSON."""

from collections.abc import Callable

import msgspec
from flask import Blueprint, Response, abort, request

from monitor.engine.snapshot import Snapshot
from monitor.serve.answers import Answers, requested_series, requested_window
from monitor.serve.view import View
from monitor.views.alerts import alert_views
from monitor.views.overview import overview

JSON = "application/json"
_ENDPOINTS = {
    "overview": "Every task and series, worst first. Optional: window.",
    "model": "One series in full. Required: task, model. Optional: segment, window.",
    "alerts": "Alerts, firing and ended. Optional: task, model, segment, state=firing|ended.",
}


def api_blueprint(view: View, answers: Answers) -> Blueprint:
    routes = Blueprint("api", __name__, url_prefix="/api/v1")

    def respond(document: Callable[[Snapshot], object]) -> Response:
        # msgspec writes NaN and the infinities as null.
        return answers.respond(JSON, lambda snapshot: msgspec.json.encode(document(snapshot)))

    @routes.get("/", strict_slashes=False)
    def index() -> Response:
        return Response(msgspec.json.encode({"endpoints": _ENDPOINTS}), content_type=JSON)

    @routes.get("/overview")
    def every_series() -> Response:
        return respond(lambda snapshot: overview(snapshot, requested_window(snapshot)))

    @routes.get("/model")
    def one_series() -> Response:
        return respond(lambda snapshot: requested_series(view, snapshot))

    @routes.get("/alerts")
    def alerts() -> Response:
        state = request.args.get("state")
        if state not in (None, "firing", "ended"):
            abort(400, "`state` is either firing or ended.")
        wanted = {
            key: request.args[key] for key in ("task", "model", "segment") if key in request.args
        }
        found = (
            alert
            for alert in view.history.alerts()
            if state in (None, "firing" if alert.ended is None else "ended")
            and all(getattr(alert, key) == value for key, value in wanted.items())
        )
        return respond(lambda _: {"alerts": alert_views(found)})

    return routes
