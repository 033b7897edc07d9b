"""Folders of named NumPy arrays, read by memory map and never by pickle."""

import io
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from blade_jobs.storage.location import Location

Arrays = Mapping[str, np.ndarray]


def save_arrays(folder: Location, arrays: Arrays) -> None:
    for name, array in arrays.items():
        with (folder / f"{name}.npy").create() as file:
            # Given the file itself, NumPy would write to it directly, and not say why a write failed.
            np.lib.format.write_array(SimpleNamespace(write=file.write), array, allow_pickle=False)


def load_arrays(folder: Location) -> dict[str, np.ndarray]:
    return {path.stem: map_array(path) for path in folder.fetch().glob("*.npy")}


def map_array(path: Path) -> np.ndarray:
    """Copy-on-write, since numba would compile every kernel a second time for read-only arrays."""
    return np.asarray(np.load(path, mmap_mode="c", allow_pickle=False))


def prefixed(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def section(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    """The inverse of `prefixed`."""
    return {name.removeprefix(f"{prefix}."): array for name, array in arrays.items() if name.startswith(f"{prefix}.")}


def to_bytes(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def from_bytes(data: bytes) -> np.ndarray:
    return np.load(io.BytesIO(data), allow_pickle=False)
