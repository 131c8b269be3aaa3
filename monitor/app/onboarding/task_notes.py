"""Whether a task's feeds join, in time, and what they will cost."""

import math
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from monitor.app.onboarding.notes import Note, share
from monitor.app.onboarding.pairing import Pairing
from monitor.app.onboarding.scan import MAX_COUNTED_SERIES, Scan
from monitor.arrays import Ints
from monitor.config.task import Task
from monitor.feed.late import evidently_biased
from monitor.phrases import counted
from monitor.sums.delays import DELAY_EDGES
from monitor.times import DAY, MINUTE, duration_text, rough_duration

BYTES_PER_EVENT = 44
ENOUGH = 100
"""The labels or predictions from which a pattern is no accident."""
CLASSES = ("negative", "positive")


def task_notes(task: Task, scans: Sequence[Scan], state_dir: Path) -> Iterator[Note]:
    pairing = Pairing.of(scans)
    if len(pairing.predictions) and len(pairing.labels):
        yield _matches(pairing, all(scan.source.kind != "http" for scan in scans))
        yield from _classes(task, pairing, scans)
    else:
        yield Note("warning", "the join is untested until there are both predictions and labels")
    if len(pairing.joined):
        yield from _delays(task, pairing)
        yield from _models(task, pairing)
    if len(pairing.predictions):
        yield _reuse(task, pairing)
        yield _series(task, scans)
        yield _disk(task, scans, state_dir)


def needed_settle_after(delays: Sequence[Ints]) -> int:
    """The least round duration by which 99% of the slower class had its label."""
    slowest = max(np.quantile(one, 0.99, method="higher") for one in delays if len(one))
    return int(DELAY_EDGES[np.searchsorted(DELAY_EDGES[:-1], slowest)])


def _matches(pairing: Pairing, all_sampled: bool) -> Note:
    found, labels = pairing.matches()
    if not labels:
        return Note(
            "warning", "the join is untested: no label read dates from the predictions read"
        )
    text = f"{share(found, labels)} of labels find a prediction ({found:,} of {labels:,} sampled)"
    if 2 * found >= labels:
        return Note("ok", text)
    return Note(
        "error" if not found and pairing.complete and all_sampled else "warning",
        f"{text}. Compare the ids above, and `fields.id` on both sides. Labels also find none "
        "if their predictions are older than any on hand",
    )


def _classes(task: Task, pairing: Pairing, scans: Sequence[Scan]) -> Iterator[Note]:
    values = pairing.labels["value"].unique().to_list()
    unseen = any(scan.stream == "labels" and not scan.events for scan in scans)
    sure = len(pairing.labels) >= ENOUGH and pairing.complete and not unseen
    if values == [1] and task.missing_label == "ignore":
        yield Note(
            "error" if sure else "warning",
            "every label is 1. If only positives are reported, set `missing_label: negative`",
        )
    elif values == [0]:
        yield Note("warning", "every label is 0. Check `fields.label` and `label_values`")


def _delays(task: Task, pairing: Pairing) -> Iterator[Note]:
    delays = [pairing.delays(label) for label in (0, 1)]
    late = [int(np.count_nonzero(one > task.settle_after)) for one in delays]
    if task.missing_label == "negative":
        late[0] = 0
    limit = f"`settle_after` ({duration_text(task.settle_after)})"
    if not any(map(len, delays)):
        return
    for label in (label for label in (0, 1) if len(delays[label])):
        count, other_share = len(delays[label]), late[1 - label] / max(len(delays[1 - label]), 1)
        median, tail = np.quantile(delays[label], [0.5, 0.99], method="higher")
        text = (
            f"{counted(count, f'{CLASSES[label]} label')}: half came within "
            f"{rough_duration(median)} and 99% within {rough_duration(tail)}; "
            f"{share(late[label], count)} after {limit}"
        )
        if late[label] <= 0.01 * count:
            yield Note("ok", text)
            continue
        biased = evidently_biased(late[label], count, other_share)
        advice = f"Raise it to at least {duration_text(needed_settle_after(delays))}"
        yield Note("error" if biased else "warning", f"{text}. {advice}")
    yield from _odd_delays(task, pairing, np.concatenate(delays))


