"""The dashboard of every model."""

from deploy.generate.panels import (
    STATUS_COLORS,
    board,
    choice,
    figure,
    lines,
    rows,
    status_code,
    timeline,
)
from deploy.generate.queries import GUARDED_MARKS, JOB, TASKS, WINDOW, comparison, gauge, model_link


def _models_in(statuses):
    current = gauge("status", f'{TASKS}, segment="all", status=~"{statuses}"', "task, model")
    return f"sum({current})"


def dashboard():
    whole, name = f'{TASKS}, segment="all"', "{{task}} / {{model}}"
    by_model = "task, model"
    firing = gauge("alert", f'{TASKS}, model!=""', by_model)
    panels = [
        figure(
            "Models alerting",
            "Models with a calibration alert, as a whole or in a segment.",
            f"sum({firing})",
            alarming=True,
            width=6,
        ),
        figure(
            "Feed alerts",
            "Faults in what calmon reads. Mend these first: they keep models from being judged.",
            "sum({})".format(gauge("alert", f'{TASKS}, model=""', "task, rule")),
            alarming=True,
            width=6,
        ),
        figure(
            "Models not judged",
            "Models with too little data or a faulty feed. Nothing is known about them.",
            _models_in("waiting|stale|labels_missing|labels_late"),
            width=6,
        ),
        figure(
            "Models judged and quiet",
            "Models that were judged and show no evidence of miscalibration.",
            _models_in("ok"),
            width=6,
        ),
        rows(
            "Models",
            "Worst status first. A sound model has observed/expected and slope near 1; "
            "click its name for the diagnosis.",
            comparison(whole, by_model),
            sort="Status",
            link=("model", model_link(segment="all")),
        ),
        timeline(
            "Task status",
            "Each task's feed status, or its worst model's. A gap means that calmon was down.",
            {"{{task}}": status_code("calibration_task_status", TASKS, "task")},
            STATUS_COLORS,
            width=12,
        ),
        timeline(
            "Alerts",
            "Red while a rule fires for the model or a segment of it. Feed alerts have no model.",
            {f"{name} {{{{rule}}}}": gauge("alert", TASKS, f"{by_model}, rule") + " > 0"},
            {"quiet": "transparent", "firing": "red"},
            width=12,
        ),
        lines(
            "Guarded Z",
            "Evidence of an error that matters. By default it fires above 5 and clears at 3.",
            {name: gauge("guarded_z", f"{whole}, {WINDOW}", by_model)},
            marks=GUARDED_MARKS,
        ),
        lines(
            "Observed / expected",
            "Positives seen over positives predicted. Above 1 the model predicts too low.",
            {name: gauge("observed_expected_ratio", f"{whole}, {WINDOW}", by_model)},
            marks=[(1, "gray")],
        ),
    ]
    variables = [
        choice("task", f"calibration_task_status{{{JOB}}}", many=True),
        choice("window", f"calibration_samples{{{TASKS}}}"),
    ]
    return board("fleet", "Which models can still be believed.", variables, TASKS, panels)
