"""Number the distinct values of an integer column, without sorting it."""

import numpy as np

from monitor.arrays import Ints
from monitor.jit import kernel

_SCATTER = 0x2545F4914F6CDD1D


@kernel
def factorize(values: Ints) -> tuple[Ints, Ints]:
    """Each value's code, and the distinct values in order of first appearance."""
    codes = np.empty(len(values), np.int64)
    distinct = np.empty(len(values), np.int64)
    count, done, size = 0, 0, 256
    while done < len(values):
        size *= 16
        table = np.full(size, -1, np.int64)
        for code in range(count):
            slot = (distinct[code] * _SCATTER >> 32) & (size - 1)
            while table[slot] >= 0:
                slot = (slot + 1) & (size - 1)
            table[slot] = code
        while done < len(values) and 2 * count < size:
            value = values[done]
            slot = (value * _SCATTER >> 32) & (size - 1)
            while table[slot] >= 0 and distinct[table[slot]] != value:
                slot = (slot + 1) & (size - 1)
            if table[slot] < 0:
                table[slot], distinct[count] = count, value
                count += 1
            codes[done] = table[slot]
            done += 1
    return codes, distinct[:count].copy()
