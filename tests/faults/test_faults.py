"""The short run of the fault harness. Scenarios end in `Rig.check`; `make soak` is the long run."""

from functools import partial

import pytest

from tests.support.faults import crashes, surroundings
from tests.support.faults.power import Platter

SCENARIOS = {
    "kills": partial(crashes.kills, count=8),
    "every step": partial(crashes.every_step, failures=("power cut", "kill", "ENOSPC"), each=False),
    "a second process": crashes.second_process,
    "a restore": crashes.backup_and_restore,
    "clock steps": crashes.clock_steps,
    "a full disk": crashes.full_disk,
    "a read-only disk": crashes.read_only_disk,
    "lost records": surroundings.lost_records,
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_sums_and_counts_are_exact_after(rig, name):
    SCENARIOS[name](rig)


def test_the_comparison_notices_one_wrong_label(rig):
    rig.send(25)
    label = next(one for one in rig.records if one.event and one.stream == "labels").event
    label["label"] ^= 1
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        rig.check()


def test_a_power_cut_exposes_a_missing_sync(rig):
    with pytest.raises(AssertionError, match=r"the state is damaged: .*\.run is missing"):
        crashes.unsynced_runs(rig)


def test_a_power_cut_keeps_only_synced_names_and_synced_content(tmp_path):
    root = tmp_path / "disk"
    root.mkdir()
    (root / "deleted").write_text("old")
    platter = Platter(root, tmp_path / "platter")
    platter.format()
    for name in ("whole", "only named"):
        (root / name).write_text("new")
    platter.synced(root)
    (root / "only written").write_text("new")
    for name in ("whole", "only written"):
        platter.synced(root / name)
    (root / "whole").write_text("newer")
    (root / "deleted").unlink()
    platter.cut()
    left = {file.name: file.read_text() for file in root.iterdir()}
    assert left == {"deleted": "old", "whole": "new", "only named": ""}
