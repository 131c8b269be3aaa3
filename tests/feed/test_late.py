import pytest

from monitor.feed.watch import FeedWatch
from monitor.times import DAY, HOUR
from tests.support.feed_facts import delays, facts, task
from tests.support.traffic import MONDAY


def check(watch, negatives, positives):
    """Each class is (late, all)."""
    waits = ([36 * HOUR] * late + [HOUR] * (count - late) for late, count in (negatives, positives))
    return watch.check(facts(MONDAY, delays=delays(*waits), horizon=2 * DAY))


@pytest.mark.parametrize(
    ("negatives", "positives", "status"),
    [
        # e = 1,250 × 0.02 = 25, so the limit is 25 + 3 × 5.
        ((0, 9_000), (40, 1_250), None),
        ((0, 9_000), (41, 1_250), "labels_late"),
        ((41, 1_250), (0, 9_000), "labels_late"),
        ((0, 0), (41, 1_250), "labels_late"),
        ((0, 9_000), (4, 4), None),
        ((0, 9_000), (5, 5), "labels_late"),
        ((2_700, 9_000), (300, 1_000), None),
        ((0, 0), (0, 0), None),
    ],
)
def test_the_guard_withholds_when_one_class_is_significantly_later(negatives, positives, status):
    assert check(FeedWatch(task(), None), negatives, positives).status == status


def test_it_releases_only_at_the_allowance_even_across_restarts():
    saved, statuses = None, []
    for late in (41, 26, 25, 40):
        watch = FeedWatch(task(), saved)
        statuses.append(check(watch, (0, 9_000), (late, 1_250)).status)
        saved = watch.save()
    assert statuses == ["labels_late", "labels_late", None, None]


def test_under_negative_a_late_zero_neither_withholds_nor_excuses():
    config = task(missing_label="negative")
    assert check(FeedWatch(config, None), (900, 1_000), (0, 100)).status is None
    verdict = check(FeedWatch(config, None), (300, 1_000), (30, 100))
    assert (verdict.status, verdict.late_share) == ("labels_late", (0, 0.3))


def test_the_alert_gives_the_shares_and_a_setting_that_would_do():
    [finding] = check(FeedWatch(task(), None), (10, 1_000), (30, 100)).findings
    assert finding.rule == "CalibrationLabelsLate"
    assert finding.description.startswith(
        "30% of positive labels (30 of 100) from `outcomes` came after `settle_after` (1d), "
        "against 1% of negative ones"
    )
    assert "raise `settle_after` to 36h" in finding.description
