"""The checks on shares and counters: rejects, coverage, match rate, reused ids and the notices."""

import numpy as np
import pytest

from monitor.feed.watch import FeedWatch
from monitor.times import DAY, HOUR, MINUTE
from tests.support.feed_facts import LABELS, PREDICTIONS, facts, task, timeline
from tests.support.traffic import MONDAY


def rules(verdict):
    return [finding.rule for finding in verdict.findings]


def after_batches(source, batches, apart=HOUR):
    """The verdict after each (accepted, rejected), with a restart before each."""
    accepted, rejected, saved, found = 0, 0, None, []
    for index, (good, bad) in enumerate(batches):
        accepted, rejected = accepted + good, rejected + bad
        counts = {"accepted": accepted, "rejected": rejected, "skipped": 10**6}
        known = facts(
            MONDAY + index * apart,
            outcomes={(source.stream, outcome): count for outcome, count in counts.items()},
            rejects={(source, "bad_time"): rejected},
        )
        watch = FeedWatch(task(), saved)
        found.append(watch.check(known))
        saved = watch.save()
    return found


@pytest.mark.parametrize(
    ("batch", "status"), [((950, 50), None), ((949, 51), "labels_missing"), ((0, 4), None)]
)
def test_over_five_percent_of_labels_rejected_withholds(batch, status):
    assert after_batches(LABELS, [batch])[0].status == status


def test_rejects_are_judged_on_recent_events_and_silence_clears_nothing():
    found = after_batches(LABELS, [(10**7, 0), (9_000, 1_000), (0, 0), (0, 0), (5_000, 0)])
    assert [verdict.status for verdict in found] == [None, *["labels_missing"] * 3, None]
    assert (
        found[1]
        .findings[0]
        .description.startswith(
            "10% of recent labels were rejected, chiefly as `bad_time` from `outcomes`."
        )
    )


def test_a_slow_feed_recovers_within_days_and_a_fast_one_ignores_a_moment():
    slow = after_batches(LABELS, [(0, 20), *[(20, 0)] * 3], apart=DAY)
    assert [verdict.status for verdict in slow[::3]] == ["labels_missing", None]
    fast = after_batches(LABELS, [*[(10_000, 0)] * 20, (9_000, 1_000)], apart=MINUTE // 4)
    assert fast[-1].status is None


def test_rejected_predictions_alert_without_withholding():
    [verdict] = after_batches(PREDICTIONS, [(800, 200)])
    assert (verdict.status, rules(verdict)) == (None, ["CalibrationPredictionsRejected"])


def three_weeks(**last_day):
    """Hourly counts of 100, but for the last day's."""
    hours = np.arange(21 * 24)
    usual = dict.fromkeys(("predictions", "labelled", "labels", "matched"), 100) | {"conflicts": 0}
    counts = {name: np.where(hours < 480, n, last_day.get(name, n)) for name, n in usual.items()}
    now = MONDAY + 21 * DAY
    known = facts(now, timeline=timeline(MONDAY + hours * HOUR, **counts), settled_until=now)
    return FeedWatch(task(), None).check(known)


@pytest.mark.parametrize(("labelled", "status"), [(100, None), (49, None), (40, "labels_missing")])
def test_coverage_must_be_significantly_under_half(labelled, status):
    verdict = three_weeks(labelled=labelled)
    assert (verdict.status, verdict.coverage) == (status, labelled / 100)


@pytest.mark.parametrize(
    ("matched", "alerts"),
    [
        (85, []),
        (70, ["CalibrationLabelsUnmatched"]),
        (40, ["CalibrationLabelsMissing", "CalibrationLabelsUnmatched"]),
    ],
)
def test_unmatched_labels_first_alert_and_then_withhold(matched, alerts):
    verdict = three_weeks(matched=matched)
    assert (rules(verdict), verdict.match_rate) == (alerts, matched / 100)


def test_labels_from_before_the_first_prediction_or_after_the_last_are_not_held_against_it():
    hours = np.arange(30 * 24)
    scored = (hours >= 20 * 24) & (hours < 29 * 24)
    rows = timeline(
        MONDAY + hours * HOUR, predictions=100 * scored, labels=100, matched=100 * scored
    )
    verdict = FeedWatch(task(), None).check(facts(MONDAY + 30 * DAY, timeline=rows))
    assert (verdict.findings, verdict.match_rate) == ([], 1)


def test_reused_ids_alert_above_a_tenth():
    assert three_weeks(conflicts=11).findings == []
    [finding] = three_weeks(conflicts=25).findings
    assert finding.rule == "CalibrationIdsReused"
    assert finding.description.startswith("20% of the 3,000 predictions from `scores`")


@pytest.mark.parametrize(
    ("rule", "counter"),
    [
        ("CalibrationSeriesLimit", lambda count: {"series_overflow": count}),
        ("CalibrationRecordsLost", lambda count: {"lost": {PREDICTIONS: (count, 0)}}),
    ],
)
def test_a_counter_alerts_for_a_day_after_it_rises(rule, counter):
    watch = FeedWatch(task(), None)
    found = [
        rules(watch.check(facts(MONDAY + day * DAY, **counter(count))))
        for day, count in enumerate([0, 1, 1, 1, 2])
    ]
    assert found == [[], [rule], [rule], [], [rule]]


def test_paused_reading_is_critical():
    verdict = FeedWatch(task(), None).check(facts(MONDAY, paused="the disk is full"))
    [finding] = verdict.findings
    assert (finding.rule, finding.severity) == ("CalibrationReadingPaused", "critical")
    assert "the disk is full" in finding.description
