"""The dashboard of one model."""

from deploy.generate.panels import (
    STATUS_COLORS,
    against_diagonal,
    bars,
    board,
    choice,
    figure,
    lines,
    rows,
    status_code,
    timeline,
)
from deploy.generate.queries import (
    GUARDED_MARKS,
    JOB,
    MODEL,
    SERIES,
    WINDOW,
    comparison,
    gauge,
    model_link,
)


def _statistic(name, by=""):
    return gauge(name, f"{SERIES}, {WINDOW}", by)


def _model_headline():
    status = status_code("calibration_status", SERIES, "model")
    yield figure(
        "Status",
        "`ok` means no evidence of miscalibration. Under a feed status nothing is judged.",
        status,
        meanings=STATUS_COLORS,
    )
    yield figure("Rows", "Labelled, settled predictions in the window.", _statistic("samples"))
    yield figure(
        "Observed / expected",
        "Positives seen over positives predicted. Above 1 the model predicts too low.",
        _statistic("observed_expected_ratio"),
    )
    yield figure(
        "Brier score",
        "The mean squared error of the probabilities. Lower is better.",
        _statistic("brier_score"),
    )
    yield figure(
        "Detectable shift",
        "The error in log-odds that this many rows would reveal. Smaller ones can go unseen.",
        _statistic("detectable_shift"),
    )
    yield figure(
        "Settled until",
        "The window ends here. Newer predictions are still waiting for their labels.",
        "1000 * " + gauge("settled_timestamp_seconds", f'{JOB}, task="$task"'),
        unit="dateTimeFromNow",
    )
    yield timeline(
        "Status over time",
        "A gap means that calmon was down or the model was retired.",
        {"status": status},
        STATUS_COLORS,
        height=4,
    )


def _model_diagnosis():
    # Segments export no bins by default, so these two show the whole model.
    bins = f'{MODEL}, segment="all", {WINDOW}'
    yield lines(
        "Z and its thresholds",
        "Guarded Z forgives harmless errors; by default it fires above 5 and clears at 3. "
        "The sign of plain Z does not tell too high from too low.",
        {"Guarded Z": _statistic("guarded_z"), "Spiegelhalter's Z": _statistic("spiegelhalter_z")},
        marks=GUARDED_MARKS,
    )
    yield lines(
        "Drift score",
        "Evidence that builds up period by period. By default it fires above 16 and clears at 8.",
        {"Drift score": gauge("drift_score", SERIES)},
        marks=[(8, "yellow"), (16, "red")],
    )
    yield against_diagonal(
        "Reliability diagram, whole model",
        "Points above the diagonal are predicted too low, and points below it too high.",
        ("Predicted", gauge("bin_mean_prediction", bins, "bin")),
        ("Observed", gauge("bin_observed_rate", bins, "bin")),
    )
    yield bars(
        "Bin support, whole model",
        "Rows in each range of probability. Trust no point that has few.",
        {"Up to": gauge("bin_upper_edge", bins, "bin"), "Rows": gauge("bin_samples", bins, "bin")},
        along="Up to",
    )
    terms = ("brier_score", "reliability", "resolution", "uncertainty")
    yield lines(
        "Murphy terms",
        "Brier is about reliability − resolution + uncertainty. Recalibrating removes reliability; "
        "the other two also move with the base rate.",
        {name.replace("_", " ").capitalize(): _statistic(name) for name in terms},
    )
    yield lines(
        "Predicted and observed rate",
        "The two should move together. If only the observed rate jumps, check the labels too.",
        {"Predicted": _statistic("mean_prediction"), "Observed": _statistic("base_rate")},
        unit="percentunit",
    )
    yield lines(
        "Intercept",
        "0 is right. Above it the model predicts too low, and below it too high.",
        {"Intercept": _statistic("intercept")},
        marks=[(0, "gray")],
        width=8,
    )
    yield lines(
        "Slope",
        "1 is right. Below it the model is too confident, and above it too timid.",
        {"Slope": _statistic("slope")},
        marks=[(1, "gray")],
        width=8,
    )
    yield lines(
        "ROC AUC",
        "How well the model ranks cases. Recalibrating cannot mend a fall: check its features.",
        {"ROC AUC": _statistic("roc_auc")},
        width=8,
    )
    yield rows(
        "Segments",
        "If one segment stands out, look at its inputs. If all do, look at the model.",
        comparison(MODEL, "segment"),
        sort="Guarded Z",
        link=("segment", model_link(task="${task:percentencode}", model="${model:percentencode}")),
    )


def dashboard():
    variables = [
        choice("task", f"calibration_status{{{JOB}}}"),
        choice("model", f'calibration_status{{{JOB}, task="$task"}}'),
        choice("segment", f"calibration_status{{{MODEL}}}", default="all"),
        choice("window", f"calibration_samples{{{MODEL}}}"),
    ]
    panels = [*_model_headline(), *_model_diagnosis()]
    return board("model", "What is wrong with one model, and where.", variables, SERIES, panels)
