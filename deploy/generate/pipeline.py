"""The dashboard of the feeds and of calmon itself."""

from deploy.generate.panels import (
    board,
    choice,
    figure,
    lines,
    timeline,
)
from deploy.generate.queries import JOB, TASKS, gauge, per_second


def _feed_panels():
    yield timeline(
        "Sources",
        "Whether every replica can read each source. A gap means that calmon was down.",
        {
            "{{task}} {{stream}} {{source}}": (
                f"min by (task, stream, source) (calibration_source_up{{{TASKS}}})"
            )
        },
        {"down": "red", "up": "blue"},
        height=6,
    )
    by_stream = "task, stream"
    yield lines(
        "Events",
        "Each event has one outcome. Duplicates are harmless; rejects and expired are lost.",
        {"{{task}} {{stream}} {{outcome}}": per_second("events", TASKS, f"{by_stream}, outcome")},
        unit="ops",
    )
    none_rejected = per_second("events", f'{TASKS}, outcome="rejected"', by_stream) + " == 0"
    yield lines(
        "Rejects by reason",
        "A new reason usually means that a producer changed its format.",
        {
            "{{task}} {{stream}} {{reason}}": (
                f"{per_second('rejects', TASKS, f'{by_stream}, reason')}"
                f" or on ({by_stream}) {none_rejected}"
            )
        },
        unit="ops",
    )
    yield lines(
        "Lag",
        "Records that each replica has yet to read. Steady growth means that it cannot keep up.",
        {
            "{{instance}} {{task}} {{stream}}": (
                f"sum by (instance, {by_stream}) (calibration_source_lag_records{{{TASKS}}})"
            )
        },
        width=8,
    )
    yield lines(
        "Age of the clock",
        "How old the newest label is, once all is read. While this grows, nothing settles.",
        {"{{task}}": "time() - " + gauge("clock_timestamp_seconds", TASKS, "task")},
        unit="s",
        width=8,
    )
    yield lines(
        "Pending predictions",
        "Predictions that may still get a label. This should level off.",
        {"{{task}}": gauge("pending_predictions", TASKS, "task")},
        width=8,
    )
    yield lines(
        "Coverage and match rate",
        "Predictions that got a label, and labels that found a prediction. Look for a sudden fall.",
        {
            "{{task}} coverage": gauge("coverage_ratio", TASKS, "task"),
            "{{task}} match rate": gauge("match_ratio", TASKS, "task"),
        },
        unit="percentunit",
        width=8,
    )
    slowest = gauge("label_delay_seconds", f'{TASKS}, percentile="99"', "task, class")
    yield lines(
        "Label delay",
        "Each class's 99th percentile should stay under settle_after.",
        {
            "{{task}} class {{class}}": slowest,
            "{{task}} settle_after": gauge("settle_after_seconds", TASKS, "task"),
        },
        unit="s",
        width=8,
    )
    yield lines(
        "Late labels",
        "Labels that came after settle_after. If one class has more, a sound model can look wrong.",
        {"{{task}} class {{class}}": gauge("late_label_ratio", TASKS, "task, class")},
        unit="percentunit",
        width=8,
    )


def _replica_panels():
    def own(name):
        return gauge(name, JOB, "instance")

    yield lines(
        "Disk",
        "The state levels off after twice the horizon. Keep a third of its size free for merges.",
        {
            "{{instance}} state": own("state_size_bytes"),
            "{{instance}} free": own("disk_free_bytes"),
        },
        unit="bytes",
    )
    yield lines(
        "Evaluation and commit time",
        "Together these should stay well under evaluate_every.",
        {
            "{{instance}} evaluation": own("evaluation_duration_seconds"),
            "{{instance}} commit": own("commit_duration_seconds"),
        },
        unit="s",
    )
    yield lines(
        "CPU",
        "Cores in use. Near 1, a replica has little room for more events.",
        {"{{instance}}": f"rate(process_cpu_seconds_total{{{JOB}}}[$__rate_interval])"},
    )
    yield lines(
        "Resident memory",
        "This includes mapped state files, which the kernel takes back when it needs room.",
        {"{{instance}}": f"process_resident_memory_bytes{{{JOB}}}"},
        unit="bytes",
    )


def dashboard():
    evaluated = f"calibration_evaluation_timestamp_seconds{{{JOB}}}"
    failures = per_second("pushes", f'{JOB}, result="failure"', "job")
    headline = [
        figure("Replicas", "Replicas that serve verdicts.", f"count({evaluated})"),
        figure(
            "Since last evaluation",
            "For the slowest replica. It should stay near evaluate_every.",
            f"time() - min({evaluated})",
            unit="s",
        ),
        figure(
            "Reading",
            "Reading pauses when a replica's disk is nearly full.",
            gauge("reading_paused", JOB),
            meanings={"reading": "text", "paused": "red"},
        ),
        figure(
            "Config",
            "After a failed reload the old config runs on, but a restart would fail.",
            f"min(calibration_config_last_reload_successful{{{JOB}}})",
            meanings={"reload failed": "red", "loaded": "text"},
        ),
        figure(
            "Alert delivery",
            "Whether Prometheus's rules or calmon's own pushes carry its alerts.",
            f"2 * ({failures} > bool 0) > 0 or {gauge('pushing', JOB, 'job')}",
            meanings={"by rules": "text", "pushed": "text", "pushes failing": "red"},
        ),
        figure(
            "Least free disk",
            "On the fullest replica. An alert fires below 15%.",
            f"min(calibration_disk_free_bytes{{{JOB}}} / calibration_disk_size_bytes{{{JOB}}})",
            unit="percentunit",
        ),
    ]
    variables = [choice("task", f"calibration_task_status{{{JOB}}}", many=True)]
    panels = [*headline, *_feed_panels(), *_replica_panels()]
    return board("pipeline", "Whether calmon and its feeds are sound.", variables, TASKS, panels)
