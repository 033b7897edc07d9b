"""How numba kernels are compiled."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

import numba

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` on first use, and cache it on disk where the install allows.

    The cache only notices edits to the kernel's own file. After editing a kernel that another file's kernels call,
    delete the `__pycache__` folders.
    """
    return _compile(function)


def inner_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """A kernel that makes no array and returns none. It counts no references, which would cost more than its work."""
    return _compile(function, _nrt=False)


def _compile(function: Callable[P, R], **options: object) -> Callable[P, R]:
    options |= {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # a zipped or read-only install has nowhere to keep the cache
        return numba.njit(**options)(function)
