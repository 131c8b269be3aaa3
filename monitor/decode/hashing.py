"""XXH3-128 of many short texts."""

import ctypes
import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from xxhash import _xxhash, xxh3_128_digest  # type: ignore[attr-defined]

from monitor.arrays import Bytes, Ints, Words
from monitor.decode.column import Column
from monitor.jit import kernel

# Calling the xxhash module's C function from a kernel saves a bytes object and a Python call per
# id. Where it is not exported, or returns its two words some other way, the module does the work.
_FUNCTION = getattr(ctypes.CDLL(_xxhash.__file__), "XXH3_128bits", None)
_ADDRESS = ctypes.cast(_FUNCTION, ctypes.c_void_p).value if _FUNCTION else None


def hash_texts(column: Column) -> Words:
    """Shape (n, 2), high word first."""
    if _ADDRESS and sys.platform != "win32":
        return _hash(_ADDRESS, column.text, column.numbers, column.lengths)
    spans = zip(column.numbers.tolist(), column.lengths.tolist(), strict=True)
    digests = b"".join(xxh3_128_digest(column.text[at : at + size].data) for at, size in spans)
    return np.frombuffer(digests, ">u8").astype(np.uint64).reshape(-1, 2)


@intrinsic  # type: ignore[untyped-decorator]
def _call(_typing: Any, address: Any, start: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        function = ir.FunctionType(ir.LiteralStructType([word, word]), [word, word])
        pair = builder.call(builder.inttoptr(arguments[0], function.as_pointer()), arguments[1:])
        words = [builder.extract_value(pair, place) for place in (0, 1)]
        return context.make_tuple(builder, signature.return_type, words)

    return types.UniTuple(types.uint64, 2)(types.int64, types.int64, types.int64), generate


@kernel
def _hash(address: int, text: Bytes, starts: Ints, lengths: Ints) -> Words:
    hashes = np.empty((len(starts), 2), np.uint64)
    base = np.int64(text.ctypes.data)
    for row in range(len(starts)):
        hashes[row, 1], hashes[row, 0] = _call(address, base + starts[row], lengths[row])
    return hashes
