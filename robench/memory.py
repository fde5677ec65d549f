"""Keep a long run's memory flat."""

import ctypes
import gc
import os
import platform

import psutil

GROWTH_BYTES = 256 * 2**20
"""Less is not worth the time that a collection takes."""
_after_release = 0

# oneDNN keeps a kernel for each shape that it has seen, 1,024 of them unless it is told otherwise before its first use.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")


def release_memory() -> None:
    """Models refer to themselves, so only a collection frees them, and glibc keeps what was freed until it is asked."""
    global _after_release
    if psutil.Process().memory_info().rss > _after_release + GROWTH_BYTES:
        gc.collect()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
        _after_release = psutil.Process().memory_info().rss
