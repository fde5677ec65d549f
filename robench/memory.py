"""Keep a long run's memory flat."""

import ctypes
import gc
import os
import platform

import psutil

MOST_BYTES = 1.5 * 2**30
"""Below this, it is not worth the time."""

# oneDNN keeps a kernel for each shape that it has seen, 1,024 of them unless it is told otherwise before its first use.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")


def release_memory() -> None:
    """Models refer to themselves, so only a collection frees them, and glibc keeps what was freed until it is asked."""
    if psutil.Process().memory_info().rss > MOST_BYTES:
        gc.collect()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
