"""Drive the real engine under a simulated wall clock, with events given as arrays."""

import numpy as np

from monitor.config.root import Config
from monitor.decode.ids import hash_ids
from monitor.engine.engine import Engine
from monitor.engine.history import History
from monitor.events import Decoded, Delivery, Events, Names, SourceKey
from monitor.state.directory import State

TASK = "fraud"


def names(column, count):
    """One name for every row, or a name (or None) for each."""
    column = [column] * count if isinstance(column, str) else list(column)
    values = sorted({name for name in column if name is not None})
    numbers = {name: code for code, name in enumerate(values)}
    return Names(np.array([numbers.get(name, -1) for name in column], np.int64), values)


def events(ids, times, values, *, models=None, segments=None, groups=None, stamps=None):
    times = np.asarray(times, np.int64)
    return Events(
        ids=hash_ids(list(map(str, np.asarray(ids).tolist()))),
        times=times,
        values=np.asarray(values, float),
        stamps=times if stamps is None else np.asarray(stamps, np.int64),
        offsets=np.arange(len(times)),
        models=None if models is None else names(models, len(times)),
        segments={field: names(column, len(times)) for field, column in (segments or {}).items()},
        groups=None if groups is None else np.asarray(groups, np.uint8),
    )


def config_of(path, **task):
    sources = {"predictions": {"topic": "predictions"}, "labels": {"topic": "labels"}}
    return Config.model_validate({"state_dir": path, "tasks": {TASK: {**sources, **task}}})


class Simulation:
    """Set `now`, deliver events, and `evaluate()`. Keywords are the task's config keys."""

    def __init__(self, path, now, **task):
        self.now = int(now)
        self.config = config_of(path, **task)
        self.changes = []
        """Every alert as it started, and again as it ended."""
        self._open()

    def _open(self):
        self.state = State(self.config.state_dir, durable=False)
        self.engine = Engine(self.config, self.state, self.now)

    def predict(self, ids, times, p, *, models="model", source="predictions", **columns):
        self.deliver(
            "predictions", Decoded(events(ids, times, p, models=models, **columns)), source
        )

    def label(self, ids, times, y, *, stamps=None, source="labels"):
        self.deliver("labels", Decoded(events(ids, times, y, stamps=stamps)), source)

    def deliver(self, stream, decoded, source=None, partition="0", **flags):
        key = SourceKey(TASK, stream, source or stream)
        self.engine.ingest(Delivery(key, partition, decoded, **flags), int(self.now))

    def evaluate(self, now=None, *, caught_up=True, health=(), paused=None):
        """Returns the task's Assessment: `.verdict`, `.facts` and `.evidence`."""
        self.now = int(self.now if now is None else now)
        reached = self.engine.label_times(self.now) if caught_up else {}
        self.changes += self.engine.evaluate(self.now, reached, health, paused)
        while self.engine.tidy():
            pass
        self.engine.commit()
        return self.engine.assessments[TASK]

    def snapshot(self):
        """Of the evaluation just made."""
        return self.engine.snapshot()

    def task(self):
        return self.snapshot().tasks[TASK]

    @property
    def history(self):
        return History(self.config.state_dir)

    def reload(self, **task):
        self.engine.commit()
        config = config_of(self.config.state_dir, **task)
        self.engine.configure(config, self.now)
        self.config = config

    def restart(self):
        self.engine.commit()
        self.close()
        self._open()

    def close(self):
        self.state.close()
