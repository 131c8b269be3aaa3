"""Numba, with the project's options and with signatures that the type checker can see."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call and cache the result on disk. Indexes are not bounds-checked."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def bare_kernel(function: Function) -> Function:
    """A kernel that allocates nothing. It is spared reference counts, which Numba cannot always
    prune from a branching loop, and which cost an atomic operation each."""
    options = {"cache": True, "nogil": True, "error_model": "numpy"}
    return cast(Function, numba.njit(_nrt=False, **options)(function))


def locked_kernel(function: Function) -> Function:
    """A kernel that keeps the interpreter lock: to read Python's objects, or because it is so
    brief that handing the lock to another thread would cost more than the work."""
    return cast(Function, numba.njit(cache=True, error_model="numpy")(function))


def inline(function: Function) -> Function:
    """A small step of a kernel, pasted into its callers so that arrays pass for free."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be taken in any order, so that its loops can use SIMD."""
    options = {"cache": True, "nogil": True, "error_model": "numpy"}
    return cast(Function, numba.njit(fastmath={"reassoc", "contract"}, **options)(function))


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(hint, [address, word(0), word(3), word(1)])
        return context.get_dummy_value()

    return numba.void(array, numba.int64), generate


prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)
"""In a kernel, start loading an array's element, by flat index. Any index is safe."""
