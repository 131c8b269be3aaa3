"""Numba, with the project's options and with signatures that the type checker can see."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call and cache the result on disk. Indexes are not bounds-checked."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inline(function: Function) -> Function:
    """A small step of a kernel, pasted into its callers so that arrays pass for free."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be taken in any order, so that its loops can use SIMD."""
    options = {"cache": True, "nogil": True, "error_model": "numpy"}
    return cast(Function, numba.njit(fastmath={"reassoc", "contract"}, **options)(function))
