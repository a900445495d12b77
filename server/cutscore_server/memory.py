"""Freed memory is reused while there is work, and handed back once the server falls quiet."""

import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_libc = ctypes.CDLL(None) if sys.platform == "linux" else None
_is_glibc = hasattr(_libc, "malloc_trim")
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # from malloc.h
_PASSES_BEFORE_A_FULL_ONE = 1000  # of the garbage collector, whose own default is 10


def keep_while_busy() -> None:
    """glibc would return each batch's memory and fault it in again: a tenth of a large call.

    Call this before importing pyarrow, which picks its allocator and starts a thread.
    """
    # Arrow's own allocator keeps what each thread has freed; the system's can be made to return it.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if _libc and _is_glibc:
        _libc.mallopt(_TRIM_THRESHOLD, 128 << 20)
        _libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
        _libc.mallopt(_ARENA_MAX, 1)  # only the main arena can be trimmed in full


def give_back() -> None:
    gc.collect()
    if _libc and _is_glibc:
        _libc.malloc_trim(0)


@contextmanager
def with_few_full_collections() -> Iterator[None]:
    """For work that keeps a million small objects, among which Python would seek cycles in vain."""
    thresholds = gc.get_threshold()
    if thresholds[2] == _PASSES_BEFORE_A_FULL_ONE:  # another call's doing, which it will undo
        yield
        return
    gc.set_threshold(*thresholds[:2], _PASSES_BEFORE_A_FULL_ONE)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
