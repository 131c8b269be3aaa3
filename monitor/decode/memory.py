"""What a kernel does with a stretch of bytes in one step. Nothing here checks bounds."""

import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from monitor.arrays import Bytes
from monitor.decode.column import as_int
from monitor.jit import inline

PADDING = 8
"""With so many spare bytes at a buffer's end, `word_at` is safe anywhere before them."""


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [at])


def _copy_from(_: Any, address: Any, target: Any, at: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        origin = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        destination = _address(context, builder, target, *arguments[1:3])
        cgutils.raw_memcpy(builder, destination, origin, arguments[3], 1)
        return context.get_dummy_value()

    return types.void(types.intp, target, types.int64, types.int64), generate


def _pointer_at(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], cgutils.intp_t.as_pointer()))

    return types.intp(types.intp), generate


def _word_at(_: Any, source: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, source, *arguments)
        word = builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)
        return builder.bswap(word) if sys.byteorder == "little" else word

    return types.int64(source, types.int64), generate


copy_from: Callable[[int, Bytes, int, int], None] = intrinsic(_copy_from)
"""`copy_from(address, target, at, size)`"""

pointer_at: Callable[[int], int] = intrinsic(_pointer_at)
"""The address that is kept at an address."""

word_at: Callable[[Bytes, int], int] = intrinsic(_word_at)
"""The eight bytes from a place on, as a big-endian number."""


@inline
def copy(source: Bytes, start: int, target: Bytes, at: int, size: int) -> None:
    copy_from(as_int(source.ctypes.data) + start, target, at, size)
