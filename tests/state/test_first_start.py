"""A crash while the state is being made must not keep it from opening."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

from monitor.state.directory import State

DIE_AT_A_SYNC = """
import os, pathlib, sys
from monitor.state.directory import State
from tests.support.faults.power import on_sqlite_sync

spared = iter(range(int(sys.argv[2])))
on_sqlite_sync(lambda path: next(spared, None) is None and os._exit(9))
state = State(pathlib.Path(sys.argv[1]))
state.shelf("task").write("kind", b"data")
state.commit()
os._exit(0)
"""


def test_a_first_start_may_die_at_any_of_sqlites_syncs(tmp_path):
    for spared in range(10):
        path = tmp_path / str(spared)
        command = [sys.executable, "-c", DIE_AT_A_SYNC, path, str(spared)]
        code = subprocess.run(command, cwd=Path(__file__).parents[2]).returncode
        with closing(State(path)) as state:
            stored = state.shelf("task").read("kind")
        if code != 9:
            break
    assert (code, stored) == (0, b"data")
    assert spared > 1
