"""The consume loop: read, commit, evaluate and tidy, each when it is due."""

import math
import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from monitor import times
from monitor.alerts.alert import Alert
from monitor.app.barriers import BARRIER_SECONDS, Barriers
from monitor.app.readers import Readers, open_readers
from monitor.app.slow_clock import SlowClock
from monitor.config.root import Config
from monitor.engine.engine import BATCH, Engine
from monitor.engine.figures import Sliced
from monitor.engine.snapshot import Snapshot
from monitor.errors import InputError
from monitor.events import SourceKey
from monitor.sources.http import HttpReader
from monitor.state.directory import State
from monitor.state.entries import FLEET
from monitor.sums.book import Pause

OpenReaders = Callable[[Config, dict[SourceKey, Any], threading.Event], Readers]

_COMMIT_SECONDS = 1.0
_TIDY_SECONDS = 0.3
_SNAPSHOT_SECONDS = 0.2
_LONGEST_WAIT_SECONDS = 0.5
_LEAST_RESERVE, _RESERVE_SHARE, _MOST_RESERVE = 32 << 20, 0.05, 1 << 30


class Outcome(NamedTuple):
    """Of an evaluation that has been committed."""

    snapshot: Snapshot
    changed: list[Alert]
    firing: list[Alert]
    """This and `recently_ended` are what Alertmanager is to be told."""
    recently_ended: list[Alert]
    expires: float = math.inf
    """By `time.monotonic`: after this, they may be out of date and are not sent again."""


class Pipeline:
    def __init__(
        self,
        config: Config,
        state: State,
        pause: Pause,
        open_readers: OpenReaders = open_readers,
        wall: Callable[[], int] = times.now,
    ) -> None:
        if state.shelf(FLEET).kinds():
            raise InputError(
                f"{state.path} belongs to a fleet, whose pending predictions and offsets are in "
                "Kafka. Set `scale_out` again (one replica will do), or use another `state_dir`"
            )
        self.commit_seconds = 0.0
        self._pause, self._open_readers, self._wall = pause, open_readers, wall
        self._arrived = threading.Event()
        self._engine = Engine(config, state, wall())
        self._read_from(open_readers(config, self._engine.positions(config), self._arrived))
        self._commit_at: float | None = None
        self._untidy = False
        self._unfinished: Sliced[Outcome] | None = None
        self._ready = False
        self._slow_clock = SlowClock(self._engine.time_reached(), wall)
        self._paused = self._reason_to_pause()

    @property
    def http(self) -> HttpReader | None:
        return self.readers.http

    def step(self) -> Outcome | None:
        """Do what is due, or wait briefly for something to be."""
        self._arrived.clear()
        deliveries = [] if self._paused else self.readers.poll()
        for delivery in deliveries:
            self._engine.ingest(delivery, self._wall() + times.set_back())
        now = time.monotonic()
        if deliveries and self._commit_at is None:
            self._commit_at = now + _COMMIT_SECONDS
        full = self._engine.buffered >= BATCH or self.readers.urgent
        commit_due = self._commit_at is not None and (full or now >= self._commit_at)
        if self._unfinished:
            if commit_due:
                self.commit()
                self._tidy()
            return self._work_on_outcome()
        if self._evaluate_at is None and now >= self._ask_at:
            self._ask_for_barriers(now)
        if self._evaluate_at is not None and (
            now >= self._evaluate_at or self._barriers.answered()
        ):
            return self._evaluate()
        if commit_due:
            self.commit()
            self._tidy()
        elif self._untidy and not deliveries:
            self._tidy()
        elif not deliveries:
            deadlines = (self._commit_at, self._evaluate_at or self._ask_at)
            self._arrived.wait(min(_LONGEST_WAIT_SECONDS, *(at - now for at in deadlines if at)))
        return None

    def commit(self) -> None:
        began = time.monotonic()
        self._engine.commit(self.readers.positions())
        self.readers.committed()
        self.commit_seconds = time.monotonic() - began
        self._commit_at, self._paused = None, self._reason_to_pause()

    def reconfigure(self, config: Config) -> None:
        """On an error, nothing has changed."""
        self._engine.check(config)
        self.commit()
        readers = self._open_readers(config, self._engine.positions(config), self._arrived)
        self.readers.close()
        self._read_from(readers)
        self._engine.configure(config, self._wall())

    def close(self) -> None:
        self.readers.close()

    def _reason_to_pause(self) -> str | None:
        return disk_shortage(self._engine.state.path) or self._slow_clock.fault()

    def _read_from(self, readers: Readers) -> None:
        self.readers = readers
        self._barriers = Barriers(readers)
        self._ask_at = time.monotonic()
        self._evaluate_at: float | None = None

    def _ask_for_barriers(self, now: float) -> None:
        self._barriers.ask(self._engine.label_times(self._wall()))
        every = self._engine.config.evaluate_every / times.SECOND
        self._ask_at = max(self._ask_at + every, now + every / 2)
        self._evaluate_at = now + BARRIER_SECONDS

    def _evaluate(self) -> Outcome | None:
        reached = self._barriers.collect()
        engine, health = self._engine, self.readers.health()
        patience = _TIDY_SECONDS if self._ready else 0.0
        changed = engine.evaluate(
            self._wall(), reached, health, self._paused, self._pause, patience
        )
        self.commit()
        self._evaluate_at, self._untidy = None, True
        self._unfinished = _outcome(engine.begin_snapshot(), changed, list(engine.recently_ended))
        return self._work_on_outcome()

    def _work_on_outcome(self) -> Outcome | None:
        """Thousands of series take several passes of the loop, but being ready comes first."""
        assert self._unfinished
        deadline = time.monotonic() + (_SNAPSHOT_SECONDS if self._ready else math.inf)
        try:
            next(self._unfinished)
            while time.monotonic() < deadline:
                next(self._unfinished)
        except StopIteration as end:
            outcome: Outcome = end.value
            self._unfinished, self._ready = None, True
            return outcome
        return None

    def _tidy(self) -> None:
        deadline = time.monotonic() + _TIDY_SECONDS
        self._untidy = True
        while self._untidy and time.monotonic() < deadline and not self.readers.urgent:
            self._untidy = self._engine.tidy()


def _outcome(work: Sliced[Snapshot], changed: list[Alert], ended: list[Alert]) -> Sliced[Outcome]:
    snapshot = yield from work
    return Outcome(snapshot, changed, snapshot.firing, ended)


def disk_shortage(path: Path) -> str | None:
    disk = shutil.disk_usage(path)
    reserve = min(max(disk.total * _RESERVE_SHARE, _LEAST_RESERVE), _MOST_RESERVE)
    if disk.free >= reserve:
        return None
    return f"the disk of {path} has {disk.free >> 20} MiB free, under {int(reserve) >> 20} MiB"
