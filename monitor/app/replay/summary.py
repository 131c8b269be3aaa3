"""A replay's result, as JSON values and as text."""

from collections import Counter, defaultdict
from typing import Any

from monitor.app.replay.run import Replay
from monitor.config.task import ALL
from monitor.events import OUTCOMES, STREAMS
from monitor.phrases import printable
from monitor.report.text import number_text, table, wrapped
from monitor.stats.documents import numbers
from monitor.sums.delays import Delays
from monitor.times import duration_text, iso, rough_duration
from monitor.views.plain import seconds

_PERCENTILES = (50, 90, 99)
_SHOWN = {
    "samples": "samples",
    "spiegelhalter_z": "Z",
    "observed_expected_ratio": "O/E",
    "slope": "slope",
    "brier_score": "Brier",
}


def document(replay: Replay) -> dict[str, Any]:
    task, delays = replay.task, _delays(replay)
    values, suggested = task.windows[ALL].values, _suggested_settle_after(delays)
    return {
        "alerts": [
            {
                "rule": alert.rule,
                "task": alert.task,
                "model": alert.model,
                "segment": alert.segment,
                **_stretch(alert.started, alert.ended),
                "severity": alert.severity,
                "description": alert.annotations["description"],
            }
            for alert in replay.history.alerts()
        ],
        "statuses": [
            {"task": task.name, **one.series._asdict(), "status": one.status}
            | _stretch(one.started, one.ended)
            for one in replay.periods
        ],
        "events": {
            stream: {outcome: task.counts.outcomes[stream, outcome] for outcome in OUTCOMES}
            for stream in STREAMS
        },
        "label_delay": {
            str(label): {"labels": delays.count(label)}
            | {
                f"p{percent}_seconds": seconds(delays.quantile(label, percent / 100))
                for percent in _PERCENTILES
            }
            for label in (0, 1)
        },
        "suggested_settle_after": None if suggested is None else duration_text(suggested),
        "models": [
            series._asdict() | numbers({name: column[index] for name, column in values.items()})
            for index, series in enumerate(task.series)
        ],
    }


def text(replay: Replay) -> str:
    result = document(replay)
    outcomes = [
        [stream, *map(number_text, counts.values())] for stream, counts in result["events"].items()
    ]
    models = [
        [model["model"], *(number_text(model[name]) for name in _SHOWN)]
        for model in result["models"]
        if model["segment"] == "all"
    ]
    blocks = [
        [f"Replay of {replay.task.name}", *table([["", *OUTCOMES], *outcomes], "<>>>>>")],
        _alerts(result["alerts"]),
        ["Share of the time in each status", *_statuses(replay)],
        ["Over all settled panes", *table([["model", *_SHOWN.values()], *models], "<>>>>>")],
        ["Label delay", *_delay_lines(replay)],
    ]
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks)


def _alerts(alerts: list[dict[str, Any]]) -> list[str]:
    if not alerts:
        return ["No alert would have fired."]
    rows = [
        [_minute(one["started"]), _minute(one["ended"]), one["rule"], one["model"], one["segment"]]
        for one in alerts
    ]
    header = ["started (UTC)", "ended", "rule", "model", "segment"]
    lines = ["Alerts that would have fired", *table([header, *rows], "<<<<<")]
    firsts: dict[str, dict[str, Any]] = {}
    for one in alerts:
        firsts.setdefault(one["model"] or one["rule"], one)
    for subject, first in list(firsts.items())[:10]:
        lines += ["", f"  First alert of {subject}:", *wrapped(first["description"])]
    return lines


def _statuses(replay: Replay) -> list[str]:
    spent: dict[str, Counter[str]] = defaultdict(Counter)
    for period in replay.periods:
        if period.series.whole:
            ended = period.ended or replay.snapshot.evaluated + 1
            spent[period.series.model][period.status] += ended - period.started
    rows = [
        [
            model,
            ", ".join(f"{name} {time / times.total():.1%}" for name, time in times.most_common()),
        ]
        for model, times in spent.items()
    ]
    return list(table(rows, "<<"))


def _delay_lines(replay: Replay) -> list[str]:
    task, delays = replay.task, _delays(replay)
    suggested = _suggested_settle_after(delays)
    if suggested is None:
        return wrapped(
            "No label joined a prediction in a settled pane. Check that the two files share ids, "
            "and that they span more than `settle_after`."
        )
    rows = [
        [str(label), f"{delays.count(label):,}"]
        + [rough_duration(delays.quantile(label, percent / 100) or 0) for percent in _PERCENTILES]
        for label in (0, 1)
        if delays.count(label)
    ]
    advice = (
        f"This suggests `settle_after: {duration_text(suggested)}`; the config has "
        f"{duration_text(task.config.settle_after)}."
    )
    if 2 * suggested > task.horizon:
        advice += (
            f" Labels later than the horizon ({duration_text(task.horizon)}) are not measured, so "
            "replay again with that setting."
        )
    header = ["label", "labels", *(f"{percent}% by" for percent in _PERCENTILES)]
    return [*table([header, *rows], "<>>>>"), *wrapped(advice)]


def _delays(replay: Replay) -> Delays:
    return replay.task.windows[ALL].sums.delays()


def _suggested_settle_after(delays: Delays) -> int | None:
    ages = [age for label in (0, 1) if (age := delays.quantile(label, 0.99)) is not None]
    return max(ages, default=None)


def _stretch(started: int, ended: int | None) -> dict[str, str | None]:
    return {"started": iso(started), "ended": None if ended is None else iso(ended)}


def _minute(time: str | None) -> str:
    return time[:16].replace("T", " ") if time else "still firing"
