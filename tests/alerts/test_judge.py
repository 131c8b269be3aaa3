"""Every evaluation here is also made by a judge restarted from saved state: see `Court`."""

import numpy as np
import pytest

from monitor.alerts.evidence import unseen_share
from monitor.events import Series
from monitor.feed.verdict import Finding
from monitor.stats.sums import Sums
from monitor.times import DAY, HOUR, MINUTE
from tests.support.evidence import Court, exact_rows, feed, sums_of, task_with


def with_z(z):
    """2,500 rows at 0.2 expect 500 positives, give or take 20."""
    return sums_of(*exact_rows((0.2, 2500, round(500 + 20 * z))))


SOUND, BROKEN, EMPTY = with_z(0), with_z(10), Sums.empty(1)
FEW = sums_of(*exact_rows((0.2, 99, 90)))
TWO = [("v1", "all"), ("v2", "all")]
HOLDS = ["stale", "labels_missing", "labels_late"]


def own_rule(more=""):
    return f"alerts: [{{name: High, when: {{abs_z: {{above: 3, clear: 2}}}}, {more}}}]"


def changes(verdict):
    return [(alert.rule, alert.annotations.get("resolution")) for alert in verdict.changed]


def test_an_alert_fires_above_its_threshold_and_clears_at_its_clear_level():
    court = Court(own_rule())
    verdicts = [court.judge(with_z(z)) for z in (2.9, 3.1, 2.1, -4, 1.9, 2.9)]
    assert [v.status for v in verdicts] == ["ok", "firing", "firing", "firing", "ok", "ok"]
    assert [len(v.changed) for v in verdicts] == [0, 1, 0, 0, 1, 0]
    (started,), (ended,) = verdicts[1].changed, verdicts[4].changed
    assert (ended.id, ended.ended - ended.started) == (started.id, 3 * HOUR)
    assert verdicts[0].rules == {"High": "warning"}


def test_all_conditions_fire_and_any_clears():
    when = "{positives: {above: 560, clear: 520}, samples: {below: 3000, clear: 4000}}"
    court = Court(f"alerts: [{{name: Both, when: {when}}}]")
    cells = [(2500, 560), (3000, 600), (2500, 561), (3999, 521), (4000, 600), (2500, 561)]
    statuses = [court.judge(sums_of(*exact_rows((0.2, *cell)))).status for cell in cells]
    assert statuses == ["ok", "ok", "firing", "firing", "ok", "firing"]
    assert court.judge(with_z(1)).status == "ok"


def test_for_needs_an_unbroken_stretch_of_wall_time():
    court = Court(own_rule("for: 5m"))
    statuses = [court.judge(with_z(z), after=3 * MINUTE).status for z in (4, 4, 2.5, 4, 4, 4)]
    assert statuses == ["ok"] * 5 + ["firing"]


def test_a_clock_stepping_back_neither_delays_an_alert_nor_ends_it_before_its_start():
    court = Court(own_rule("for: 5m"))
    steps = (0, 3 * MINUTE, -DAY, 2 * MINUTE)
    assert [court.judge(BROKEN, after=step).status for step in steps] == ["ok"] * 3 + ["firing"]
    (ended,) = court.judge(SOUND, after=-DAY).changed
    assert ended.ended == ended.started


def test_a_clock_stepping_forward_does_not_fire_on_a_single_look():
    court = Court(own_rule("for: 5m"))
    court.judge(SOUND)
    assert court.judge(BROKEN, after=400 * DAY).status == "ok"


def test_nothing_is_green_without_evidence():
    assert Court(series=[]).judge().status == "waiting"
    assert Court("alerts: []").judge(SOUND).statuses == ["waiting"]
    court = Court()
    assert court.judge(SOUND, windows={}).statuses == ["waiting"]
    assert court.judge(EMPTY).statuses == ["waiting"]
    assert court.judge(FEW).statuses == ["waiting"]
    assert court.judge(BROKEN, unsteady=True).statuses == ["waiting"]
    assert court.judge(BROKEN, young=True).statuses == ["waiting"]
    assert court.judge(SOUND).statuses == ["ok"]


def test_a_task_is_ok_when_its_whole_models_are():
    court = Court(series=[*TWO, ("v1", "country=LI")])
    assert court.judge(SOUND, FEW, SOUND).status == "waiting"
    assert court.judge(SOUND, SOUND, FEW).status == "ok"
    assert court.judge(SOUND, FEW, BROKEN).status == "firing"


