"""One field's values over many rows. Each keeps its own type: none is inferred from a batch."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from monitor.arrays import Bytes, Ints
from monitor.decode.reasons import MAX_TEXT_BYTES
from monitor.jit import kernel

# INSTANT and WALL_TIME are typed times in microseconds, with a zone and without.
NULL, BOOLEAN, INTEGER, UNSIGNED, FLOAT, INSTANT, WALL_TIME, TEXT, OTHER = range(9)

as_int = cast(Callable[[Any], int], np.int64)
"""In a kernel, `int` would leave a byte unsigned and eight bits wide."""


class Opaque:
    """Stands for a value that no field accepts: a list, an object, or huge or broken text."""


class Column(NamedTuple):
    kinds: Bytes
    numbers: Ints
    """The integer, the float's bits, or where in `text` the value starts."""
    lengths: Ints
    """Meaningful only for TEXT."""
    text: Bytes

    @classmethod
    def of_numbers(cls, kinds: Bytes, numbers: Ints) -> "Column":
        return cls(kinds, numbers, np.zeros(len(kinds), np.int64), np.zeros(0, np.uint8))

    @classmethod
    def absent(cls, count: int) -> "Column":
        return cls.of_numbers(np.zeros(count, np.uint8), np.zeros(count, np.int64))

    def take(self, rows: Ints) -> "Column":
        return Column(self.kinds[rows], self.numbers[rows], self.lengths[rows], self.text)

    def patched(self, rows: Ints, other: "Column") -> "Column":
        """With `other` in place of some rows. This column is used up."""
        self.kinds[rows], self.lengths[rows] = other.kinds, other.lengths
        self.numbers[rows] = other.numbers + len(self.text) * (other.kinds == TEXT)
        if not (other.kinds == TEXT).any():
            return self
        return self._replace(text=np.concatenate([self.text, other.text]))

    def distinct(self) -> tuple[Ints, list[Any]]:
        """Each row's index into a list of the different values, so a rule runs once for each."""
        codes, firsts = _distinct(*self)
        return codes, self.take(firsts).to_list()

    def to_list(self) -> list[Any]:
        floats = self.numbers.view(np.float64).tolist()
        cells = zip(self.kinds.tolist(), self.numbers.tolist(), self.lengths.tolist(), strict=True)
        return [
            real if cell[0] == FLOAT else self._value(*cell)
            for real, cell in zip(floats, cells, strict=True)
        ]

    def _value(self, kind: int, number: int, length: int) -> Any:
        if kind == TEXT and length <= MAX_TEXT_BYTES:
            try:
                return str(self.text.data[number : number + length], "utf-8")
            except UnicodeDecodeError:
                return Opaque
        if kind in (INSTANT, WALL_TIME):
            return np.datetime64(number, "us")
        plain = {NULL: None, BOOLEAN: bool(number), INTEGER: number, UNSIGNED: number % 2**64}
        return plain.get(kind, Opaque)


@kernel
def _distinct(kinds: Bytes, numbers: Ints, lengths: Ints, text: Bytes) -> tuple[Ints, Ints]:
    count = len(kinds)
    bits = 4
    while 1 << bits < 2 * count:
        bits += 1
    # Zero marks a free slot, so pages that few distinct values never touch cost nothing.
    slots = np.zeros(1 << bits, np.int32)
    codes, firsts, found = np.empty(count, np.int64), np.empty(count, np.int64), 0
    for row in range(count):
        kind, number = kinds[row], numbers[row]
        key = np.uint64(0 if kind in (NULL, TEXT, OTHER) else number)
        if kind == TEXT:
            for at in range(np.uint64(number), np.uint64(number + lengths[row])):
                key = key * np.uint64(1_000_003) + np.uint64(text[at])
        slot = np.int64((key * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - bits))
        while slots[slot]:
            other = firsts[slots[slot] - 1]
            same = kinds[other] == kind
            if same and kind == TEXT:
                same = lengths[other] == lengths[row]
                here, there = np.uint64(number), np.uint64(numbers[other])
                for at in range(np.uint64(lengths[row] if same else 0)):
                    same &= text[here + at] == text[there + at]
            elif same and kind != NULL and kind != OTHER:
                same = numbers[other] == number
            if same:
                break
            slot = (slot + 1) & (len(slots) - 1)
        if not slots[slot]:
            firsts[found] = row
            found += 1
            slots[slot] = found
        codes[row] = slots[slot] - 1
    return codes, firsts[:found]
