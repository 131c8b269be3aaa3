"""Every format that was ever released still opens, and its stored events still join."""

import json
import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from monitor.app import upkeep
from monitor.state.database import FORMAT, reading
from monitor.state.entries import Shelf
from tests.state.make_fixture import TASK, deliver
from tests.support.simulation import Simulation

HERE = Path(__file__).parent


def assert_sums(task, expected):
    values = task.windows["all"].values
    assert {" ".join(series) for series in task.series} == set(expected)
    for index, series in enumerate(task.series):
        found = [values[name][index] for name in ("samples", "positives", "brier_score")]
        assert found == pytest.approx(expected[" ".join(series)], rel=1e-9)


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_stored_state_gives_the_batch_sums_and_carries_on(number, tmp_path):
    fixture = HERE / f"format-{number}"
    facts = json.loads((fixture / "expected.json").read_text())
    state = shutil.copytree(fixture / "state", tmp_path / "state")
    assert upkeep.verify(state).tasks == ["fraud"]
    with closing(Simulation(state, facts["now"], **TASK)) as simulation:
        simulation.evaluate()
        task = simulation.task()
        assert_sums(task, facts["sums"])
        assert {(one.rule, one.model) for one in task.alerts} == set(map(tuple, facts["firing"]))
        assert facts["firing"]
        assert not simulation.changes
        assert len(simulation.history.trend("fraud", task.series[0]).ends)

        simulation.now = facts["later_now"]
        deliver(simulation, facts["later_events"])
        simulation.evaluate()
        assert_sums(simulation.task(), facts["later_sums"])


def test_the_manual_describes_every_kind_of_entry(running):
    section = (HERE.parents[1] / "docs" / "state.md").read_text().split("### Entries")[1]
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
    described = set(re.findall("`(.*?)`", first_cells))
    with reading(running.path) as database:
        kinds = Shelf(database, "fraud").kinds()
    assert len(kinds) > 10
    assert [kind for kind in kinds if not {kind, kind.split()[0]} & described] == []