@pytest.mark.parametrize(
    ("missing_label", "measured", "unseen"),
    [("ignore", 0.02, 0), ("negative", None, 0.005), ("negative", 0.0123, 0.013)],
)
def test_the_share_of_positives_allowed_for(missing_label, measured, unseen):
    task = task_with(f"missing_label: {missing_label}")
    assert unseen_share(task, feed(late_positives=measured)) == unseen


def test_only_the_default_rules_wait_for_a_young_task():
    court = Court("alerts: {High: {when: {abs_z: {above: 3}}}}")
    assert changes(court.judge(BROKEN, young=True)) == [("High", None)]


@pytest.mark.parametrize("status", HOLDS)
def test_under_a_feed_fault_alerts_neither_start_nor_clear(status):
    court = Court(own_rule(), TWO)
    court.judge(BROKEN, SOUND)
    held = court.judge(SOUND, BROKEN, feed=feed(status))
    assert (held.status, held.statuses, held.changed) == (status, [status] * 2, [])
    assert [alert.model for alert in held.firing] == ["v1"]
    assert court.judge(SOUND, BROKEN).statuses == ["ok", "firing"]


def test_a_lack_of_evidence_resolves_nothing():
    court = Court(own_rule())
    court.judge(BROKEN)
    undefined_z = sums_of(*exact_rows((0.5, 200, 100)))
    assert court.judge(sums_of(*exact_rows((0.2, 95, 19)))).status == "firing"
    assert court.judge(undefined_z).status == "firing"
    assert court.judge(EMPTY, after=40 * DAY).status == "firing"
    assert court.judge(SOUND, unsteady=True).status == "firing"
    assert court.judge(SOUND, windows={}).status == "firing"


def test_too_few_rows_freeze_only_that_rule():
    court = Court("alerts: {CalibrationZ: {min_samples: 5000}}")
    assert changes(court.judge(BROKEN)) == [("CalibrationReliability", None)]


@pytest.mark.parametrize(("clusters", "status"), [(4, "waiting"), (50, "firing")])
def test_too_few_clusters_withhold_alerts(clusters, status):
    p, y = exact_rows((0.2, 2500, 1000))
    assert Court().judge(sums_of(p, y, np.arange(2500) % clusters)).status == status


def test_a_rule_is_one_alert_however_many_windows_fire():
    court = Court(own_rule())
    assert len(court.judge(SOUND, by_window={"1d": [BROKEN]}).changed) == 1
    assert court.judge(BROKEN).changed == []
    assert court.judge(SOUND, by_window={"7d": [BROKEN]}).changed == []
    assert changes(court.judge(SOUND, by_window={"30d": [BROKEN]})) == [("High", "recovered")]


def test_a_longer_window_clears_a_short_one_that_traffic_no_longer_fills():
    court = Court(own_rule())
    court.judge(SOUND, by_window={"1d": [BROKEN]})
    thin = {"1d": [FEW]}
    assert court.judge(SOUND, by_window=thin, after=7 * DAY - HOUR).status == "firing"
    assert court.judge(SOUND, by_window=thin).status == "ok"


def test_a_model_that_says_only_0_or_1_fires():
    verdict = Court().judge(sums_of(*exact_rows((0, 500, 50), (1, 500, 450))))
    assert changes(verdict) == [("CalibrationCertainMisses", None)]


def test_a_rule_can_read_provisional_statistics():
    name = "early_observed_expected_ratio"
    court = Court(f"alerts: {{Early: {{when: {{{name}: {{above: 1.3}}}}}}}}")
    assert changes(court.judge(SOUND, provisional={name: np.array([1.4])})) == [("Early", None)]


def test_a_rule_can_be_limited_to_models_and_to_whole_ones():
    court = Court(own_rule("models: v1, segments: false"), TWO)
    assert court.judge(BROKEN, BROKEN).statuses == ["firing", "waiting"]
    court.series.append(Series("v1", "country=DE"))
    assert court.judge(BROKEN, BROKEN, BROKEN).statuses == ["firing", "waiting", "waiting"]


