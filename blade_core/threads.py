"""Spreading numba kernels, which release the GIL, over the driver's cores."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

# The files that hold a container's CPU time and the period that it is for, under cgroup v2 and under v1.
QUOTA_FILES = ("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """Those that this process may run on, or fewer if its container's quota is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in QUOTA_FILES:
        with suppress(OSError, ValueError):  # no limit is written `max`, or -1
            quota, period = (int(word) for file in files for word in (cgroup / file).read_text().split())
            cores = min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores


def in_threads(work: Callable[[slice], T], count: int, step: int) -> list[T]:
    """The results of `work` on consecutive slices of `count` things, in order. No things make one empty slice."""
    with ThreadPoolExecutor(usable_cores()) as pool:
        return list(pool.map(work, (slice(at, min(at + step, count)) for at in range(0, max(count, 1), step))))
