import numpy as np
import pytest

from monitor.events import SourceKey
from monitor.feed.watch import FeedWatch
from monitor.sources.reader import SourceHealth
from monitor.times import DAY, HOUR, MINUTE, SECOND
from tests.support.feed_facts import LABELS, PREDICTIONS, facts, task, timeline
from tests.support.traffic import MONDAY


def labels_stopped(now, at, **given):
    return facts(now, clock=at, newest={PREDICTIONS: now, LABELS: at}, **given)


@pytest.mark.parametrize(
    ("settings", "limit"),
    [
        ({"settle_after": "1m"}, HOUR),
        ({"settle_after": "30h"}, 30 * HOUR),
        ({"settle_after": "30d"}, 3 * DAY),
        ({"stale_after": "10s"}, 10 * SECOND),
    ],
)
def test_a_task_that_never_gets_an_event_goes_stale_counting_from_first_start(settings, limit):
    def status(now, saved):
        watch = FeedWatch(task(**settings), saved)
        nothing = facts(now, clock=None, newest={PREDICTIONS: None, LABELS: None})
        return watch.check(nothing).status, watch.save()

    _, saved = status(MONDAY, None)
    assert status(MONDAY + limit - 1, saved)[0] is None
    assert status(MONDAY + limit, saved)[0] == "stale"


def test_the_alert_names_the_slowest_label_source():
    watch = FeedWatch(task(), None)
    for now in (MONDAY, MONDAY + 2 * DAY):
        slow = SourceKey("fraud", "labels", "chargebacks")
        newest = {PREDICTIONS: now, LABELS: now, slow: MONDAY}
        verdict = watch.check(facts(now, clock=MONDAY, newest=newest))
    [finding] = verdict.findings
    assert finding.rule == "CalibrationFeedStale"
    assert finding.description.startswith(
        "No new label has come from `chargebacks` for 2d (`stale_after` is 24h); "
        "the newest is dated 2026-01-05T00:00:00Z."
    )


def test_still_predictions_and_a_lagging_reader_are_told_apart():
    def description(**given):
        watch = FeedWatch(task(), None)
        watch.check(facts(MONDAY))
        return watch.check(facts(MONDAY + DAY, **given)).findings[0].description

    newest = {PREDICTIONS: MONDAY, LABELS: MONDAY + DAY}
    assert description(newest=newest).startswith("No new prediction has come from `scores`")
    lagging = description(clock=MONDAY, sources=[SourceHealth(PREDICTIONS, lag=9)])
    assert "`scores` could not be read to its end" in lagging


def stale_days(arrivals, until, settings=None, outage=()):
    watch, stale = FeedWatch(task(**settings or {}), None), []
    for day in range(until):
        newest = MONDAY + max(at for at in arrivals if at <= day) * DAY
        known = labels_stopped(MONDAY + day * DAY, newest, paused="full" if day in outage else None)
        stale += [day] * (watch.check(known).status == "stale")
    return stale


def test_a_silence_seen_twice_is_learnt_unless_stale_after_is_set():
    assert stale_days([0, 4, 8, 12], 20) == [1, 2, 3, 5, 6, 7, 18, 19]
    assert 9 in stale_days([0, 4, 8, 12], 20, {"stale_after": "1d"})


def test_a_silence_that_ends_with_an_outage_teaches_nothing_but_one_that_outlasts_it_does():
    assert 9 in stale_days([0, 4, 8, 12], 20, outage=[1, 2, 3])
    assert 9 not in stale_days([0, 4, 8, 12], 20, outage=[2])


def test_silences_are_also_learnt_from_loaded_history():
    weekly = timeline(MONDAY - np.array([14, 7, 0]) * DAY, labels=1_000)
    watch = FeedWatch(task(), None)
    statuses = [
        watch.check(labels_stopped(MONDAY + day * DAY, MONDAY, timeline=weekly)).status
        for day in (0, 10, 11)
    ]
    assert statuses == [None, None, "stale"]


def down(now, fault="unreachable", since=MONDAY):
    health = SourceHealth(LABELS, fault=fault, fault_since=since, detail="no broker answers")
    return labels_stopped(now, MONDAY, sources=[health])


def test_kafka_gets_five_minutes_and_a_missing_topic_none():
    watch = FeedWatch(task(), None)
    assert watch.check(down(MONDAY + 299 * SECOND)).status is None
    assert watch.check(down(MONDAY + 300 * SECOND)).status == "stale"
    [finding] = watch.check(down(MONDAY + 3 * DAY)).findings
    assert finding.rule == "CalibrationSourceDown"
    assert "`outcomes` has not answered for 3d: no broker answers." in finding.description
    assert FeedWatch(task(), None).check(down(MONDAY, "missing")).status == "stale"


def test_a_restart_does_not_resolve_an_outage_but_an_answer_does():
    before = FeedWatch(task(), None)
    before.check(down(MONDAY + HOUR))
    watch, now = FeedWatch(task(), before.save()), MONDAY + 2 * HOUR
    not_yet_asked = labels_stopped(now, MONDAY, sources=[SourceHealth(LABELS)])
    assert watch.check(not_yet_asked).status == "stale"
    assert watch.check(down(now + MINUTE, since=now)).status == "stale"
    answered = labels_stopped(now + 2 * MINUTE, MONDAY, sources=[SourceHealth(LABELS, lag=0)])
    assert watch.check(answered).status is None
