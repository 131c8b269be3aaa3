"""Damage is reported. It is never read as data, and nothing is wiped on account of it."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from monitor.engine.history import History
from monitor.errors import CalmonError
from monitor.state.database import DamageError, reading, storage_faults
from monitor.state.directory import run_files
from monitor.state.entries import Shelf, task_names


def sql(site, *statements):
    with closing(sqlite3.connect(site.path / "state.sqlite")) as database, database:
        for statement in statements:
            database.execute(statement)


def flip(file, offset, bit=0):
    data = bytearray(file.read_bytes())
    data[offset] ^= 1 << bit
    file.write_bytes(data)


def run_of(site, task):
    with reading(site.path) as database:
        return site.path / "runs" / run_files(Shelf(database, task))[0].name


def use(site):
    """Start the engine, and deliver the same events again so that it reads all that is stored."""
    with storage_faults(site.path):
        site.open()
        with closing(site.state):
            site.hours = 0
            site.run(hours=8)


FILE_DAMAGE = {
    "missing": lambda file: file.unlink(),
    "empty": lambda file: file.write_bytes(b""),
    "truncated": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
    "zeroed": lambda file: file.write_bytes(bytes(file.stat().st_size)),
}


@pytest.mark.parametrize("damage", FILE_DAMAGE)
@pytest.mark.parametrize("part", ["database", "run"])
def test_a_damaged_file_stops_every_reader(stopped, part, damage):
    file = run_of(stopped, "fraud") if part == "run" else stopped.path / "state.sqlite"
    FILE_DAMAGE[damage](file)
    files = stopped.files()
    for command in (["verify"], ["backup", stopped.folder / "backup"]):
        code, output = stopped.calmon(*command)
        assert code == 1
        assert "the state is damaged" in output
        assert str(file) in output
    assert not stopped.files(stopped.folder / "backup")
    assert stopped.files() == files
    with pytest.raises(DamageError):
        use(stopped)
    assert stopped.files().get(file.name) == files.get(file.name)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM entries WHERE task = 'fraud'",
        "DELETE FROM entries WHERE task = 'fraud' AND kind = 'runs'",
        "DELETE FROM entries WHERE rowid = "
        "(SELECT max(rowid) FROM entries WHERE task = 'fraud' AND kind = 'sums')",
        "UPDATE entries SET minor = minor + 100 WHERE task = 'fraud' AND kind = 'sums'",
    ],
)
def test_missing_rows_are_noticed_at_the_start_and_that_task_can_be_reset(stopped, statement):
    churn = stopped.tasks()["churn"]
    sql(stopped, statement)
    files = stopped.files()
    for read in (stopped.open, lambda: list(History(stopped.path).panes("fraud"))):
        with pytest.raises(DamageError, match="entries of the task fraud are missing"):
            read()
    assert "task fraud are missing" in stopped.calmon("verify")[1]
    assert "nothing was reset" in stopped.calmon("reset", "churn")[1]
    assert stopped.files() == files
    assert stopped.calmon("reset", "fraud")[0] == stopped.calmon("verify")[0] == 0
    assert stopped.tasks() == {"churn": churn}


def test_a_row_from_an_earlier_commit_is_noticed(running):
    where = "WHERE task = 'fraud' AND kind = 'progress'"
    old = running.state.database.execute(f"SELECT checksum, data FROM entries {where}").fetchone()
    running.run(hours=1)
    running.state.close()
    sql(
        running,
        f"UPDATE entries SET checksum = x'{old[0].hex()}', data = x'{old[1].hex()}' {where}",
    )
    with pytest.raises(DamageError, match="out of date"):
        running.open()


def everything(path):
    with reading(path) as database:
        shelves = [Shelf(database, task) for task in task_names(database)]
        return {(x.task, kind): list(x.scan(kind)) for x in shelves for kind in x.kinds()}


def test_a_flipped_bit_in_the_database_is_reported_or_lies_in_unused_space(stopped):
    file, random = stopped.path / "state.sqlite", np.random.default_rng(1)
    pristine, entries = file.read_bytes(), everything(stopped.path)
    pages = np.arange(0, len(pristine), 16384)
    anywhere = random.choice(np.flatnonzero(np.frombuffer(pristine, np.uint8)), 100)
    page_headers = random.choice(pages, 60) + random.integers(0, 24, 60)
    schema_and_index = random.choice(pages[:4], 60) + random.integers(16000, 16384, 60)
    reported = 0
    for offset in (*anywhere, *page_headers, *schema_and_index, *range(16, 100, 3)):
        file.write_bytes(pristine)
        flip(file, offset, random.integers(8))
        if stopped.calmon("verify", "--state-dir", stopped.path)[0]:
            reported += 1
        else:
            assert everything(stopped.path) == entries
    assert reported > 100


def test_every_flipped_bit_in_a_run_is_reported(stopped):
    file, random = run_of(stopped, "churn"), np.random.default_rng(2)
    for offset in (0, -1, *random.integers(0, file.stat().st_size, 60)):
        bit = random.integers(8)
        flip(file, offset, bit)
        code, output = stopped.calmon("verify", "--state-dir", stopped.path)
        assert code == 1
        assert f"{file} fails its checksums (task churn)" in output
        flip(file, offset, bit)


LOG_DAMAGE = {
    **FILE_DAMAGE,
    "flipped in its header": lambda file: flip(file, 20),
    "flipped in its last commit": lambda file: flip(file, -50),
}


@pytest.mark.parametrize("damage", LOG_DAMAGE)
def test_a_damaged_log_is_not_taken_for_an_earlier_commit(running, damage):
    running.state.database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    running.run(hours=1)
    killed = shutil.copytree(running.path, running.folder / "killed")
    running.state.close()
    shutil.rmtree(running.path)
    LOG_DAMAGE[damage](killed.rename(running.path) / "state.sqlite-wal")
    files = running.files()
    with pytest.raises(DamageError, match=r"was made, but state\.sqlite and its log end at"):
        running.open()
    assert running.calmon("verify")[0] == 1
    assert running.files() == files


def test_unnamed_runs_are_swept_unless_a_named_one_is_missing(stopped):
    named, stray = run_of(stopped, "fraud"), stopped.path / "runs" / "stray.run"
    named.rename(stray)
    with pytest.raises(DamageError, match="is missing"):
        stopped.open()
    shutil.copy(stray, named)
    stopped.open()
    assert not stray.exists()


def test_an_unreadable_database_can_be_set_aside_whole(stopped):
    FILE_DAMAGE["zeroed"](stopped.path / "state.sqlite")
    files = stopped.files()
    assert "calmon state reset --all" in stopped.calmon("reset", "fraud")[1]
    assert stopped.calmon("reset", "--all")[0] == 0
    (kept,) = (stopped.path / "set-aside").iterdir()
    assert (stopped.files(kept), stopped.tasks()) == (files, {})


def test_a_damaged_backup_is_not_restored(stopped):
    backup = stopped.folder / "backup"
    stopped.calmon("backup", backup)
    flip(next(backup.glob("runs/*")), -9)
    files = stopped.files()
    code, output = stopped.calmon("restore", backup)
    assert (code, stopped.files()) == (2, files)
    assert f"the backup is damaged, so nothing was restored: {backup}" in output


def test_a_newer_format_is_refused_by_name(stopped):
    sql(stopped, "DROP TABLE seal", "PRAGMA user_version = 2")
    files, message = stopped.files(), "holds state format 2, and this calmon reads format 1"
    with pytest.raises(CalmonError, match=message):
        stopped.open()
    for command in (["show"], ["verify"], ["reset", "fraud"], ["backup", stopped.folder / "copy"]):
        code, output = stopped.calmon(*command)
        assert code == 2
        assert message in output
    assert stopped.files() == files
