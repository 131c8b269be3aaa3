import re
from pathlib import Path

import pytest

from monitor.config.alerts import FEED_ALERTS, HIGHEST_DRIFT_SCORE
from monitor.errors import InputError
from monitor.feed.verdict import FEED_RULES
from monitor.stats.drift import CAP
from monitor.times import MINUTE
from tests.support.evidence import task_with

DEFAULTS = [
    "CalibrationZ",
    "CalibrationReliability",
    "CalibrationDrift",
    "CalibrationCertainMisses",
]


def rules(settings=""):
    return {rule.name: rule for rule in task_with(settings).rules}


def levels(rule):
    return {name: when.model_dump(exclude_none=True) for name, when in rule.when.items()}


@pytest.mark.parametrize(
    ("windows", "judged"),
    [("[1d, 7d, 30d]", ("1d", "7d")), ("[7d, 1h]", ("1h", "7d")), ("[90d, 30d]", ("30d",))],
)
def test_default_rules_run_on_windows_of_a_week_or_less_or_else_the_shortest(windows, judged):
    found = rules(f"windows: {windows}")
    assert list(found) == DEFAULTS
    assert found["CalibrationZ"].window == found["CalibrationReliability"].window == judged


def test_a_list_replaces_the_defaults():
    found = rules("""
        alerts:
          - name: CalibrationZHigh
            window: 7d
            when: {abs_z: {above: 3, clear: 2}}
            min_samples: 100
            for: 5m
            severity: warning
          - name: CalibrationDrift
    """)
    assert list(found) == ["CalibrationZHigh", "CalibrationDrift"]
    own = found["CalibrationZHigh"]
    assert (own.window, own.for_) == (("7d",), 5 * MINUTE)
    assert levels(own) == {"abs_z": {"above": 3, "clear": 2}}
    assert found["CalibrationDrift"] == rules()["CalibrationDrift"]
    assert rules("alerts: []") == {}


def test_rules_by_name_amend_the_defaults():
    found = rules("""
        alerts:
          CalibrationReliability: {when: {reliability_gap: {above: 0.25}}}
          CalibrationDrift: {enabled: false}
          PoorRanking: {window: 24h, when: {roc_auc: {below: 0.7}}}
    """)
    assert list(found) == [*DEFAULTS[:2], DEFAULTS[3], "PoorRanking"]
    assert found["CalibrationZ"] == rules()["CalibrationZ"]
    assert found["PoorRanking"].window == ("1d",)
    assert levels(found["CalibrationReliability"]) == {
        "reliability_gap": {"above": 0.25, "clear": 0.10},
        "reliability_p_value": {"below": 1e-7, "clear": 1e-3},
    }


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("{guarded_z: {clear: 1}}", {"guarded_z": {"above": 5, "clear": 1}}),
        ("{guarded_z: {above: 2}}", {"guarded_z": {"above": 2}}),
        ("{abs_z: {above: 4}}", {"abs_z": {"above": 4}}),
    ],
)
def test_amending_a_condition(when, expected):
    found = rules(f"alerts: {{CalibrationZ: {{when: {when}}}}}")
    assert levels(found["CalibrationZ"]) == expected


@pytest.mark.parametrize(
    ("alerts", "message"),
    [
        ("3", "expected rules by name"),
        ("[{when: {abs_z: {above: 3}}}]", "each rule in a list needs a `name`"),
        ("[{name: CalibrationZ}, {name: CalibrationZ}]", "both called CalibrationZ"),
        ("{CalibrationDrif: {enabled: false}}", "unless it is one of CalibrationZ"),
        ("{A: {name: B, when: {abs_z: {above: 3}}}}", "its key is its name"),
        ("{A: {when: {absz: {above: 3}}}}", "A.when.absz: unknown statistic; did you mean `abs_z`"),
        ("{A: {when: {abs_z: {abov: 3}}}}", "did you mean `above`"),
        ("{A: {when: {abs_z: {clear: 3}}}}", "`abs_z` needs `above` or `below`"),
        ("{A: {when: {slope: {above: 1.2, below: 0.8}}}}", "write two rules"),
        ("{A: {when: {abs_z: {above: 3, clear: 4}}}}", "`clear` must be at most `above`"),
        ("{A: {when: {slope: {below: 0.8, clear: 0.7}}}}", "`clear` must be at least `below`"),
        ("{A: {when: {abs_z: {above: .nan}}}}", "number"),
        (
            "{CalibrationZ: {when: {guarded_z: {clear: 6}}}}",
            "CalibrationZ: `clear` must be at most",
        ),
        ("{CalibrationZ: {window: 2d}}", "no window '2d'. Use one of 1d, 7d, 30d or all"),
        ("{CalibrationZ: {for: 5}}", "expected a duration with a unit"),
        ('{CalibrationZ: {severity: ""}}', "expected one line"),
        ("{CalibrationDrift: {when: {drift_score: {above: 30}}}}", "never goes above 24"),
        ("{CalibrationFeedStale: {enabled: false}}", "is a feed alert"),
        ("{A: {window: all, when: {provisional_predictions: {below: 9}}}}", "no window `all`"),
    ],
)
def test_a_faulty_rule_is_explained_at_its_line(alerts, message):
    with pytest.raises(InputError, match=r"^config.yaml:6: tasks.fraud.alerts") as caught:
        task_with(f"alerts: {alerts}")
    assert message in str(caught.value)


def test_what_config_may_not_import_it_states_correctly():
    assert set(FEED_ALERTS) == set(FEED_RULES)
    assert HIGHEST_DRIFT_SCORE == CAP


def test_the_recipes_in_the_manual_load():
    manual = (Path(__file__).parents[2] / "docs" / "alerts.md").read_text(encoding="utf-8")
    amended, replaced = map(rules, re.findall(r"```yaml\n(alerts:.*?)```", manual, re.DOTALL))
    assert levels(amended["CalibrationZ"]) == {"guarded_z": {"above": 6, "clear": 3}}
    assert list(replaced) == ["CalibrationZHigh", "CalibrationDrift"]
