"""A contestant's process, seen from outside: its CPU time, its memory and its disk."""

import threading
import time
from contextlib import suppress

import numpy as np
import psutil

from benchmarks.throughput.topics import Topics
from benchmarks.throughput.traffic import Traffic
from tests.support.servers.process import Server

_QUIET_SHARE = 0.1
_PATIENCE_SECONDS = 3_600


class Contestant(Server):
    """Subclasses give `command()`, `caught_up()` and `sums()`."""

    title: str
    guarantees: str

    def __init__(self, topics: Topics, traffic: Traffic) -> None:
        super().__init__()
        self.topics, self.traffic = topics, traffic
        self.state = self.folder / "state"
        self.peak_memory = 0

    def caught_up(self) -> bool:
        """Whether its output accounts for everything sent so far."""
        raise NotImplementedError

    def sums(self) -> np.ndarray:
        """Its answer, shaped like `Traffic.sums`."""
        raise NotImplementedError

    def start(self) -> None:
        self.launch()
        self._root = psutil.Process(self.process.pid)
        threading.Thread(target=self._watch_memory, daemon=True).start()

    def cpu_seconds(self) -> float:
        """User and system time of every thread, and of children alive or ended."""
        return sum(sum(process.cpu_times()[:4]) for process in self._family())

    def private_memory(self) -> int:
        """Resident bytes that no file backs."""
        return _private_memory(self._family())

    def disk_bytes(self) -> int:
        total = 0
        for path in self.state.rglob("*"):
            with suppress(FileNotFoundError):
                total += path.stat().st_blocks * 512
        return total

    def freeze(self) -> None:
        for process in self._family():
            process.suspend()

    def thaw(self) -> None:
        for process in self._family():
            process.resume()

    def finish(self) -> None:
        """Wait until it has caught up and gone quiet, so that work it put off is counted too."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (self._quiet() and self.caught_up()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{self.title} did not catch up: {self.log()[-3000:]}")

    def _quiet(self, seconds: float = 1.0) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.title} exited: {self.log()[-3000:]}")
        before = self.cpu_seconds()
        time.sleep(seconds)
        return self.cpu_seconds() - before < _QUIET_SHARE * seconds

    def _family(self) -> list[psutil.Process]:
        return [self._root, *self._root.children(recursive=True)]

    def _watch_memory(self) -> None:
        while self.process is not None:
            with suppress(psutil.NoSuchProcess):
                # Finding children reads the whole process table, so that is done seldom.
                family = self._family()
                for _ in range(20):
                    self.peak_memory = max(self.peak_memory, _private_memory(family))
                    time.sleep(0.1)


def _private_memory(processes: list[psutil.Process]) -> int:
    sizes = (process.memory_info() for process in processes)
    return sum(size.rss - size.shared for size in sizes)
