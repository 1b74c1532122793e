"""Keeps glibc's heap near the size of the live data in a long-running process. Other C libraries lack these calls."""

import ctypes
import gc
import os
import threading
import time
from collections.abc import Callable

from revtrail.process_memory import read_anonymous_bytes

_M_ARENA_MAX = -8
_TRIM_INTERVAL_SECONDS = 1
# The collector counts objects, so it rarely runs for a reference cycle that keeps one large page alive.
_MAX_UNCOLLECTED_GROWTH_RATIO = 1.125


def limit_malloc_arenas() -> None:
    """Use one arena, as each per-thread arena stays at its peak size. Only one thread runs Python at a time."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def trim_heap_in_background() -> None:
    """Periodically collect garbage after growth, and release free pages: `free` releases only the top of the heap."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim.argtypes = [ctypes.c_size_t]
        threading.Thread(target=_trim_forever, args=[malloc_trim], name="heap-trim", daemon=True).start()


def _trim_forever(malloc_trim: Callable[[int], int]) -> None:
    baseline_bytes = read_anonymous_bytes(os.getpid())
    while True:
        time.sleep(_TRIM_INTERVAL_SECONDS)
        malloc_trim(0)
        used_bytes = read_anonymous_bytes(os.getpid())
        if used_bytes > baseline_bytes * _MAX_UNCOLLECTED_GROWTH_RATIO:
            gc.collect()
            malloc_trim(0)
            baseline_bytes = read_anonymous_bytes(os.getpid())
        else:
            baseline_bytes = min(baseline_bytes, used_bytes)
