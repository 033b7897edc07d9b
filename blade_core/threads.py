"""Spreading numba kernels, which release the GIL, over the driver's cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def in_threads(work: Callable[[slice], T], count: int, step: int) -> list[T]:
    """The results of `work` on consecutive slices of `count` things, in order. No things make one empty slice."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(work, (slice(at, min(at + step, count)) for at in range(0, max(count, 1), step))))
