"""How much memory there is, and how much a graph needs."""

from contextlib import suppress
from pathlib import Path

import psutil

from blade_jobs.errors import InputError
from blade_jobs.settings import Settings

# Of all the processes of a local run, fitted to the two largest runs in docs/performance.md.
FIXED_BYTES = 1.5e9
BYTES_PER_EDGE = 110
MATRICES = 3  # what is alive at once while a graph is embedded, in (nodes, dimensions) float32 matrices


def machine_memory() -> int:
    """Bytes of memory in this machine, or in this container if that is less."""
    limits = [psutil.virtual_memory().total]
    for file in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    return min(limits)


def needed_bytes(nodes: int, edges: int, settings: Settings) -> float:
    widths = {"blade": settings.blade.dimensions, "blade-paper": settings.paper.dimensions}
    width = widths.get(settings.model, 2 * settings.gaussian.dimensions)
    return FIXED_BYTES + BYTES_PER_EDGE * edges + MATRICES * 4 * width * nodes


def check_fit(nodes: int, edges: int, settings: Settings) -> str:
    """Refuse a graph that the driver cannot hold. Returns the estimate in words."""
    needed, there = needed_bytes(nodes, edges, settings) / 1e9, settings.memory_gb or machine_memory() / 1e9
    estimate = f"{nodes:,} items and {edges:,} links need about {needed:.1f} GB, and the driver has {there:.1f} GB"
    if needed > there:
        raise InputError(
            f"{estimate}.\nUse a larger driver, fewer dimensions or a shorter look-back, "
            f"or try anyway with --set memory_gb={needed + 1:.0f}"
        )
    return estimate
