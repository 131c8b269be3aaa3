"""`calmon state`, as an operator uses it."""

import itertools
import shutil
from pathlib import Path

import pytest

from monitor.app import upkeep
from monitor.state import layout


def test_show_gives_counts_and_offsets_while_the_state_is_in_use(running):
    fraud = running.tasks()["fraud"]
    assert fraud["events"]["labels"]["accepted"] == 1600
    assert (fraud["stored_events"], fraud["series"], fraud["pane"]) == (3200, 1, "1h")
    assert {"stream": "labels", "topic": "truth", "partitions": {"0": 1600}} in fraud["offsets"]
    code, output = running.calmon("show")
    assert code == 0
    assert "  next offsets   truth (labels) 0:1600\n" in output


def test_a_backup_of_a_running_state_restores_to_that_moment(running):
    then, backup = running.tasks(), running.folder / "backups" / "monday"
    assert running.calmon("backup", backup)[0] == 0
    running.run(hours=3)
    now, files = running.tasks(), running.files(backup)
    running.state.close()

    code, output = running.calmon("restore", backup)
    (kept,) = (running.path / "set-aside").iterdir()
    assert code == 0
    assert str(kept) in output
    assert running.tasks() == then != now
    assert running.tasks("--state-dir", kept) == now

    running.open()
    running.hours = 8
    running.run(hours=3)
    assert running.tasks() == now
    assert running.files(backup) == files


def test_restoring_onto_an_empty_volume_sets_nothing_aside(stopped):
    then = stopped.tasks()
    stopped.path.rename(stopped.folder / "backup")
    code, output = stopped.calmon("restore", stopped.folder / "backup")
    assert (code, stopped.tasks()) == (0, then)
    assert "undo" not in output


@pytest.mark.parametrize("moment", ["_run_names", "check_complete"])
@pytest.mark.parametrize("command", ["backup", "verify"])
def test_a_merge_under_a_reader_costs_it_nothing(running, monkeypatch, command, moment):
    """The merge comes just before the reader opens the runs, or just after."""
    original, merged = getattr(upkeep, moment), []

    def then_merge(*arguments):
        result = original(*arguments)
        if not merged:
            before = set(running.files())
            running.run(hours=6)
            merged.extend(before - set(running.files()))
        return result

    monkeypatch.setattr(upkeep, moment, then_merge)
    code, output = running.calmon(command, *[running.folder / "copy"][: command == "backup"])
    assert merged
    assert code == 0, output
    assert f"{(14 if moment == '_run_names' else 8) * 800:,} stored events" in output


def test_reset_drops_one_task_ends_its_alerts_and_can_be_undone(stopped):
    before = stopped.tasks()
    assert before["fraud"]["alerts_firing"]
    assert stopped.calmon("reset", "fraud")[0] == 0
    assert stopped.tasks() == {"churn": before["churn"]}

    stopped.open()
    ended = stopped.engine.recently_ended
    assert [one.annotations["resolution"] for one in ended] == ["task reset"] * len(ended)
    assert len(ended) == before["fraud"]["alerts_firing"]
    assert {key.task for key in stopped.engine.positions(stopped.engine.config)} == {"churn"}
    stopped.run(hours=4)
    stopped.state.close()

    (kept,) = (stopped.path / "set-aside").iterdir()
    assert stopped.calmon("restore", kept)[0] == 0
    assert stopped.tasks() == before


@pytest.mark.parametrize("command", ["reset", "restore"])
def test_a_state_in_use_is_not_replaced(running, command):
    backup, files = running.folder / "backup", running.files()
    running.calmon("backup", backup)
    code, output = running.calmon(command, "fraud" if command == "reset" else backup)
    assert (code, running.files()) == (1, files)
    assert "another calmon is using the state" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["reset", "frod"], "no task 'frod'. Its tasks are: churn, fraud"),
        (["reset"], "name the tasks to reset, or give --all"),
        (["reset", "fraud", "--state-dir", "nowhere"], "there is no state in nowhere"),
        (["show", "--state-dir", "nowhere"], "there is no state in nowhere"),
        (["verify", "--state-dir", "config.yaml"], "there is no state in config.yaml"),
        (["restore", "nowhere"], "there is no state in nowhere"),
        (["restore", "state"], "is the state itself"),
        (["backup", "state"], "already exists"),
        (["backup", "config.yaml"], "already exists"),
        (["backup", "state/runs/copy"], "among the state's own files"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(stopped, monkeypatch, arguments, message):
    monkeypatch.chdir(stopped.folder)
    files = stopped.files()
    code, output = stopped.calmon(*arguments)
    assert (code, stopped.files()) == (2, files)
    assert message in output
    assert not Path("nowhere").exists()


class CrashError(BaseException):
    pass


def test_a_reset_that_dies_at_any_step_is_whole_or_undone(stopped, monkeypatch):
    before, seen = stopped.tasks(), []
    pristine = shutil.copytree(stopped.path, stopped.folder / "pristine")
    for step in itertools.count():
        shutil.rmtree(stopped.path)
        shutil.copytree(pristine, stopped.path)
        steps = iter(range(step))

        def sync(_, steps=steps):
            if next(steps, None) is None:
                raise CrashError

        with monkeypatch.context() as patch:
            patch.setattr(layout, "sync", sync)
            try:
                upkeep.reset(stopped.path, ["fraud"])
                break
            except CrashError:
                pass
        stopped.open()
        stopped.state.close()
        tasks = stopped.tasks()
        seen.append(tasks == before)
        assert stopped.calmon("verify")[0] == 0
        if tasks != before:
            (kept,) = (stopped.path / "set-aside").iterdir()
            assert (tasks["churn"], tasks["fraud"]["stored_events"]) == (before["churn"], 0)
            assert stopped.tasks("--state-dir", kept) == before
    assert seen == sorted(seen, reverse=True)
    assert set(seen) == {True, False}
