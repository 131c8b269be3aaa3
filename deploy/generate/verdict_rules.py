"""Rules that relay the daemon's verdicts, so that thresholds live in its config alone."""

from deploy.generate.rules import DEPLOYMENT, EVALUATED, JOB, PAGES, alert, block

SERVING = f"count by ({DEPLOYMENT}) ({EVALUATED})"
REPLICAS = "job:calibration_replicas:count"
VERDICT = "rule:calibration_alert:held"

MODEL_ALERTS = {
    "CalibrationZ": "A model's errors do not fit its probabilities.",
    "CalibrationReliability": "A model's probabilities are off in part of their range.",
    "CalibrationDrift": "A model's probabilities have drifted from what happens.",
    "CalibrationCertainMisses": "A model was certain and wrong.",
}
FEED_ALERTS = {
    "CalibrationFeedStale": (
        "A feed has stood still.",
        "its predictions or labels have stopped, so nothing new is judged. Check their producers.",
    ),
    "CalibrationSourceDown": (
        "A source cannot be read.",
        "Kafka does not answer, or a topic or folder is missing. `calmon check` names the cause.",
    ),
    "CalibrationLabelsMissing": (
        "Labels are missing.",
        "far fewer predictions get a label than usual, so its models are not judged. "
        "Check the label job and its rejects.",
    ),
    "CalibrationLabelsLate": (
        "Labels arrive after settle_after.",
        "one class is often labelled too late, so its models are not judged. "
        "Clear the label backlog or raise settle_after.",
    ),
    "CalibrationLabelsUnmatched": (
        "Labels find no prediction.",
        "many labels have an id that no prediction has. Compare both feeds with `calmon check`.",
    ),
    "CalibrationIdsReused": (
        "Prediction ids are reused.",
        "different predictions share an id, and only the first is judged. Check fields.id.",
    ),
    "CalibrationPredictionsRejected": (
        "Predictions are being rejected.",
        "a large share of its predictions is faulty and left out. Look at the rejects by reason.",
    ),
    "CalibrationSeriesLimit": (
        "A task has reached max_series.",
        "new models and segments are not watched. Look for an unbounded name, or raise the limit.",
    ),
    "CalibrationRecordsLost": (
        "Records were deleted before they were read.",
        "a topic's retention ran out or it was recreated. Send the records again if they exist.",
    ),
    "CalibrationReadingPaused": (
        "Reading is paused, for lack of disk or for a slow system clock.",
        "enlarge the volume, or set the clock if it is slow. Delete nothing from the state.",
    ),
}


def _held_verdicts():
    """1 while any replica says so. Silence ends a verdict only if every replica is heard from.

    A replica that has been gone for ten minutes no longer counts, unless it was the last. The
    single 0 at the end keeps a later outage from reviving the verdict. Replicas are counted in
    the same query as the verdicts, so that a scrape cannot land between the two.
    """
    firing = f"last_over_time({VERDICT}{{{JOB}}}[6h]) == 1"
    held = f"""
        (
          max by ({DEPLOYMENT}, task, model, segment, rule, severity) (
            calibration_alert{{{JOB}}} == 1
          )
          unless on ({DEPLOYMENT}) calibration_pushing{{{JOB}}} == 1
        )
        or (
          {firing}
          unless on ({DEPLOYMENT})
          {SERVING}
            >= on ({DEPLOYMENT}) max_over_time({REPLICAS}{{{JOB}}}[10m])
        )
        or 0 * ({firing})
    """
    return [{"record": REPLICAS, "expr": SERVING}, {"record": VERDICT, "expr": block(held)}]


def _model_alert(name, rule_matcher, summary):
    series = f"{JOB},task=%q,model=%q,segment=%q"
    names = "$labels.task $labels.model $labels.segment"
    worst = f'printf `topk(1, calibration_guarded_z{{{series},window!="all"}})` {names}'

    def figure(statistic, sentence):
        selector = f"max(calibration_{statistic}{{{series},window=%q}})"
        return f"{{{{ range printf `{selector}` {names} $window | query }}}}{sentence}{{{{ end }}}}"

    description = (
        "{{ $labels.rule }} fires for model {{ $labels.model }} of task {{ $labels.task }}, "
        "segment {{ $labels.segment }}."
        f"{{{{ range {worst} | query }}}}{{{{ $window := .Labels.window }}}}"
        + figure(
            "samples", ' Its worst window, {{ $window }}, has {{ printf "%.0f" .Value }} rows.'
        )
        + figure(
            "observed_expected_ratio",
            ' Positives are {{ printf "%.2f" .Value }} times what it predicted.',
        )
        + figure("slope", ' The slope is {{ printf "%.2f" .Value }} (below 1 is too confident).')
        + "{{ end }} Open its page, and look for a release or a change of inputs."
    )
    query = "&".join(
        f"{key}={{{{ urlquery $labels.{key} }}}}" for key in ("task", "model", "segment")
    )
    expression = f"{VERDICT}{{{JOB}, {rule_matcher}}} == 1"
    return alert(name, expression, summary, description, dashboard_url=f"{PAGES}/model?{query}")


def _relayed_alerts():
    """Names and severities are the daemon's, so one routing serves rules and pushes alike."""
    for name, summary in MODEL_ALERTS.items():
        yield _model_alert(name, f'rule="{name}"', summary)
    known = "|".join(name.removeprefix("Calibration") for name in MODEL_ALERTS | FEED_ALERTS)
    yield _model_alert(
        "CalibrationCustomRule", f'rule!~"Calibration({known})"', "A rule of your own is firing."
    )
    for name, (summary, advice) in FEED_ALERTS.items():
        expression = f'{VERDICT}{{{JOB}, rule="{name}"}} == 1'
        description = f"Task {{{{ $labels.task }}}}: {advice}"
        yield alert(name, expression, summary, description, dashboard_url=f"{PAGES}/")


def rules():
    return [*_held_verdicts(), *_relayed_alerts()]
