"""Status `labels_missing`, and the panes that a label gap takes out of every window."""

from collections.abc import Iterator, Sequence

from monitor.config.task import Task
from monitor.feed.facts import FeedFacts
from monitor.feed.levels import Level
from monitor.feed.search import Gap
from monitor.feed.verdict import Exclusion, Finding
from monitor.feed.wording import moment, percent, quoted, source_names

MIN_UNJOINED = 5


def exclusions(facts: FeedFacts, task: Task, gaps: Sequence[Gap]) -> list[Exclusion]:
    stretches = [(gap.start, gap.end, _gap_text(gap, task)) for gap in gaps] + [
        (start, end, _loss_text(start, end)) for start, end in facts.losses.tolist()
    ]
    return [
        Exclusion(start - task.settle_after, end, reason)
        for start, end, reason in sorted(stretches)
    ]


def labels_missing(
    facts: FeedFacts,
    task: Task,
    gaps: Sequence[Gap],
    coverage: Level | None,
    match_rate: Level | None,
    rejects: str | None,
) -> Finding | None:
    sentences = [
        *_open_gaps(facts, task, gaps),
        *_low_levels(facts, task, coverage, match_rate),
        *([rejects, "Correct the producer or the labels' `fields`."] if rejects else []),
    ]
    if not sentences:
        return None
    return Finding.of(
        "CalibrationLabelsMissing",
        "Labels are missing, so no model is being judged",
        *sentences,
        "Check the label job, then send the missing labels again; repeats do no harm.",
    )


def _open_gaps(facts: FeedFacts, task: Task, gaps: Sequence[Gap]) -> Iterator[str]:
    still_open = [gap for gap in gaps if gap.open]
    # A source's own gap says more than the same gap in the total.
    for gap in [gap for gap in still_open if gap.source] or still_open:
        yield (
            f"{_gap_text(gap, task)}. Predictions from {moment(gap.start - task.settle_after)} "
            "to its end are in no window."
        )
    for start, end in facts.losses.tolist():
        if facts.clock is not None and end > facts.clock:
            yield f"{_loss_text(start, end)}."


def _low_levels(
    facts: FeedFacts, task: Task, coverage: Level | None, match_rate: Level | None
) -> Iterator[str]:
    labels, predictions = source_names(task, "labels"), source_names(task, "predictions")
    if coverage and coverage.usual and coverage.collapsed:
        yield (
            f"{percent(coverage.share)} of the {coverage.whole:,} predictions made from "
            f"{moment(coverage.start)} to {moment(coverage.end)} have a label from {labels}, "
            f"against the usual {percent(coverage.usual)}."
        )
    compare = "Compare the ids of the two feeds with `calmon check`."
    if match_rate and match_rate.usual and match_rate.collapsed:
        yield (
            f"{percent(match_rate.share)} of the {match_rate.whole:,} labels from {labels} since "
            f"{moment(match_rate.start)} found a prediction in {predictions}, against the usual "
            f"{percent(match_rate.usual)}. {compare}"
        )
    elif coverage and not coverage.part and not facts.timeline.matched.any():
        count = int(facts.timeline.labels.sum())
        if count >= MIN_UNJOINED:
            yield (
                f"None of the {count:,} labels from {labels} has found a prediction in "
                f"{predictions}. {compare}"
            )


def _gap_text(gap: Gap, task: Task) -> str:
    source = quoted([gap.source]) if gap.source else source_names(task, "labels")
    return (
        f"From {moment(gap.start)} to {moment(gap.end)}, usable labels came from {source} at "
        f"{percent(gap.share)} of their usual rate"
    )


def _loss_text(start: int, end: int) -> str:
    return f"Labels from {moment(start)} to {moment(end)} were deleted before they were read"
