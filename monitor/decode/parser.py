"""What the decoder needs of an encoding."""

from collections.abc import Callable
from typing import Any, Protocol

from monitor.decode.column import Column
from monitor.decode.reasons import NoEvent
from monitor.decode.spans import Spans

Glance = tuple[list[Column], list[int]]
"""A column per leaf of the shape, and the positions of the bodies that it could not read."""


class Parser(Protocol):
    """Parses bodies that share one schema."""

    def document(self, body: bytes) -> Any:
        """The whole body as dicts, lists and scalars. A faulty one raises NoEvent."""

    def glance(self, bodies: Spans) -> Glance | None:
        """A quick way to the mapped values, if there is one. `document` judges what it leaves."""


Parsers = Callable[[tuple[int, ...]], Parser]
"""A schema's parsers, by Protobuf message indexes. Other formats have none."""


class Refusal:
    def __init__(self, reason: int) -> None:
        self._reason = reason

    def document(self, body: bytes) -> Any:
        raise NoEvent(self._reason)

    def glance(self, bodies: Spans) -> None:
        return None
