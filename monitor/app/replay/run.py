"""Replay two files for one task of a config."""

import math
import shutil
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from monitor import times
from monitor.allocator import keep_freed_memory
from monitor.app.replay.playback import play, step_of
from monitor.app.replay.spool import UNDATED, Spool
from monitor.app.replay.statuses import Period, StatusLog
from monitor.config.root import Config
from monitor.engine import settings
from monitor.engine.clock import FRONTIER_LAG
from monitor.engine.engine import Engine
from monitor.engine.history import History
from monitor.engine.snapshot import Snapshot, TaskSnapshot
from monitor.errors import InputError
from monitor.events import STREAMS, Stream
from monitor.sources.files import EventFile
from monitor.state.database import storage_faults
from monitor.state.directory import State, run_files

OnProgress = Callable[[str, float | None], None]
"""Takes a stage's name and the fraction of it done, where known."""
_EVENTS_IN_MEMORY = 1 << 24
_SUMS_BYTES_IN_MEMORY = 64 << 20


@dataclass(frozen=True, slots=True)
class Replay:
    snapshot: Snapshot
    history: History
    periods: list[Period]
    notes: list[str]
    """On rows that were rejected, though too few to refuse the file."""

    @property
    def task(self) -> TaskSnapshot:
        return next(iter(self.snapshot.tasks.values()))


def only_task(config: Config, name: str | None) -> Config:
    """The config of one task, with the first source of each stream to stand for its file."""
    if name not in config.tasks and (name or len(config.tasks) > 1):
        raise InputError(f"name a task with --task. The config has: {', '.join(config.tasks)}")
    name = name or next(iter(config.tasks))
    task = config.tasks[name]
    task = task.model_copy(update={stream: getattr(task, stream)[:1] for stream in STREAMS})
    return config.model_copy(update={"tasks": {name: task}})


def replay(
    config: Config,
    files: dict[Stream, str],
    scratch: Path,
    on_progress: OnProgress,
    keep_in: Path | None = None,
) -> Replay:
    """`config` must have one task. The result's history lives in `scratch`."""
    ((name, task),) = config.tasks.items()
    keep_freed_memory(any_size=True)
    if keep_in:
        with closing(State(keep_in)) as target:
            _refuse_overwrite(target, name)
    with storage_faults(scratch), closing(State(scratch / "state", durable=False)) as state:
        # A state that the daemon continues must not have a clock in the future.
        until = times.now() // times.MINUTE * times.MINUTE if keep_in else None
        step = step_of(config.evaluate_every, task.first_pane)
        spools, notes = _spool(config, files, math.gcd(step, until or 0), scratch, on_progress)
        began = min(spool.next_time for spool in spools if spool.next_time is not None)
        engine, statuses = Engine(config, state, began, keep_everything=True), StatusLog()
        total = sum(spool.rows for spool in spools)
        # The stretch that the join stores while the clock keeps up.
        span = 2 * task.first_horizon + FRONTIER_LAG + 4 * step
        stored = sum(spool.most_within(span) for spool in spools)
        engine.intake(name).hold(min(stored, _EVENTS_IN_MEMORY), _SUMS_BYTES_IN_MEMORY)
        for now in play(engine, spools, task.first_pane, until):
            assessment = engine.assessments[name]
            statuses.note(now, assessment.evidence.series, assessment.verdict.statuses)
            on_progress("Replaying", sum(spool.given for spool in spools) / total)
        snapshot = _with_faulty_rows(engine, spools, now)
        engine.intake(name).save_held(events=bool(keep_in))
        engine.commit()
        if keep_in:
            _move_task(state, keep_in, name)
    return Replay(snapshot, History(state.path), statuses.periods, notes)


def _spool(
    config: Config, files: dict[Stream, str], step: int, scratch: Path, on_progress: OnProgress
) -> tuple[list[Spool], list[str]]:
    spools, notes = [], []
    for key, source in config.sources.items():
        spool = Spool(scratch / key.stream, key, step)
        with EventFile(files[key.stream]) as file:
            for (decoded,) in file.read(key.stream, [source], stamp=UNDATED):
                spool.add(decoded)
                on_progress(f"Reading {key.stream}", file.progress)
            file.check()
            for reason, rows in file.rejected.items():
                notes.append(f"{file.name}: {reason} ({rows:,}): {file.explain(reason)}")
        spool.finish()
        if key.stream == "predictions" and not spool.rows:
            raise InputError(f"{file.name} holds no predictions")
        if key.stream == "predictions" and spool.undated:
            raise InputError(
                f"{file.name}: {spool.undated:,} predictions have no time, and a replay needs one. "
                "Name its column in `fields.time`, or use `calmon report`"
            )
        spools.append(spool)
    if spools[1].undated:
        spools[1].date_by(spools[0])
    return spools, notes


def _with_faulty_rows(engine: Engine, spools: list[Spool], now: int) -> Snapshot:
    """They have no time of their own, so they are counted last, where they alert on nothing."""
    for spool in spools:
        for delivery in (*spool.faults(), *spool.before(1 << 62)):
            engine.ingest(delivery, now)
    engine.commit()
    return engine.snapshot()


def _refuse_overwrite(target: State, task: str) -> None:
    if target.shelf(task).read(settings.KIND):
        raise InputError(
            f"{target.path} already holds the task {task}. Choose another --state-dir, or remove "
            f"it with `calmon state reset {task}`"
        )


def _move_task(state: State, path: Path, task: str) -> None:
    """The task appears in the target in one commit, beside any others that it holds."""
    with storage_faults(path), closing(State(path)) as target:
        _refuse_overwrite(target, task)
        source, shelf = state.shelf(task), target.shelf(task)
        for file in run_files(source):
            shutil.move(state.run_path(file.name), target.run_path(file.name))
            target.swap_runs([target.run_path(file.name)], [])
        for kind in source.kinds():
            for entry in source.scan(kind):
                shelf.put(kind, *entry)
        target.commit()
