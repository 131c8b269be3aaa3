from dataclasses import replace

import numpy as np
import pytest

from monitor.feed.watch import FeedWatch
from monitor.times import DAY, HOUR, SECOND
from tests.support.feed_facts import delays, facts, facts_over_time, task, timeline, verdicts
from tests.support.rhythms import RHYTHMS
from tests.support.traffic import (
    MONDAY,
    day_of,
    every,
    traffic,
)


def history(days=32, per_hour=40, **options):
    return traffic(1, days, per_hour, **options)


def gaps(verdict, settle_days=1):
    return [(day_of(gap.start) + settle_days, day_of(gap.end)) for gap in verdict.exclusions]


def near(*stretches, within=0.1):
    return [pytest.approx(stretch, abs=within) for stretch in stretches]


def missing_days(found):
    return [day for day, verdict in found if verdict.status == "labels_missing"]


def at_once(feed, config=None, **options):
    return verdicts(feed, config or task(), every=feed.days, **options)[-1][1]


@pytest.mark.parametrize("rhythm", RHYTHMS)
def test_a_rhythm_is_no_gap_and_raises_nothing_once_seen_twice(rhythm):
    make, settle = RHYTHMS[rhythm]
    found = verdicts(make(history), task(settle_after=f"{settle}d"), every=0.5)
    assert found[-1][1].exclusions == []
    assert [day for day in missing_days(found) if day > 15] == []


@pytest.mark.parametrize("share", [1.0, 0.8])
@pytest.mark.parametrize("rhythm", RHYTHMS)
def test_three_lost_days_are_found_in_any_rhythm_and_alike_live_or_loaded_at_once(rhythm, share):
    make, settle = RHYTHMS[rhythm]
    feed, config = make(history).losing(21.05, 24.05, share), task(settle_after=f"{settle}d")
    found = verdicts(feed, config, every=0.5)
    [(start, end)] = gaps(found[-1][1], settle)
    lost = make(history).labels.times[make(history).labels.between(21.05, 24.05)]
    assert 18 < start <= np.quantile(lost, 0.02)
    # Among irregular batches, a last thin one looks like the return to normal.
    assert np.quantile(lost, 0.98 if share == 1 else 0.85) <= end < 24.8
    assert any(21 < day < 25.1 for day in missing_days(found))
    assert found[-1][1].status is None
    assert at_once(feed, config).exclusions == found[-1][1].exclusions


def test_the_alert_names_the_source_the_stretch_and_the_rate():
    verdict = at_once(replace(history(per_hour=400).losing(10, 99, 0.8), days=12))
    [finding] = verdict.findings
    assert finding.rule == "CalibrationLabelsMissing"
    assert "From 2026-01-14T23:00:00Z to 2026-01-17T00:00:00Z" in finding.description
    assert "from `outcomes` at 20% of their usual rate" in finding.description


def test_losing_under_half_is_no_gap():
    assert at_once(history().losing(10, 13, 0.4)).exclusions == []


def test_late_arrivals_close_a_gap():
    whole = history(days=16)
    lost = whole.labels[whole.labels.between(10, 13)]
    feed = whole.losing(10, 13)
    feed = replace(feed, labels=feed.labels + replace(lost, arrivals=np.full(len(lost), 13.6)))
    found = dict(verdicts(feed, task()))
    assert found[13.5].status == "labels_missing"
    assert gaps(found[13.5]) == near((10, 13))
    assert (found[13.75].status, found[13.75].exclusions) == (None, [])


def test_a_level_that_lasts_seven_days_becomes_the_usual_one_against_which_gaps_are_found():
    found = verdicts(history(per_hour=100).losing(12, 99, 0.7).losing(23, 24), task())
    assert gaps(found[-1][1]) == near((12, 19), (23, 24))
    assert [day for day in missing_days(found) if day < 23] == list(np.arange(12.25, 19.1, 0.25))


@pytest.mark.parametrize("start", [0, 12])
def test_labels_that_never_join_do_not_become_the_usual_level(start):
    found = verdicts(history(days=75, per_hour=10).renaming(start, 70), task(), every=1)
    assert set(range(start + 2, 71)) <= set(missing_days(found))
    assert gaps(found[-1][1]) == near((start, 70), within=0.25)
    assert found[-1][1].status is None


@pytest.mark.parametrize("second", [(15, 18), (17, 20)])
def test_one_loss_neither_hides_nor_excuses_the_next(second):
    verdict = at_once(history().losing(10, 13).losing(*second))
    assert gaps(verdict) == near((10, 13), second)


def test_the_end_of_a_surge_of_positives_is_no_gap():
    feed = history(per_hour=200, fault=(15, 19, 4.0)).positives_only()
    assert missing_days(verdicts(feed, task(missing_label="negative"))) == []


def test_a_monthly_batch_is_no_gap_but_a_lost_one_is():
    feed, config = history(days=125, per_hour=5).released(every(30)), task(settle_after="32d")
    assert not any(verdict.exclusions for _, verdict in verdicts(feed, config, every=5))
    assert gaps(at_once(feed.losing(85, 95), config), 32) == near((60, 120), within=0.3)


def test_a_batch_that_stops_loading_sets_no_new_level_for_a_day():
    feed = history(days=61).released(every(30), stamped=False).losing(30.1, 99, 0.75)
    found = dict(verdicts(feed, task(stale_after="45d")))
    assert found[61].status == "labels_missing"
    assert gaps(found[61]) == near((30.1, 60.1))


