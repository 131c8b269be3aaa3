"""The web pages. Every link is relative, so that they work under any path prefix."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, Response, redirect, request
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response as AnyResponse

from monitor.engine.snapshot import Snapshot
from monitor.serve.answers import Answers, requested_series, requested_window
from monitor.serve.view import View
from monitor.views.alerts import alert_views
from monitor.views.overview import overview
from monitor.views.plain import moment

HTML = "text/html; charset=utf-8"
_REFRESH_SECONDS = 30
_REFRESH_SECONDS_WHILE_WAITING = 5
_ENDED_ALERTS = 10


def pages_blueprint(view: View, answers: Answers) -> Blueprint:
    routes = Blueprint("pages", __name__)

    def respond(template: str, context: Callable[[Snapshot], dict[str, Any]]) -> Response:
        def page(snapshot: Snapshot) -> bytes:
            waiting = all(task.status == "waiting" for task in snapshot.tasks.values())
            return _render(
                template,
                now=moment(snapshot.evaluated),
                refresh=_REFRESH_SECONDS_WHILE_WAITING if waiting else _REFRESH_SECONDS,
                warnings=_warnings(view),
                link=_series_link,
                **context(snapshot),
            )

        return answers.respond(HTML, page)

    @routes.get("/", strict_slashes=False)
    def every_series() -> AnyResponse:
        if request.script_root and not request.environ["PATH_INFO"]:
            return redirect(f"{request.script_root}/")

        def context(snapshot: Snapshot) -> dict[str, Any]:
            ended = [alert for alert in view.history.alerts() if alert.ended is not None]
            latest = sorted(ended, key=lambda alert: alert.ended or 0)[-_ENDED_ALERTS:]
            shown = overview(snapshot, requested_window(snapshot))
            return {"overview": shown, "ended": alert_views(latest)}

        return respond("overview.html", context)

    @routes.get("/model")
    def one_series() -> Response:
        return respond("model.html", lambda snapshot: {"series": requested_series(view, snapshot)})

    @routes.get("/runbook")
    def runbook() -> Response:
        from monitor.serve.runbook import runbook_html

        return Response(_render("runbook.html", runbook=runbook_html()), content_type=HTML)

    return routes


def error_page(error: HTTPException) -> bytes:
    starting = error.code == 503
    return _render(
        "message.html",
        title="Starting" if starting else error.name,
        message=error.description,
        refresh=2 if starting else None,
    )


def _render(template: str, **context: Any) -> bytes:
    # A daemon that nobody looks at never loads the chart library.
    from monitor.views.html.render import render

    return render(template, root="../" * (request.path.count("/") - 1) or "./", **context).encode()


def _series_link(task: str, model: str, segment: str) -> str:
    query = {"task": task, "model": model, "segment": segment}
    if "window" in request.args and request.path == "/model":
        query["window"] = request.args["window"]
    return f"model?{urlencode(query)}"


def _warnings(view: View) -> list[str]:
    warnings = []
    if not view.healthy():
        warnings.append("calmon's engine has stopped moving. Nothing below is up to date.")
    if not view.reload_ok:
        warnings.append(
            "The config file was not reloaded, because it has an error that the log names. "
            "The previous config is still in force."
        )
    return warnings
