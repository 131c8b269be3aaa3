"""A small, seeded run of benchmarks/acceptance."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.acceptance import scenarios
from benchmarks.acceptance.__main__ import upper_bound
from benchmarks.acceptance.scenarios import BALANCED, CONFIDENT, FAULTS, late, within_tolerance
from benchmarks.acceptance.streams import Traffic
from benchmarks.acceptance.trials import DEFAULT, PLAIN_Z, delays, recovery, watch
from monitor.stats.statistics import Statistics


@pytest.mark.parametrize("scenario", scenarios.HOURLY, ids=lambda scenario: scenario.stream.name)
def test_the_default_rules_are_quiet_when_sound_and_quick_when_not(scenario):
    stream = scenario.stream
    assert watch(stream, 20, 1, [1]).pages == 0
    for fault, target in scenario.targets.items():
        assert within_tolerance(delays(stream, FAULTS[fault], 60, [2], [])[DEFAULT], target, stream)


def test_plain_z_is_blind_to_a_shift_that_the_default_rules_find_at_once():
    rival = [{"name": PLAIN_Z, "when": {"abs_z": {"above": 5}}}]
    found = delays(BALANCED, FAULTS["x + 0.3"], 10, [3], rival)
    assert found[DEFAULT] <= 3
    assert found[PLAIN_Z] == np.inf


def test_alerts_clear_after_a_fix():
    assert 8 <= recovery(BALANCED, FAULTS["x + 0.3"], 20, [4]) <= 20


def test_late_positives_page_a_confident_model_only_without_the_allowance():
    busy = replace(CONFIDENT, rows_per_hour=10_000)
    assert watch(late(busy, 0.01, 0), 20, 1, [5]).months_paged >= 3
    assert watch(late(busy, 0.01, 0.005), 20, 1, [5]).pages == 0


@pytest.mark.parametrize(("cluster_rows", "variance"), [(0, 1), (10, 10)])
def test_the_simulation_has_the_volume_and_noise_that_it_claims(cluster_rows, variance):
    traffic = Traffic(replace(BALANCED, cluster_rows=cluster_rows), 400, {3}, [6])
    for _ in range(5):
        traffic.advance()
    statistics = Statistics(traffic.sums(3))
    assert statistics["samples"].mean() == pytest.approx(3000, rel=0.01)
    assert np.mean(statistics["spiegelhalter_z"] ** 2) == pytest.approx(variance, rel=0.2)
    assert statistics.clusters.error.effect.mean() == pytest.approx(variance, rel=0.1)


def test_no_pages_give_the_rule_of_three():
    assert upper_bound(0, 3000) == pytest.approx(0.1, rel=0.01)
