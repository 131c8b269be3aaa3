"""Step an engine through time, feeding it each event when its own time comes."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from monitor.engine.engine import BATCH, Engine
from monitor.events import Delivery
from monitor.sources.reader import SourceHealth

_SILENCE_PER_STEP = 24
"""Once nothing has come for a while, steps grow to this part of the silence."""


class Feed(Protocol):
    def health(self) -> list[SourceHealth]: ...

    @property
    def next_time(self) -> int | None:
        """The time of the next event or the start of its step, unless there is none left."""

    def before(self, time: int) -> Iterator[Delivery]:
        """The events not yet given whose time is earlier."""


def step_of(every: int, pane: int) -> int:
    """The time from one evaluation to the next, in whole panes."""
    return -(-every // pane) * pane


def play(
    engine: Engine, feeds: Sequence[Feed], pane: int, until: int | None = None
) -> Iterator[int]:
    """Evaluate as each pane ends, up to the last event or `until`. Yields each such time."""
    every = engine.config.evaluate_every
    step = step_of(every, pane)
    now = last_event = None
    while upcoming := [feed.next_time for feed in feeds if feed.next_time is not None]:
        due = min(upcoming) // step * step + step
        if now is not None and last_event is not None:
            due = min(due, now + max((now - last_event) // _SILENCE_PER_STEP // step, 1) * step)
        now = due if until is None else min(due, until)
        for feed in feeds:
            for delivery in feed.before(now):
                engine.ingest(delivery, now)
                last_event = now
                if engine.buffered >= BATCH:
                    _commit(engine)
        health = [source for feed in feeds for source in feed.health()]
        engine.evaluate(now, engine.label_times(now), health)
        if any(one.evidence.unsteady for one in engine.assessments.values()):
            # The daemon would not wait a whole pane for its quiet evaluation.
            engine.evaluate(now + min(every, step // 2), {}, health)
        _commit(engine)
        yield now
        if now == until:
            return


def _commit(engine: Engine) -> None:
    while engine.tidy():
        pass
    engine.commit()
