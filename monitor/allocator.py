"""Let the C library reuse the memory of one batch for the next.

By default glibc hands large blocks back to the kernel as they are freed, and faulting them in
again for every batch can cost a fifth of the join's time.
"""

import ctypes

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -3, -4, -8
_LIBC = ctypes.CDLL(None)
_GLIBC = hasattr(_LIBC, "malloc_trim")


def keep_freed_memory(*, any_size: bool = False) -> None:
    """Call it before threads start. Blocks over 32 MiB are still handed back, unless `any_size`."""
    if _GLIBC and any_size:
        _LIBC.mallopt(_MMAP_MAX, 0)
    if _GLIBC:
        _LIBC.mallopt(_MMAP_THRESHOLD, 32 << 20)
        _LIBC.mallopt(_TRIM_THRESHOLD, 256 << 20)
        # The top of a thread's own arena is never trimmed, so each would keep its largest scrape.
        _LIBC.mallopt(_ARENA_MAX, 1)


def return_freed_memory() -> None:
    """Call now and then, so that a quiet process does not keep a busy one's memory."""
    if _GLIBC:
        _LIBC.malloc_trim(0)