def test_a_fixed_delay_inside_a_wide_bucket_is_no_gap():
    feed = history(days=70, delays=lambda _, y: np.full(len(y), 30.0))
    assert at_once(feed, task(settle_after="31d")).exclusions == []


def test_a_small_source_has_gaps_of_its_own():
    feed = history(days=14, per_hour=200)
    lost = feed.labels.between(10.5, 13.5) & (feed.labels.values == 1)
    feed = replace(feed, labels=feed.labels[~lost])
    assert at_once(feed).exclusions == []
    verdict = at_once(feed, split_by_class=True)
    assert gaps(verdict) == near((10.5, 13.5))
    assert "`chargebacks`" in verdict.findings[0].description


@pytest.mark.parametrize(("period", "settle_after"), [(1, "2d"), (7, "8d")])
def test_batches_are_no_gap_in_a_source_of_their_own(period, settle_after):
    feed = history().released(every(period))
    found = verdicts(feed, task(settle_after=settle_after), every=0.5, split_by_class=True)
    assert missing_days(found) == []


def test_labels_that_always_arrive_behind_their_own_times_are_learnt():
    found = verdicts(history(days=14, per_hour=200).loading_over(1.2), task(settle_after="3d"))
    assert max(missing_days(found)) < 5


def test_shadow_models_do_not_look_like_a_gap():
    config = task()
    [known] = facts_over_time(history(), config, [32])
    models = np.where(known.timeline.starts < MONDAY + 20 * DAY, 1, 4)
    shadowed = {
        name: getattr(known.timeline, name) * models
        for name in ("predictions", "labelled", "joined")
    }
    known = replace(known, timeline=replace(known.timeline, **shadowed))
    verdict = FeedWatch(config, None).check(known)
    assert (verdict.status, verdict.exclusions) == (None, [])


def test_restarts_change_no_verdict():
    feed = history(days=20).losing(8, 11).renaming(15, 16)
    assert verdicts(feed, task(), every=0.5, restarting=True) == verdicts(feed, task(), every=0.5)


def steady(pane, first, last, lost):
    panes = np.arange(first, last)
    labels = np.where((panes >= lost[0]) & (panes < lost[1]), 0, 50)
    counts = dict.fromkeys(("labels", "matched", "joined", "labelled"), labels)
    return facts(
        MONDAY + last * pane,
        pane=pane,
        horizon=100 * pane,
        timeline=timeline(MONDAY + panes * pane, predictions=50, **counts),
        delays=delays([0] * 100, [0] * 100),
    )


@pytest.mark.parametrize(("pane", "kept"), [(HOUR, 2_000), (SECOND, 30_000)])
def test_a_gap_outlasts_the_panes_that_showed_it(pane, kept):
    watch = FeedWatch(task(settle_after="0s"), None)
    for last in range(kept, 3 * kept, kept // 20):
        verdict = watch.check(steady(pane, last - kept, last, (500, 600)))
        [gap] = verdict.exclusions
        assert (gap.start, gap.end) == (MONDAY + 499 * pane, MONDAY + 601 * pane)


def test_with_short_panes_late_arrivals_still_close_an_old_gap():
    watch = FeedWatch(task(settle_after="0s"), None)
    for last in (50_000, 50_010, 50_020):
        assert len(watch.check(steady(SECOND, 0, last, (9_000, 9_100))).exclusions) == 1
    assert watch.check(steady(SECOND, 0, 50_030, (0, 0))).exclusions == []


def test_deleted_offsets_are_a_gap_that_is_open_until_the_clock_passes_it():
    losses = np.array([[MONDAY, MONDAY + DAY]])
    watch = FeedWatch(task(settle_after="2d"), None)
    during = watch.check(facts(MONDAY + DAY, clock=MONDAY, losses=losses))
    after = watch.check(facts(MONDAY + DAY + HOUR, losses=losses))
    assert (during.status, after.status) == ("labels_missing", None)
    assert [(gap.start, gap.end) for gap in after.exclusions] == [(MONDAY - 2 * DAY, MONDAY + DAY)]


@pytest.mark.parametrize("seed", range(40))
def test_any_timeline_gives_ordered_exclusions_without_a_fault(seed):
    random = np.random.default_rng(seed)
    pane = int(random.choice([SECOND, HOUR, DAY, 30 * DAY]))
    config = task(settle_after=str(random.choice(["0s", "1h", "7d"])))
    watch = FeedWatch(config, None)
    for size in random.integers(0, [3, 10, 300, 300, 300]):
        starts = (MONDAY // pane + np.sort(random.choice(400, size, replace=False))) * pane
        counts = random.integers(0, 100, (3, size)) * (random.random((3, size)) < random.random())
        rows = timeline(
            starts,
            predictions=counts[0] + counts[1],
            labelled=counts[0],
            **dict.fromkeys(("labels", "matched", "joined"), counts[2]),
        )
        clock = MONDAY + int(random.integers(-5, 450)) * pane
        known = facts(
            clock,
            pane=pane,
            timeline=rows,
            settled_until=clock - config.settle_after,
            delays=delays(random.exponential(pane, 200)),
            labels_by_source={"outcomes": counts[2], "chargebacks": counts[1]},
        )
        exclusions = watch.check(known).exclusions
        assert all(gap.start < gap.end for gap in exclusions)
        assert exclusions == sorted(exclusions, key=lambda gap: gap.start)
        watch = FeedWatch(config, watch.save())
