"""A system clock that is behind the stored state, and would have live events refused as future."""

import time
from collections.abc import Callable

from monitor.sources.future import MOST_AHEAD
from monitor.times import NEVER, iso, rough_duration

_TOLERANCE = MOST_AHEAD // 2
"""The other half is for the time that the daemon was down, which it cannot know."""


class SlowClock:
    """`reached` is a time that had passed before this process began."""

    def __init__(self, reached: int, wall: Callable[[], int]) -> None:
        self._reached, self._wall = reached, wall
        self._began = time.monotonic_ns()
        # A clock that starts right and is then set back is allowed for by `times.set_back`.
        if not self.fault():
            self._reached = NEVER

    def fault(self) -> str | None:
        """Why nothing should be read yet."""
        lag = self._reached + (time.monotonic_ns() - self._began) // 1_000 - self._wall()
        if lag <= _TOLERANCE:
            return None
        return (
            f"the system clock is at least {rough_duration(lag)} slow, since the state had reached "
            f"{iso(self._reached)} before this start"
        )
