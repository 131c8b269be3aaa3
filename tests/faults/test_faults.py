"""The short run of the fault harness. Every scenario ends in `Rig.check`; `make soak` is longer."""

import pytest

from tests.support.faults import crashes

SCENARIOS = {
    "second process": crashes.second_process,
    "kills": lambda rig: crashes.kills(rig, 10),
    "power cuts": lambda rig: crashes.power_cuts(rig, 6),
    "every step": lambda rig: crashes.every_step(rig, ("power cut", "kill", "ENOSPC"), each=False),
    "backup": crashes.backup_and_restore,
    "clock steps": crashes.clock_steps,
    "full disk": crashes.full_disk,
    "read-only disk": crashes.read_only_disk,
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_sums_and_counts_are_exact_after(rig, name):
    SCENARIOS[name](rig)