def _odd_delays(task: Task, pairing: Pairing, delays: Ints) -> Iterator[Note]:
    beyond = int(np.count_nonzero(np.abs(delays) > task.first_horizon))
    if beyond > 0.01 * len(delays):
        yield Note(
            "error" if 2 * beyond > len(delays) else "warning",
            f"{share(beyond, len(delays))} of labels lie further from their prediction than "
            f"`horizon` ({duration_text(task.first_horizon)}), and would never join",
        )
    if np.median(delays) <= 0:
        yield Note(
            "warning",
            "most labels are dated no later than their prediction. A label's `time` should be "
            "when it became known; also check `time_zone`",
        )
    elif pairing.history < 2 * task.settle_after:
        yield Note(
            "warning",
            f"the records read span only {rough_duration(pairing.history)}, so slower labels may "
            "be yet to come. Choose `settle_after` from what you know of them",
        )


def _models(task: Task, pairing: Pairing) -> Iterator[Note]:
    rows = pairing.joined
    if task.missing_label == "negative":
        rows = pairing.standing.with_columns(pl.col("label").fill_null(0))
    models = rows.group_by("model").agg(
        count=pl.len(),
        hard=pl.col("value").is_in([0.0, 1.0]).all(),
        correlation=pl.corr("value", "label").fill_nan(0).fill_null(0),
    )
    for model, count, hard, correlation in models.sort("count", descending=True).head(20).rows():
        if hard and count >= ENOUGH:
            text = "gives only 0 and 1. `fields.probability` may name a decision, not a score"
            yield Note("warning", f"the model {model!r} {text}")
        elif correlation * math.sqrt(count) < -4:
            yield Note(
                "warning",
                f"the model {model!r} scores positives lower than negatives. "
                "`fields.probability` or `label_values` may name the wrong class",
            )


def _reuse(task: Task, pairing: Pairing) -> Note:
    reused, count = pairing.reused(task.first_horizon), len(pairing.predictions)
    text = f"{share(reused, count)} of predictions reuse an id for the same model"
    if reused <= 0.01 * count:
        return Note("ok", text)
    return Note(
        "error" if 2 * reused > count else "warning",
        f"{text}, and only an id's first counts. `fields.id` must name one decision, and "
        "`fields.model` tell models apart; either may be a list of fields",
    )


def _series(task: Task, scans: Sequence[Scan]) -> Note:
    series = set().union(*(scan.series for scan in scans))
    models = len({model for model, _ in series})
    floor = len(series) >= MAX_COUNTED_SERIES or not all(scan.complete for scan in scans)
    text = f"{'at least ' * floor}{len(series):,} series from {counted(models, 'model')}"
    if len(series) <= task.max_series:
        return Note("ok", text)
    return Note(
        "error" if models > task.max_series else "warning",
        f"{text}, over `max_series` ({task.max_series:,}). Raise it, or map fewer values",
    )


def _disk(task: Task, scans: Sequence[Scan], state_dir: Path) -> Note:
    rates = [_daily_rate(scan) for scan in scans if scan.events]
    if not all(rates):
        return Note("warning", "disk use is unknown: a source's events span too short a time")
    kept = 2 * task.first_horizon + DAY
    needed = sum(rates) * kept / DAY * BYTES_PER_EVENT
    text = (
        f"about {_size(needed)} of disk: {sum(rates):,.0f} events a day, "
        f"kept for {rough_duration(kept)} at {BYTES_PER_EVENT} bytes each"
    )
    place = next(path for path in (state_dir, *state_dir.absolute().parents) if path.exists())
    free = shutil.disk_usage(place).free
    if needed < free:
        return Note("ok", text)
    return Note("warning", f"{text}, but {place} has {_size(free)} free")


def _daily_rate(scan: Scan) -> float:
    """Taken over the middle 98% of the times, so that a few strays do not stretch the span."""
    instants = scan.sample.at(scan.sample.level)["time"].to_numpy()
    span = float(np.ptp(np.quantile(instants, [0.01, 0.99]))) if len(instants) else 0
    return 0.98 * scan.events / span * DAY if span >= MINUTE else 0


def _size(count: float) -> str:
    power = min(max(int(math.log10(max(count, 1))) // 3, 1), 4)
    return f"{count / 1000**power:,.1f} {'kMGT'[power - 1]}B"
