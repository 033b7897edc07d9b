"""Randomness as a function of a key, so that row order and partitioning change nothing."""

from typing import Any

import numpy as np

from blade_core.jit import kernel

_GOLDEN = 0x9E3779B97F4A7C15


def _mix(bits: Any) -> Any:
    """The SplitMix64 mixer, for a uint64 or an array of them."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


_mix_one = kernel(_mix)


def rehash(keys: np.ndarray, salt: int) -> np.ndarray:
    """Fresh uint64 hashes of 64-bit `keys`, independent for each `salt`."""
    return _mix(keys.astype(np.uint64) + np.uint64((salt + 1) * _GOLDEN % 2**64))


@kernel
def next_uniform(states: np.ndarray, stream: int) -> float:
    """The next number in [0, 1) of the stream whose uint64 state is `states[stream]`."""
    states[stream] += np.uint64(_GOLDEN)
    return (_mix_one(states[stream]) >> np.uint64(11)) / 2.0**53


def to_uniform(hashes: np.ndarray) -> np.ndarray:
    """float32 numbers strictly between 0 and 1."""
    return ((hashes >> np.uint64(41)).astype(np.float32) + 0.5) / 2**23


def random_uniform(keys: np.ndarray, width: int, salt: int) -> np.ndarray:
    """A (keys, width) matrix of numbers between 0 and 1, each row decided by its key alone."""
    salted = rehash(keys, salt)
    return np.stack([to_uniform(rehash(salted, column)) for column in range(width)], axis=1)


def draw(keys: np.ndarray, count: int, salt: int) -> np.ndarray:
    """Positions of up to `count` keys, a uniform sample in random order that changes little when keys are added."""
    hashes = rehash(keys, salt)
    chosen = np.argpartition(hashes, count)[:count] if count < len(keys) else np.arange(len(keys))
    return chosen[np.argsort(hashes[chosen], kind="stable")]


def random_signs(keys: np.ndarray, width: int, salt: int) -> np.ndarray:
    """A (keys, width) int8 matrix of +1 and -1, each row decided by its key alone."""
    words = np.stack([rehash(rehash(keys, salt), word) for word in range(-(-width // 64))], axis=1)
    bits = np.unpackbits(words.view(np.uint8), axis=1, count=width)
    return bits.view(np.int8) * 2 - 1
