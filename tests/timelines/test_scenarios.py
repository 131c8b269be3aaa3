import pytest

from monitor.feed.verdict import FeedVerdict
from monitor.feed.watch import FeedWatch
from tests.support.timelines import LATE, SCENARIOS, play

each_setting = pytest.mark.parametrize("missing_label", ["ignore", "negative"])


@each_setting
@pytest.mark.parametrize("name", SCENARIOS)
def test_the_feed_is_named_and_no_model_is_wrongly_blamed_or_cleared(name, missing_label, tmp_path):
    scenario = SCENARIOS[name]
    outcome = play(scenario, tmp_path, missing_label)

    assert outcome.started("sound") == []
    assert outcome.ended("broken") == []
    assert set(outcome.started("")) - scenario.possible == scenario.feed_alerts
    if LATE in outcome.firing(""):
        assert outcome.last == {"sound": "labels_late", "broken": "labels_late"}
    else:
        assert outcome.firing("") == set()
        assert outcome.last == {"sound": "ok", "broken": "firing"}


@each_setting
@pytest.mark.parametrize(
    ("name", "start", "end", "status"),
    [
        ("labels lose three days", 6.25, 8, "stale"),
        ("labels lose three days", 8.25, 8.75, "labels_missing"),
        ("restarts during a label gap", 6.25, 8, "stale"),
        ("labels change their id format", 5.25, 8, "labels_missing"),
        ("a broker outage", 5.25, 7.75, "stale"),
    ],
)
def test_a_real_alert_keeps_firing_under_the_feed_status(
    name, start, end, status, missing_label, tmp_path
):
    outcome = play(SCENARIOS[name], tmp_path, missing_label)
    assert outcome.statuses[5] == {"sound": "ok", "broken": "firing"}
    during = [statuses for day, statuses in outcome.statuses.items() if start <= day <= end]
    assert {one for statuses in during for one in statuses.values()} == {status}


@each_setting
@pytest.mark.parametrize(
    "name",
    [
        "positives slower than settle_after",
        "labels lose three days",
        "labels change their id format",
    ],
)
def test_without_the_feed_checks_the_sound_model_is_blamed(
    name, missing_label, tmp_path, monkeypatch
):
    nothing = FeedVerdict(None, [], [], None, None, (None, None))
    monkeypatch.setattr(FeedWatch, "check", lambda *_: nothing)
    assert play(SCENARIOS[name], tmp_path, missing_label, per_hour=400).started("sound")
