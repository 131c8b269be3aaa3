"""Pieces of the sentences in findings."""

from collections.abc import Iterable

from monitor.config.task import Task
from monitor.events import Stream
from monitor.times import SECOND, iso


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def source_names(task: Task, stream: Stream) -> str:
    return quoted(source.name for kind, source in task.sources if kind == stream)


def moment(instant: int) -> str:
    return iso(instant - instant % SECOND)


def percent(share: float) -> str:
    """
    >>> percent(0.4567), percent(0.00123), percent(0)
    ('46%', '0.12%', '0%')
    """
    return f"{share:.0%}" if share >= 0.1 else f"{100 * share:.2g}%"
