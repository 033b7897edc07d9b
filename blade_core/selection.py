"""Keeping the best few of many, inside kernels."""

import numpy as np

from blade_core.jit import inner_kernel, kernel


@kernel
def largest(values: np.ndarray, count: int) -> np.ndarray:
    """Positions of the `count` largest values above 0, largest first. Among equals the earlier comes first."""
    kept = np.empty(count, np.float32)
    positions = np.empty(count, np.int32)
    filled, floor = 0, _lower_bound(values, count)
    for position in range(len(values)):
        value = values[position]
        if value > 0 and value >= floor and (filled < count or value > kept[count - 1]):
            filled = min(filled + 1, count)
            slot = filled - 1
            while slot > 0 and kept[slot - 1] < value:
                kept[slot], positions[slot] = kept[slot - 1], positions[slot - 1]
                slot -= 1
            kept[slot], positions[slot] = value, position
    return positions[:filled]


@inner_kernel
def _lower_bound(values: np.ndarray, count: int) -> np.float32:
    """A value that at least `count` others reach, and not many more, found by halving the range's logarithm."""
    if len(values) <= 2 * count:
        return np.float32(0)
    high = np.float32(0)
    for position in range(len(values)):
        high = max(high, values[position])
    bound, low = np.float32(0), high * np.float32(2.0**-16)
    for _ in range(7):
        middle = np.sqrt(low) * np.sqrt(high)
        reached = 0
        for position in range(len(values)):
            reached += values[position] >= middle
        if reached >= count:
            bound = low = middle
        else:
            high = middle
    return bound
