"""Many byte strings in one buffer, which become Python objects only on request."""

from collections.abc import Iterator, Sequence
from typing import Any, overload

import msgspec
import numpy as np

from monitor.arrays import Bytes, Ints, Mask
from monitor.decode.memory import copy
from monitor.jit import inline, kernel


class Spans(Sequence[bytes | None]):
    def __init__(self, data: Bytes, starts: Ints, sizes: Ints) -> None:
        """`data` is read-only. A size of -1 stands for None."""
        self.data, self.starts, self.sizes = data, starts, sizes

    @classmethod
    def of(cls, values: Sequence[bytes | None]) -> "Spans":
        if isinstance(values, Spans):
            return values
        parts: Sequence[Any] = values if all(values) else [value or b"" for value in values]
        sizes = np.fromiter(map(len, parts), np.int64, len(parts))
        starts = np.cumsum(sizes) - sizes
        if parts is not values:
            sizes[[value is None for value in values]] = -1
        return cls(np.frombuffer(b"".join(parts), np.uint8), starts, sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    @overload
    def __getitem__(self, at: int) -> bytes | None: ...

    @overload
    def __getitem__(self, at: slice | Ints | Mask) -> "Spans": ...

    def __getitem__(self, at: int | slice | Ints | Mask) -> "bytes | Spans | None":
        if isinstance(at, slice | np.ndarray):
            return Spans(self.data, self.starts[at], self.sizes[at])
        start, size = self.starts[at], self.sizes[at]
        return None if size < 0 else self.data[start : start + size].tobytes()

    def __iter__(self) -> Iterator[bytes | None]:
        return iter(self.to_list())

    def to_list(self) -> list[Any]:
        values: list[Any] = msgspec.msgpack.decode(
            _as_msgpack(self.data, self.starts, self.sizes).data
        )
        return values

    def joined(self, lead: bytes = b"") -> tuple[Bytes, Ints]:
        """`lead` and the strings in a new buffer, and their n + 1 bounds. None is empty."""
        return _join(self.data, self.starts, self.sizes, np.frombuffer(lead, np.uint8))

    def start_with(self, prefix: bytes) -> Mask:
        return _start_with(self.data, self.starts, self.sizes, np.frombuffer(prefix, np.uint8))

    def after(self, count: int) -> "Spans":
        """Without the first bytes of each, which all must have."""
        return Spans(self.data, self.starts + count, self.sizes - count)


@inline
def _tag(target: Bytes, at: int, tag: int, size: int) -> None:
    target[at] = tag
    for place in range(4):
        target[at + 1 + place] = size >> 8 * (3 - place) & 0xFF


@kernel
def _as_msgpack(data: Bytes, starts: Ints, sizes: Ints) -> Bytes:
    """One MessagePack array, from which a single call makes all the `bytes`."""
    packed = np.empty(5 + 6 * len(sizes) + sizes.sum(), np.uint8)
    _tag(packed, 0, 0xDD, len(sizes))
    at = 5
    for row in range(len(sizes)):
        if sizes[row] < 0:
            packed[at] = 0xC0
            at += 1
        else:
            _tag(packed, at, 0xC6, sizes[row])
            copy(data, starts[row], packed, at + 5, sizes[row])
            at += 5 + sizes[row]
    return packed[:at]


@kernel
def _join(data: Bytes, starts: Ints, sizes: Ints, lead: Bytes) -> tuple[Bytes, Ints]:
    text = np.empty(len(lead) + len(sizes) + sizes.sum(), np.uint8)
    bounds = np.empty(len(sizes) + 1, np.int64)
    copy(lead, 0, text, 0, len(lead))
    bounds[0] = at = len(lead)
    for row in range(len(sizes)):
        size = max(sizes[row], 0)
        copy(data, starts[row], text, at, size)
        bounds[row + 1] = at = at + size
    return text[:at], bounds


@kernel
def _start_with(data: Bytes, starts: Ints, sizes: Ints, prefix: Bytes) -> Mask:
    found = np.empty(len(sizes), np.bool_)
    for row in range(len(sizes)):
        same = sizes[row] >= len(prefix)
        for place in range(len(prefix) if same else 0):
            same &= data[starts[row] + place] == prefix[place]
        found[row] = same
    return found
