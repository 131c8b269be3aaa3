"""Label times that wait until a task's sources have been read far enough to vouch for them."""

from monitor.sources.reader import Barrier, Reader

BARRIER_SECONDS = 0.8
"""An evaluation waits this long for its barriers. Those that take longer serve a later one."""
_MOST_WAITING = 16


class Barriers:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._waiting: dict[str, list[tuple[int, Barrier]]] = {}

    def ask(self, label_times: dict[str, int]) -> None:
        """The times are noted first, so that a barrier vouches for all before them."""
        for task, noted in label_times.items():
            waiting = self._waiting.setdefault(task, [])
            if len(waiting) < _MOST_WAITING:
                waiting.append((noted, self._reader.barrier(task)))

    def answered(self) -> bool:
        barriers = [barrier for waiting in self._waiting.values() for _, barrier in waiting]
        return all(barrier.state() != "pending" for barrier in barriers)

    def collect(self) -> dict[str, int]:
        """Each task's latest time that was vouched for since the last call."""
        reached = {}
        for task, waiting in self._waiting.items():
            states = [(noted, barrier, barrier.state()) for noted, barrier in waiting]
            waiting[:] = [
                (noted, barrier) for noted, barrier, state in states if state == "pending"
            ]
            if passed := [noted for noted, _, state in states if state == "reached"]:
                reached[task] = max(passed)
        return reached
