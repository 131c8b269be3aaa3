"""The other contestants. Each is a program that takes a broker, two topics and a state folder,
and prints `sums ["MODEL", LABELLED, POSITIVES, SQUARED_ERROR]` as its totals change."""

import json
import re
import sys
from pathlib import Path

import numpy as np

from benchmarks.throughput.contestant import Contestant

_HERE = Path(__file__).parent
_SUMS = re.compile(r"^sums (\[.*\])$", re.MULTILINE)


class Rival(Contestant):
    def program(self) -> list:
        raise NotImplementedError

    def command(self) -> list:
        return [*self.program(), self.topics.servers, *self.topics.names.values(), self.state]

    def caught_up(self) -> bool:
        return self.sums()[:, 0].sum() >= self.traffic.sums[:, 0].sum()

    def sums(self) -> np.ndarray:
        newest = {model: sums for model, *sums in map(json.loads, _SUMS.findall(self.log()))}
        return np.array([newest.get(model, [0, 0, 0]) for model in self.traffic.models])


class Loop(Rival):
    title = "confluent-kafka + msgspec loop"
    guarantees = "none: in memory, no checksums; a repeat or a correction miscounts or leaks"

    def program(self) -> list:
        return [sys.executable, _HERE / "loop.py"]


RIVALS = {"loop": Loop}
