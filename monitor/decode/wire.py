"""What the Avro and Protobuf walkers share. Each read is checked against the body's end."""

import numpy as np

from monitor.arrays import Bytes, Ints
from monitor.decode.column import as_int
from monitor.jit import kernel


def blank_cells(width: int, count: int) -> tuple[Bytes, Ints, Ints]:
    """The kinds, numbers and lengths of some columns of NULL."""
    shape = (width, count)
    return np.zeros(shape, np.uint8), np.zeros(shape, np.int64), np.zeros(shape, np.int64)


@kernel
def varint(text: Bytes, at: int, end: int) -> tuple[int, int]:
    """The 64 bits, and where they end: past `end` if they are cut short or too many."""
    bits = shift = 0
    while at < end and shift < 64:
        byte = as_int(text[np.uint64(at)])
        bits |= (byte & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return bits, at
    return 0, end + 1


@kernel
def unzigzag(bits: int) -> int:
    return as_int(np.uint64(bits) >> np.uint64(1)) ^ -(bits & 1)


@kernel
def little_endian(text: Bytes, at: int, size: int, is_float: bool) -> int:
    """An integer of up to eight bytes, or the bits of a float widened to 64."""
    bits = 0
    for place in range(min(size, 8)):
        bits |= as_int(text[np.uint64(at + place)]) << 8 * place
    if is_float and size == 4:
        return as_int(np.float64(np.uint32(bits).view(np.float32)).view(np.int64))
    return bits
