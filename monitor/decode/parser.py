"""What the decoder needs of an encoding."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

from monitor.decode.column import Column
from monitor.decode.reasons import NoEvent

Glance = tuple[list[Column], list[int]]
"""A column per leaf of the shape, and the positions of the bodies that it could not read."""

# Few enough rows that their objects stay in the CPU's cache and in the allocator's free lists.
_CHUNK = 256


class Parser(Protocol):
    """Parses bodies that share one schema."""

    def document(self, body: bytes) -> Any:
        """The whole body as dicts, lists and scalars. A faulty one raises NoEvent."""

    def glance(self, bodies: list[Any]) -> Glance | None:
        """A quick way to the mapped values, if there is one. `document` judges what it leaves."""


Parsers = Callable[[tuple[int, ...]], Parser]
"""A schema's parsers, by Protobuf message indexes. Other formats have none."""


class Refusal:
    def __init__(self, reason: int) -> None:
        self._reason = reason

    def document(self, body: bytes) -> Any:
        raise NoEvent(self._reason)

    def glance(self, bodies: list[Any]) -> None:
        return None


def parse_chunks(
    parse: Callable[[Any], Any], bodies: list[Any], instead: Callable[[int], Any]
) -> Iterator[list[Any]]:
    """Parse each body with no Python step between them. `instead` gets a failed one's position."""
    for start in range(0, len(bodies), _CHUNK):
        unparsed = map(parse, bodies[start : start + _CHUNK])
        chunk: list[Any] = []
        while True:
            try:
                chunk.extend(unparsed)
                break
            except Exception:
                # `extend` keeps what it has, and `map` resumes at the next body.
                chunk.append(instead(start + len(chunk)))
        yield chunk