class TestRollback:
    def silent_for(self, court, silence, after=HOUR, **changes):
        now = court.now + after
        newest = np.array([now - silence, now])
        return court.judge(BROKEN, SOUND, after=after, newest_prediction=newest, **changes)

    @pytest.fixture
    def court(self):
        court = Court(own_rule(), TWO)
        court.judge(BROKEN, SOUND)
        return court

    def test_an_alert_resolves_after_a_silent_day_and_returns_with_the_model(self, court):
        assert self.silent_for(court, DAY - HOUR).status == "firing"
        verdict = self.silent_for(court, DAY + HOUR)
        assert changes(verdict) == [("High", "no longer scoring")]
        assert "no longer scoring" in verdict.changed[0].annotations["description"]
        assert self.silent_for(court, DAY + 2 * HOUR).statuses == ["waiting", "ok"]
        assert self.silent_for(court, 0).statuses == ["firing", "ok"]

    def test_a_weekly_model_keeps_its_alert_between_runs(self, court):
        weekly = np.array([7 * DAY, 0])
        assert self.silent_for(court, 7 * DAY + HOUR, usual_silence=weekly).status == "firing"
        assert self.silent_for(court, 9 * DAY, usual_silence=weekly).status == "ok"

    @pytest.mark.parametrize("doubt", [{"feed": feed("stale")}, {"unsteady": True}])
    def test_silence_during_a_feed_fault_resolves_nothing(self, court, doubt):
        assert self.silent_for(court, 3 * DAY, after=3 * DAY, **doubt).changed == []

    @pytest.mark.parametrize(("returns", "status"), [(True, "firing"), (False, "ok")])
    def test_after_an_outage_another_model_may_be_back_first(self, court, returns, status):
        before = np.array([court.now] * 2)
        assert court.judge(BROKEN, SOUND, after=2 * DAY, newest_prediction=before).changed == []
        assert self.silent_for(court, 2 * DAY + MINUTE, after=MINUTE).changed == []
        assert self.silent_for(court, 0 if returns else 2 * DAY + 61 * MINUTE).status == status

    def test_a_retired_series_loses_its_alerts(self, court):
        verdict = court.judge(BROKEN, SOUND, retired=np.array([True, False]))
        assert (changes(verdict), verdict.status) == ([("High", "no longer scoring")], "ok")


class TestReload:
    @pytest.fixture
    def court(self):
        court = Court(own_rule("window: 7d"))
        court.judge(BROKEN)
        return court

    @pytest.mark.parametrize("settings", ["", own_rule("enabled: false"), own_rule("models: v2")])
    def test_a_removed_rule_resolves_even_during_an_outage(self, court, settings):
        court.reload(settings)
        verdict = court.judge(BROKEN, feed=feed("stale"))
        assert (changes(verdict), verdict.firing) == ([("High", "rule removed")], [])

    def test_a_change_of_window_keeps_the_alert_until_it_is_judged(self, court):
        court.reload(own_rule("window: 1d"))
        assert court.judge(SOUND, unsteady=True).changed == []
        assert court.judge(BROKEN).changed == []
        assert changes(court.judge(SOUND)) == [("High", "recovered")]

    def test_a_change_of_severity_replaces_the_alert(self, court):
        court.reload(own_rule("window: 7d, severity: critical"))
        old, new = court.judge(BROKEN, after=0).changed
        assert (old.severity, new.severity, new.ended) == ("warning", "critical", None)
        assert old.ended is not None
        assert old.id != new.id


def test_a_finding_is_an_alert_for_as_long_as_it_is_found():
    def stale(text):
        return feed("stale", [Finding.of("CalibrationFeedStale", "A feed stands still", text)])

    court = Court(series=[])
    (alert,) = court.judge(feed=stale("For 2h.")).changed
    assert (alert.task, alert.model, alert.segment) == ("fraud", "", "all")
    assert alert.annotations["runbook_url"].endswith("/runbook#calibrationfeedstale")
    later = court.judge(feed=stale("For 3h."))
    assert (later.changed, later.status, later.firing[0].id) == ([], "stale", alert.id)
    assert later.firing[0].annotations["description"] == "For 3h."
    assert changes(court.judge()) == [("CalibrationFeedStale", "recovered")]


@pytest.mark.parametrize("seed", range(3))
def test_the_changes_always_add_up_to_what_is_firing(seed):
    random = np.random.default_rng(seed)
    court, open_ids = Court("", TWO), set()
    configs = ["", own_rule(), own_rule("severity: info, window: all"), own_rule("for: 2h")]
    kinds = [SOUND, BROKEN, with_z(2.5), FEW, EMPTY]
    for _ in range(100):
        if random.random() < 0.15:
            court.reload(configs[random.integers(4)])
        status = HOLDS[random.integers(3)] if random.random() < 0.2 else None
        verdict = court.judge(
            *(kinds[k] for k in random.integers(5, size=2)),
            after=int(random.integers(-HOUR, 3 * HOUR)),
            feed=feed(status),
            unsteady=random.random() < 0.2,
        )
        for alert in verdict.changed:
            assert (alert.id in open_ids) == (alert.ended is not None)
            assert not (status and alert.annotations.get("resolution") == "recovered")
            open_ids ^= {alert.id}
        assert open_ids == {alert.id for alert in verdict.firing}
