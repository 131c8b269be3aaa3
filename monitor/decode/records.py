"""Undecoded messages, as columns."""

from collections.abc import Callable
from dataclasses import dataclass

from monitor.arrays import Ints


@dataclass(frozen=True, slots=True)
class Records:
    """Messages in the order in which they were written."""

    values: list[bytes | None]
    """None is a tombstone."""
    offsets: Ints
    stamps: Ints
    """Each record's timestamp, or its time of arrival."""
    keys: Callable[[], list[bytes | None]]
    """Few mappings read keys or headers, so they are unpacked only on request."""
    headers: Callable[[], list[dict[str, bytes | None]]]

    def __len__(self) -> int:
        return len(self.values)
