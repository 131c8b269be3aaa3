from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest

from monitor.alerts.diagnosis import diagnose
from monitor.stats.drift import by_range
from monitor.times import HOUR
from tests.support.evidence import START, URL, Court, drawn_rows, exact_rows, feed, sums_of

ONLY_Z = "alerts: [{name: CalibrationZ}]"
LOW_END = sums_of(*exact_rows((0.15, 2000, 500), (0.45, 2000, 900), (0.75, 2000, 1500)))


def test_an_alert_says_what_where_when_and_what_next():
    (alert,) = Court(ONLY_Z, [("v1", "country=DE")]).judge(LOW_END).firing
    level = alert.annotations["description"].split("guarded_z is ")[1].split()[0]
    assert 5 < float(level) < 12
    assert alert.annotations == {
        "summary": "A model's errors are not the size that its probabilities imply",
        "description": f'Model "v1" in "country=DE" of task fraud: guarded_z is {level} (fires '
        "above 5) in the 1d window. Predictions from 2025-12-31T01:00:00Z to "
        "2026-01-01T01:00:00Z have 6,000 labelled rows, 2,900 of them positive. For p from 0.1 "
        "to 0.2 it under-predicts: it said 15% on average and 25% were positive (2,000 rows). "
        "Next: look for a recent change to the model, or to the inputs of the rows that score "
        "in this range; roll it back, or recalibrate.",
        "dashboard_url": f"{URL}/model?task=fraud&model=v1&segment=country%3DDE",
        "runbook_url": f"{URL}/runbook#calibrationz",
    }


def test_a_drift_alert_describes_the_rows_since_the_drift_began():
    court = Court("alerts: [{name: CalibrationDrift}]")
    sound, faulty = (sums_of(*exact_rows((0.25, 400, ones))) for ones in (100, 140))
    for pane in (sound, sound, sound, faulty, faulty):
        court.drift.take(pane, pane, np.ones(1), 0, court.now + HOUR)
        verdict = court.judge(sound)
    (alert,) = verdict.changed
    assert alert.evidence == (START + 3 * HOUR, START + 5 * HOUR)
    assert (
        "said 25% on average and 35% were positive (800 rows)" in alert.annotations["description"]
    )


def test_figures_follow_a_lasting_fault_but_not_its_recovery():
    court = Court("alerts: [{name: High, when: {abs_z: {above: 3, clear: 1}}}]")
    first, worse, better = (
        court.judge(sums_of(*exact_rows((0.2, 2500, ones)))).firing[0] for ones in (600, 750, 540)
    )
    assert "24% were positive" in first.annotations["description"]
    assert "30% were positive" in worse.annotations["description"]
    assert "Firing since 2026-01-01T01:00:00Z" in worse.annotations["description"]
    assert better == worse
    assert (worse.id, worse.evidence) == (first.id, first.evidence)
    assert first.annotations["runbook_url"].endswith("#calibrationcustomrule")


def test_a_models_name_stays_text():
    name = 'a"b\n<!channel> {{ .x }} &task=other#é'
    (alert,) = Court(ONLY_Z, [(name, "all")]).judge(LOW_END).firing
    assert alert.model == name
    assert not {"\n", "<"} & set("".join(alert.annotations.values()))
    query = parse_qs(urlsplit(alert.annotations["dashboard_url"]).query)
    assert query == {"task": ["fraud"], "model": [name], "segment": ["all"]}


def test_a_rule_on_an_empty_window_is_still_explained():
    court = Court("alerts: [{name: Thin, min_samples: 0, when: {samples: {below: 10}}}]")
    (alert,) = court.judge(sums_of([], [])).firing
    assert "samples is 0 (fires below 10)" in alert.annotations["description"]


@pytest.mark.parametrize(("missing_label", "blamed"), [("ignore", True), ("negative", False)])
def test_positives_still_to_come_are_not_named_as_the_fault(missing_label, blamed):
    sums = sums_of(*exact_rows((0.15, 2000, 500), (0.9995, 5000, 4950)))
    court = Court(f"missing_label: {missing_label}\n{ONLY_Z}")
    (alert,) = court.judge(sums, feed=feed(late_positives=0.01)).firing
    assert ("said 99.95% on average" in alert.annotations["description"]) == blamed


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("truth", "too_low", "advice"),
    [
        (lambda x: x + 0.3, [True], "base rate"),
        (lambda x: x - 0.3, [False], "base rate"),
        (lambda x: 0.7 * x, [True, False], "too confident"),
        (lambda x: 1.4 * x, [False, True], "too timid"),
        (lambda x: x + 0.8 * ((x > 0) & (x < 0.4)), [True], "this range"),
    ],
)
def test_the_diagnosis_matches_the_fault(seed, truth, too_low, advice):
    ranges = by_range(sums_of(*drawn_rows(seed, 10_000, truth)).bins[0])
    stretches, found = diagnose(ranges, 1, 0)
    assert [stretch.too_low for stretch in sorted(stretches)] == too_low
    assert advice in found


def test_no_range_is_blamed_on_a_sound_model():
    panes = (sums_of(*drawn_rows(seed, 5000)) for seed in range(100))
    assert sum(bool(diagnose(by_range(pane.bins[0]), 1, 0)[0]) for pane in panes) <= 5


def test_rounding_is_named_where_it_is_coarse_enough_to_miscalibrate():
    p, y = drawn_rows(0, 600_000, mean=-6.0, deviation=1.5)
    assert Court().judge(sums_of(p.round(3), y)).status == "ok"
    alerts = Court().judge(sums_of(p.round(2), y)).firing
    assert "CalibrationCertainMisses" not in {alert.rule for alert in alerts}
    assert "send more decimals" in alerts[0].annotations["description"]


def test_a_proven_fault_always_gets_a_direction():
    ranges = by_range(sums_of(*exact_rows((0.2, 2500, 550))).bins[0])
    assert diagnose(ranges, 1, 0) == ([], None)
    assert [stretch.too_low for stretch in diagnose(ranges, 1, 0, proven=True)[0]] == [True]
