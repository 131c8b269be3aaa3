"""The templates. Everything written into them is escaped."""

from collections.abc import Callable
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from monitor.stats.names import QUESTIONS, STATISTICS
from monitor.views.html import charts, text

Link = Callable[[str, str, str], str | None]
"""From a task, model and segment to where that series is shown, if anywhere."""

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'"
_HELD = "Calibration alerts neither start nor clear until it is mended."
_MEANINGS = {
    "stale": f"A feed has stood still or cannot be read, so these figures are old. {_HELD}",
    "labels_missing": f"Labels are missing, so these figures may mislead. {_HELD}",
    "labels_late": f"Labels come later than settle_after allows, so figures are biased. {_HELD}",
    "firing": "A calibration alert is firing.",
    "waiting": "No alert rule can be judged yet: too few rows have settled, or they are still "
    "coming in.",
    "ok": "The alert rules were judged on settled rows, and none is firing.",
    "retired": "It has long stopped predicting. It has no gauges or alerts, but keeps its history.",
}


def render(template: str, **context: Any) -> str:
    """A saved file has no `root`, which is a page's relative way to the daemon's first page."""
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(text.FILTERS)
    environment.globals.update(
        charts=charts,
        HELP=STATISTICS,
        MEANINGS=_MEANINGS,
        POLICY=_POLICY,
        QUESTIONS=QUESTIONS,
        now=None,
        refresh=None,
        root=None,
        warnings=(),
    )
    return environment
