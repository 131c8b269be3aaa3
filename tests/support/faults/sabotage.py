"""Faults that a daemon's process installs in itself before it starts."""

import ctypes
import errno
import os
import signal
import time
from pathlib import Path

from monitor.join import merge
from monitor.join.run import RunWriter
from monitor.state import layout
from monitor.state.database import Database
from monitor.state.directory import State
from monitor.state.entries import Shelf
from tests.support.faults.power import Platter, on_sqlite_sync

_CALLS = {
    "run created": (RunWriter, "__init__"),
    "run written": (RunWriter, "write"),
    "run closed": (RunWriter, "finish"),
    "entry written": (Shelf, "put"),
    "seal written": (Database, "write_seal"),
    "log synced": (Database, "commit"),
    "commit marked": (layout, "mark_commit"),
    "slice merged": (merge.Merge, "step"),
    "run deleted": (Path, "unlink"),
}
_SHARED = ("entry written", "run synced", "folder synced", "seal written", "log written")
_SHARED += ("log synced", "commit marked")
STEPS = [
    *(("start", step) for step in ("folder synced", "run synced", "log written")),
    *(("batch", step) for step in ("run created", "run written", "run closed", *_SHARED)),
    *(("merge", step) for step in ("run created", "run written", "slice merged", "run closed")),
    *(("swap", step) for step in (*_SHARED, "run deleted")),
]
"""A phase, and the step in it after which the fault comes. `swap` is the commit after a merge."""


def install(*, cpu_seconds=None, step=None, error=None, platter=None, clock_file=None, sync=True):
    # Merges come sooner and take several slices, so that small runs meet as many as large ones.
    merge.FAN_IN, merge._SLICE_BUCKETS = 2, 64
    if not sync:
        layout.sync = lambda path: None
    if cpu_seconds:
        _kill_after(cpu_seconds)
    if clock_file:
        _follow_clock(Path(clock_file))
    if step or platter:
        _watch_disk(_Tripwire(step, error), platter and Platter(*platter))


def _kill_after(cpu_seconds):
    """The kernel sends SIGKILL by CPU time, so it lands in the work rather than in the waits."""
    library, timer = ctypes.CDLL("librt.so.1"), ctypes.c_void_p()
    event = (ctypes.c_int * 16)(0, 0, signal.SIGKILL)
    times = (ctypes.c_long * 4)(0, 0, *divmod(round(cpu_seconds * 1e9), 10**9))
    assert not library.timer_create(time.CLOCK_PROCESS_CPUTIME_ID, event, ctypes.byref(timer))
    assert not library.timer_settime(timer, 0, times, None)


def _follow_clock(file):
    """The system clock, as this process sees it, is off by the seconds that the file holds."""
    true_time = time.time_ns
    time.time_ns = lambda: true_time() + int(file.read_text()) * 10**9
    time.time = lambda: time.time_ns() / 1e9


class _Tripwire:
    def __init__(self, step, error):
        self._phase, self._step = step or (None, None)
        self._error, self._armed = error, self._phase == "start"

    def enter(self, phase):
        self._armed |= phase == self._phase

    def passed(self, step):
        if self._armed and step == self._step:
            self._step = None
            if not self._error:
                os.kill(os.getpid(), signal.SIGKILL)
            number = getattr(errno, self._error)
            raise OSError(number, os.strerror(number))


def _wrap(owner, name, before=lambda *_: None, after=lambda *_: None):
    original = getattr(owner, name)

    def wrapper(*arguments, **keywords):
        before(*arguments)
        result = original(*arguments, **keywords)
        after(*arguments)
        return result

    setattr(owner, name, wrapper)


def _watch_disk(wire, platter):
    _wrap(State, "fresh_run_path", before=lambda *_: wire.enter("batch"))
    _wrap(merge.Merge, "__init__", before=lambda *_: wire.enter("merge"))
    _wrap(State, "swap_runs", before=lambda _, new, replaced: replaced and wire.enter("swap"))
    for step, call in _CALLS.items():
        _wrap(*call, after=lambda *_, step=step: wire.passed(step))
    logs = set()

    def synced(descriptor):
        path = Path(f"/proc/self/fd/{descriptor}").readlink()
        if platter:
            platter.synced(path)
        wire.passed("folder synced" if path.is_dir() else "run synced")

    def sqlite_syncs(path):
        wire.passed("log written")
        if platter:
            platter.synced(path)
            # SQLite also syncs the folder, the first time that it syncs a log that it has opened.
            if path.name.endswith("-wal") and path not in logs:
                logs.add(path)
                platter.synced(path.parent)

    _wrap(os, "fsync", after=synced)
    on_sqlite_sync(sqlite_syncs)
