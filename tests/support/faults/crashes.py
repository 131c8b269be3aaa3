"""Faults of the process, the disk and the clock. Each returns a note on what it did."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

import psutil
import pytest

from monitor.app import upkeep
from monitor.state import layout
from monitor.state.database import reading
from tests.support.faults.power import Platter
from tests.support.faults.sabotage import STEPS

_DAY = 86_400


def _commit(rig):
    if not layout.holds_state(rig.state):
        return 0
    with reading(rig.state) as database:
        return database.read_seal().commit


def _cut_power(rig, platter):
    """Half the cuts keep nothing that was not synced, and the others a random half of the files."""
    acknowledged, luck = layout.marked_commit(rig.state), rig.random.choice([0, 0.5])
    platter.cut(lambda: rig.random.random() < luck)
    assert _commit(rig) >= acknowledged, "a commit that had returned did not survive"


def _platter(rig):
    platter = Platter(rig.disk, rig.folder / "platter")
    platter.format()
    return platter, {"platter": [str(platter.root), str(platter.store)]}


def _lifetime(rig):
    """The CPU time that a daemon takes to start on this state and commit three times."""
    life, before = rig.start(), layout.marked_commit(rig.state)
    rig.send()
    rig.wait_for(life, lambda: layout.marked_commit(rig.state) >= before + 3)
    seconds = sum(psutil.Process(life.pid).cpu_times()[:2])
    life.stop(signal.SIGKILL)
    return seconds


def kills(rig, count, power_cuts=False):
    rig.send(25)
    fruitful, seconds = 0, 0.3
    for number in range(count):
        if number % 50 == 2:
            seconds = _lifetime(rig)
        if power_cuts and number % 50 in (0, 2):
            platter, watched = _platter(rig)
        before = layout.marked_commit(rig.state)
        faults = watched if power_cuts else {}
        life = rig.start(cpu_seconds=rig.random.uniform(0.01, 1.3) * seconds, **faults)
        assert rig.send_until_it_dies(life) == -signal.SIGKILL, life.log()
        # The first commit of a start holds no events.
        fruitful += layout.marked_commit(rig.state) > before + 1
        if power_cuts:
            _cut_power(rig, platter)
    rig.check()
    return f"{count:,} times, {fruitful:,} of them after new events were committed"


def power_cuts(rig, count):
    return kills(rig, count, power_cuts=True)


def every_step(rig, failures=("kill", "power cut", "EIO", "ENOSPC", "EROFS"), each=True):
    """Without `each`, the steps take the kinds of failure in turn."""
    rig.send(25)
    platter, watched = _platter(rig)
    for number, step in enumerate(STEPS):
        for failure in failures if each else [failures[number % len(failures)]]:
            error = failure if failure.startswith("E") else None
            life = rig.start(step=step, error=error, **watched)
            code = rig.send_until_it_dies(life)
            assert code == (1 if error else -signal.SIGKILL), (step, life.log())
            assert not error or "All that was committed is safe" in life.log(), life.log()
            if failure == "power cut":
                _cut_power(rig, platter)
    rig.check()
    return f"{len(STEPS)} steps, each with {', '.join(failures)}"


def unsynced_runs(rig):
    """A control, which must fail: the daemon does not sync its runs, and the power goes."""
    rig.send(25)
    rig.check()
    platter, watched = _platter(rig)
    rig.send_until_it_dies(rig.start(step=("batch", "commit marked"), sync=False, **watched))
    platter.cut()
    rig.check()


def second_process(rig):
    rig.send(25)
    first = rig.start()
    rig.catch_up(first)
    second = rig.start()
    rig.send(3)
    assert second.wait() == 1
    assert "another calmon is using the state" in second.log()
    rig.check(first)
    return "it exits 1, and the first is undisturbed"


def backup_and_restore(rig):
    rig.send(25)
    life = rig.start()
    rig.catch_up(life)
    for number in range(5):
        rig.send(2)
        upkeep.backup(rig.state, rig.folder / f"backup-{number}")
    rig.check(life)
    upkeep.restore(rig.state, rig.folder / "backup-1")
    rig.check()
    return "taken while reading; Kafka gives the rest again"


def clock_steps(rig):
    """The step back puts the system clock behind the events' own times."""
    offset = rig.folder / "clock"

    def step_to(seconds):
        offset.with_suffix(".new").write_text(str(seconds))
        offset.with_suffix(".new").rename(offset)

    step_to(0)
    rig.send(25)
    life = rig.start(clock_file=str(offset))
    steps = (3600, -7200, 400 * _DAY, -400 * _DAY, 0)
    for seconds in steps:
        rig.catch_up(life)
        step_to(seconds)
        rig.send(3)
    rig.check(life)

    step_to(-400 * _DAY)
    rig.send(3)
    life = rig.start(clock_file=str(offset))
    rig.wait_for(life, lambda: rig.total("alert", rule="CalibrationReadingPaused"))
    step_to(0)
    rig.check(life)
    return "1 hour and 400 days ahead, 2 hours and 400 days behind; a start 400 days behind"


@contextmanager
def _small_disk(rig):
    mount = ["mount", "-t", "tmpfs", "-o", "size=96m", "tmpfs", rig.disk]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small tmpfs takes root")
    try:
        yield
    finally:
        rig.close()
        subprocess.run(["umount", "--lazy", rig.disk], check=True)


def _fill(rig, leaving):
    (rig.disk / "filler").unlink(missing_ok=True)
    with (rig.disk / "filler").open("wb") as file:
        while (room := shutil.disk_usage(rig.disk).free - leaving) > 0:
            os.posix_fallocate(file.fileno(), os.fstat(file.fileno()).st_size, -(-room // 2))


def full_disk(rig):
    def paused():
        return rig.total("alert", rule="CalibrationReadingPaused")

    with _small_disk(rig):
        rig.send(25)
        life = rig.start()
        rig.catch_up(life)
        _fill(rig, leaving=24 << 20)
        rig.wait_for(life, paused)
        read = rig.total("events_total")
        rig.send(5)
        evaluated = rig.total("evaluation_timestamp_seconds")
        rig.wait_for(life, lambda: rig.total("evaluation_timestamp_seconds") > evaluated + 1)
        assert rig.total("events_total") == read
        (rig.disk / "filler").unlink()
        rig.catch_up(life)
        rig.wait_for(life, lambda: not paused())

        life.stop()
        _fill(rig, leaving=0)
        life = rig.start()
        assert rig.send_until_it_dies(life) == 1
        assert "cannot use the state" in life.log(), life.log()
        # As if a run that was being written had taken the last of the space.
        os.truncate(rig.disk / "filler", (rig.disk / "filler").stat().st_size - (32 << 10))
        (rig.disk / "filler").rename(rig.state / "runs" / "unfinished.run")
        rig.check()
    return "nearly full: it pauses, alerts and resumes. Quite full: it exits 1"


def read_only_disk(rig):
    with _small_disk(rig):
        rig.send(25)
        rig.check()
        subprocess.run(["mount", "-o", "remount,ro", rig.disk], check=True)
        life = rig.start()
        assert rig.send_until_it_dies(life) == 1
        assert "Read-only file system" in life.log(), life.log()
        upkeep.backup(rig.state, rig.folder / "backup")
        subprocess.run(["mount", "-o", "remount,rw", rig.disk], check=True)
        rig.check()
    return "it exits 1, and a backup can still be taken"
