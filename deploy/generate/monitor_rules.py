"""Rules that watch calmon itself."""

from textwrap import dedent

from deploy.generate.rules import DEPLOYMENT, EVALUATED, JOB, REPLICA, alert


def _monitor_alert(name, labels, condition, summary, description, *, keep="5m", **options):
    """An alert that stays firing, with the value -1, while no replica can be asked."""
    held = f"""
        or (
          -max by ({labels}) (ALERTS{{{JOB}, alertname="{name}", alertstate="firing"}})
          unless on ({DEPLOYMENT}) {EVALUATED}
        )
    """
    expression = f"{dedent(condition).strip()}\n{dedent(held).strip()}"
    return alert(name, expression, summary, description, keep=keep, **options)


def _if_measured(sentence):
    return f"{{{{ if ge $value 0.0 }}}} {sentence}{{{{ end }}}}"


def _availability_alerts():
    yield alert(
        "CalibrationMonitorDown",
        f"absent({EVALUATED})",
        "calmon is down, so no model is watched.",
        "No replica of job {{ $labels.job }} serves verdicts. Check Prometheus's targets, then "
        "calmon's log: exit code 2 is a bad config. A restart loses nothing.",
        severity="critical",
        wait="5m",
    )
    yield _monitor_alert(
        "CalibrationReplicaDown",
        REPLICA,
        f"(max by ({REPLICA}) (up{{{JOB}}}) == 0 and on ({DEPLOYMENT}) {EVALUATED})",
        "A calmon replica is down.",
        "{{ $labels.instance }} cannot be scraped. Read its log.",
        severity="warning",
        wait="15m",
    )
    yield _monitor_alert(
        "CalibrationMonitorRestarting",
        REPLICA,
        f"max by ({REPLICA}) (changes(process_start_time_seconds{{{JOB}}}[1h])) > 3",
        "calmon keeps restarting.",
        "{{ $labels.instance }} keeps restarting. Read its previous log and exit reason."
        + _if_measured("It restarted {{ $value }} times in the last hour."),
        severity="warning",
    )
    yield _monitor_alert(
        "CalibrationEvaluationStalled",
        REPLICA,
        f"time() - max by ({REPLICA}) ({EVALUATED}) > 15 * 60",
        "calmon has stopped evaluating.",
        "{{ $labels.instance }} serves old gauges. Read its log and restart it."
        + _if_measured("It last evaluated {{ $value | humanizeDuration }} ago."),
        severity="critical",
        wait="2m",
    )


def _throughput_alerts():
    stream = f"{DEPLOYMENT}, task, stream"

    def rate(matchers=""):
        # Each replica counts the whole fleet's events.
        events = f"rate(calibration_events_total{{{JOB}{matchers}}}[15m])"
        return f"max by ({stream}) (sum without (outcome) ({events}))"

    lag = f"sum by ({stream}, instance) (calibration_source_lag_records{{{JOB}}})"
    yield _monitor_alert(
        "CalibrationLagging",
        f"{stream}, instance",
        f"""
        (
          {lag} > 1000
            > on ({stream}) group_left ()
          5 * 60 * {rate()}
        )
        """,
        "calmon is behind with its reading.",
        "{{ $labels.instance }} is behind on the {{ $labels.stream }} of task {{ $labels.task }}, "
        "so verdicts are late." + _if_measured("{{ $value | humanize }} records are unread."),
        severity="warning",
        wait="15m",
    )
    rejected = rate(', outcome="rejected"')
    yield _monitor_alert(
        "CalibrationRejecting",
        stream,
        f"{rejected}\n  / {rate()}\n  > 0.01",
        "calmon is rejecting events.",
        "Some {{ $labels.stream }} of task {{ $labels.task }} are faulty. Look at the rejects by "
        "reason." + _if_measured("{{ $value | humanizePercentage }} are rejected."),
        severity="warning",
        wait="30m",
        keep="15m",
    )


def _upkeep_alerts():
    free = f"calibration_disk_free_bytes{{{JOB}}}"
    share = f"{free} / calibration_disk_size_bytes{{{JOB}}}"
    yield _monitor_alert(
        "CalibrationDiskFilling",
        REPLICA,
        f"""
        max by ({REPLICA}) (
          {share} < 0.15
          or (
            {share} < 0.4
            and predict_linear({free}[1d], 4 * 86400) < 0
          )
        )
        """,
        "calmon's disk is filling.",
        "{{ $labels.instance }} will pause reading when its disk is full. Enlarge the volume."
        + _if_measured("{{ $value | humanizePercentage }} is free."),
        severity="warning",
        wait="30m",
        keep="30m",
    )
    yield _monitor_alert(
        "CalibrationReloadFailed",
        REPLICA,
        f"max by ({REPLICA}) (calibration_config_last_reload_successful{{{JOB}}}) == 0",
        "calmon could not load its new config.",
        "{{ $labels.instance }} runs on its old config and would not survive a restart. "
        "Its log names the line and the key.",
        severity="warning",
        wait="5m",
        keep=None,
    )
    target = f"{DEPLOYMENT}, alertmanager"

    def pushes(result):
        counter = f'calibration_pushes_total{{{JOB}, result="{result}"}}'
        return f"sum by ({target}) (increase({counter}[5m])) > 0"

    yield _monitor_alert(
        "CalibrationPushFailing",
        target,
        f"(\n  {pushes('failure')}\n  unless {pushes('success')}\n)",
        "calmon cannot push its alerts.",
        "No push to {{ $labels.alertmanager }} succeeds. See calmon's pages for what is firing, "
        "and its log for the cause.",
        severity="critical",
        wait="5m",
    )


def rules():
    return [*_availability_alerts(), *_throughput_alerts(), *_upkeep_alerts()]
