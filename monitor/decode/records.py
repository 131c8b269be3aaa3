"""Undecoded messages, as columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from monitor.arrays import Ints


@dataclass(frozen=True, slots=True)
class Records:
    """Messages in the order in which they were written."""

    values: Sequence[bytes | None]
    """None is a tombstone. `Spans` are the quickest to decode."""
    offsets: Ints
    stamps: Ints
    """Each record's timestamp, or its time of arrival. Negative if it has none."""
    keys: Callable[[], list[bytes | None]]
    """Few mappings read keys or headers, so they are unpacked only on request."""
    headers: Callable[[], list[dict[str, bytes | None]]]
    longest: int | None = None
    """No value has more bytes than this. A source that knows saves the decoder a pass."""

    def __len__(self) -> int:
        return len(self.values)
