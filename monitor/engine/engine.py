"""The engine behind `run`, `demo` and `replay`. It knows no source and reads no wall clock."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from monitor.alerts.alert import Alert
from monitor.config.root import Config
from monitor.engine import alert_log, settings
from monitor.engine.assessor import JUDGE, Assessment, Assessor
from monitor.engine.figures import Sliced, finished
from monitor.engine.intake import Intake
from monitor.engine.portrait import Portraitist, begin_snapshot
from monitor.engine.snapshot import Snapshot
from monitor.events import Delivery, SourceKey
from monitor.join.catalog import Catalog
from monitor.join.resolve import NO_FRONTIER
from monitor.sources.reader import SourceHealth
from monitor.state.directory import State
from monitor.state.entries import Shelf, task_names
from monitor.sums.book import Book, Pause

BATCH = 1 << 18
"""Commit at about this many events: enough to spread its fixed cost, and few enough for memory."""


@dataclass(slots=True)
class _Task:
    shelf: Shelf
    intake: Intake
    assessor: Assessor
    portraitist: Portraitist
    series_limit: int


class Engine:
    def __init__(
        self, config: Config, state: State, now: int, *, keep_everything: bool = False
    ) -> None:
        """With `keep_everything` no alert is forgotten and no series goes dormant."""
        self.state, self._keep_everything = state, keep_everything
        self._tasks: dict[str, _Task] = {}
        self._assessments: dict[str, Assessment] = {}
        self._positions: dict[SourceKey, Any] = {}
        self._ended: list[Alert] = []
        self._evaluated, self._evaluation_seconds = now, 0.0
        self._paused: str | None = None
        for name in task_names(state.database):
            self._ended += [one for one in alert_log.read(state.shelf(name)) if one.ended]
        self.configure(config, now)

    def check(self, config: Config) -> dict[str, settings.Settings]:
        """Raise InputError if the config does not fit what is stored."""
        return {
            name: settings.settings_of(task, self.state.shelf(name))
            for name, task in config.tasks.items()
        }

    def configure(self, config: Config, now: int) -> None:
        """Switch to a config. Commit first: a task that it drops loses what it has buffered."""
        tasks = {}
        for name, recorded in self.check(config).items():
            if known := self._tasks.get(name):
                shelf, intake, book = known.shelf, known.intake, known.assessor.book
            else:
                shelf = self.state.shelf(name)
                shelf.save(settings.KIND, recorded)
                book = Book(shelf, Catalog(shelf), recorded.pane, recorded.negative)
                intake = Intake(self.state, shelf, recorded, book)
            task = config.tasks[name]
            assessor = Assessor(shelf, task, config.http.url, recorded, book, intake.progress)
            assessor.keeps_retired = self._keep_everything
            limit = assessor.series_limit()
            tasks[name] = _Task(shelf, intake, assessor, Portraitist(assessor), limit)
        self.config, self._tasks, self._assessments = config, tasks, {}
        for name in set(task_names(self.state.database)) - set(tasks):
            self._ended += end_alerts(self.state.shelf(name), now)
        self.state.commit()

    @property
    def buffered(self) -> int:
        return sum(task.intake.buffered for task in self._tasks.values())

    def intake(self, task: str) -> Intake:
        return self._tasks[task].intake

    def ingest(self, delivery: Delivery, now: int) -> None:
        task = self._tasks[delivery.source.task]
        task.intake.take(delivery, task.series_limit, now)

    def positions(self, config: Config) -> dict[SourceKey, Any]:
        """Where the reader of each of a config's sources left off."""
        stored = {
            key: self.state.shelf(key.task).read(_position_kind(key, config))
            for key in config.sources
        }
        return {key: msgspec.json.decode(data) for key, data in stored.items() if data}

    def commit(self, positions: Mapping[SourceKey, Any] | None = None) -> None:
        """Join what is buffered, and make it durable together with the positions just after it."""
        self._flush()
        for key, position in (positions or {}).items():
            if position is not self._positions.get(key):
                self._tasks[key.task].shelf.save(_position_kind(key, self.config), position)
                self._positions[key] = position
        self.state.commit()

    def tidy(self) -> bool:
        """Do one slice of each task's upkeep. False if there was none to do."""
        busy = False
        for task in self._tasks.values():
            frontier, horizon = task.assessor.memory.clock.frontier, task.assessor.settings.horizon
            busy |= task.intake.store.tidy(NO_FRONTIER if frontier is None else frontier - horizon)
            busy |= task.assessor.catch_up()
        return busy

    def time_reached(self) -> int:
        """The latest time that both the wall clock and the events have shown to be past."""
        return max(task.assessor.time_reached() for task in self._tasks.values())

    def label_times(self, now: int) -> dict[str, int]:
        """What each clock may move to, once the task's sources are read to their present ends."""
        self._flush()
        noted = {name: task.assessor.label_time(now) for name, task in self._tasks.items()}
        return {name: time for name, time in noted.items() if time is not None}

    def evaluate(
        self,
        now: int,
        reached: Mapping[str, int],
        health: Sequence[SourceHealth] = (),
        paused: str | None = None,
        pause: Pause = lambda: None,
        patience: float = math.inf,
    ) -> list[Alert]:
        """Returns the alerts that started or ended. Commit before telling anyone of them.

        Trends and drift get about `patience` seconds, and `tidy` does the rest of their work.
        """
        began, changed = time.perf_counter(), []
        self._flush()
        for name, task in self._tasks.items():
            own = [one for one in health if one.source.task == name]
            share = patience / len(self._tasks)
            assessment = task.assessor.assess(now, reached.get(name), own, paused, pause, share)
            self._assessments[name] = assessment
            task.series_limit = task.assessor.series_limit()
            verdict, forget = assessment.verdict, not self._keep_everything
            alert_log.follow(task.shelf, verdict.changed, verdict.firing, now, forget=forget)
            changed += verdict.changed
        self._ended = alert_log.recently_ended(self._ended + changed, now)
        self._evaluated, self._paused = now, paused
        self._evaluation_seconds = time.perf_counter() - began
        return changed

    @property
    def assessments(self) -> Mapping[str, Assessment]:
        """Of the last evaluation. Their statistics hold only until the next events are joined."""
        return self._assessments

    @property
    def recently_ended(self) -> list[Alert]:
        return self._ended

    def snapshot(self) -> Snapshot:
        """The last evaluation in full. Take it before any further event is joined."""
        return finished(self.begin_snapshot())

    def begin_snapshot(self) -> Sliced[Snapshot]:
        """As `snapshot`. Once this has returned, events may be joined while the slices are done."""
        return begin_snapshot(
            [(task.portraitist, self._assessments[name]) for name, task in self._tasks.items()],
            self._evaluated,
            self._evaluation_seconds,
            self.state.disk(),
            sum(task.intake.store.stored for task in self._tasks.values()),
            self._paused,
        )

    def _flush(self) -> None:
        for task in self._tasks.values():
            task.intake.flush(task.assessor.task, task.assessor.memory.clock.frontier)


def end_alerts(shelf: Shelf, now: int) -> list[Alert]:
    """A task that the config has dropped keeps its state, but not its alerts."""
    shelf.delete(JUDGE)
    firing = [alert for alert in alert_log.read(shelf) if alert.ended is None]
    ended = [alert.resolved(now, "task removed") for alert in firing]
    for alert in ended:
        alert_log.record(shelf, alert)
    return ended


def _position_kind(key: SourceKey, config: Config) -> str:
    return f"position {key.stream} {config.sources[key].kind} {key.name}"
