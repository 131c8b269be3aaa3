"""Steady traffic from sound models, any hour of which can be made on its own, as columns."""

import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.config.root import Config
from monitor.decode.ids import hash_ids
from monitor.engine.engine import BATCH, Engine
from monitor.events import STREAMS, Decoded, Delivery, Events, Names
from monitor.state.directory import State
from monitor.times import HOUR, iso

TASK = "fraud"


def _scrambled(numbers, salt):
    """SplitMix64's finaliser."""
    x = numbers.astype(np.uint64) * np.uint64(8) + np.uint64(salt)
    x *= np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> np.uint64(31)


def _uniform(numbers, salt):
    return _scrambled(numbers, salt) / 2.0**64


class Rows(NamedTuple):
    numbers: np.ndarray
    times: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Steady:
    start: int
    per_hour: int
    models: int
    regions: int
    delay_hours: tuple[int, int]
    """Each label comes from the first to the second of these after its prediction."""
    retrain_hours: int = 1 << 40
    """The last model takes a new name this often."""

    def predictions(self, hour):
        numbers = hour * self.per_hour + np.arange(self.per_hour)
        return Rows(numbers, self._times(hour), self._probabilities(numbers))

    def labels(self, hour):
        places, (least, most) = np.arange(self.per_hour), self.delay_hours
        hours = hour - least - places % (most - least)
        due = hours >= 0
        numbers = (hours * self.per_hour + places)[due]
        y = _uniform(numbers, 3) < self._probabilities(numbers)
        return Rows(numbers, self._times(hour)[due], y.astype(float))

    def models_of(self, numbers, hour):
        names = [f"model-{number}" for number in range(self.models)]
        names[-1] += f".{hour // self.retrain_hours}"
        return Names((_uniform(numbers, 4) * self.models).astype(np.int64), names)

    def regions_of(self, numbers):
        names = [f"r{number}" for number in range(self.regions)]
        return Names((_uniform(numbers, 5) * self.regions).astype(np.int64), names)

    def events(self, stream, hour, text_ids_before=0):
        """The first few of an hour's ids may be hashed from text, as the daemon would hash them."""
        numbers, times, values = getattr(self, stream)(hour)
        ids = np.column_stack([_scrambled(numbers, 0), _scrambled(numbers, 1)])
        if (as_text := numbers % self.per_hour < text_ids_before).any():
            ids[as_text] = hash_ids(list(map(str, numbers[as_text].tolist())))
        if stream == "labels":
            return Events(ids, times, values, times, numbers)
        models, regions = self.models_of(numbers, hour), self.regions_of(numbers)
        return Events(ids, times, values, times, numbers, models, {"region": regions})

    def config(self, state_dir, settle_after, topics=STREAMS, **settings):
        task = {stream: {"topic": topic} for stream, topic in zip(STREAMS, topics, strict=True)}
        task["predictions"]["segments"] = ["region"]
        task |= {"settle_after": settle_after, "start": iso(self.start)}
        return {"state_dir": str(state_dir), "tasks": {TASK: task}, **settings}

    def _times(self, hour):
        return self.start + hour * HOUR + np.arange(self.per_hour) * HOUR // self.per_hour

    def _probabilities(self, numbers):
        return 0.001 + 0.9 * _uniform(numbers, 2) ** 3


class Feeder:
    """The engine on a durable state, under a simulated clock. It times each call in CPU seconds."""

    def __init__(self, traffic, config):
        self.traffic, self._config = traffic, Config.model_validate(config)
        self.state = State(self._config.state_dir)
        self.engine = Engine(self._config, self.state, traffic.start)
        self._now = traffic.start
        self.seconds = {"commit": [], "evaluation": [], "upkeep": []}

    def feed(self, hours, text_ids_before=0):
        for hour in hours:
            self._now = self.traffic.start + (hour + 1) * HOUR
            for key in self._config.sources:
                self._take(key, self.traffic.events(key.stream, hour, text_ids_before))
        self._timed("commit", self.engine.commit)

    def evaluate(self):
        snapshot = self._timed("evaluation", self._evaluate)
        self._tidy()
        return snapshot

    def _take(self, key, events):
        for first in range(0, len(events), BATCH):
            part = events.select(slice(first, first + BATCH))
            if self.engine.buffered + len(part) > BATCH:
                self._timed("commit", self.engine.commit)
                self._tidy()
            self.engine.ingest(Delivery(key, "0", Decoded(part)), self._now)

    def _evaluate(self):
        self.engine.evaluate(self._now, self.engine.label_times(self._now))
        self.engine.commit()
        return self.engine.snapshot()

    def _tidy(self):
        while self._timed("upkeep", self.engine.tidy):
            pass
        self.engine.commit()

    def _timed(self, name, work):
        began = time.thread_time()
        result = work()
        self.seconds[name].append(time.thread_time() - began)
        return result

    def close(self):
        self.state.close()
