"""The data sets, their split and the Markdown tables that the benchmarks share."""

import json
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

BLADE = [sys.executable, "-m", "blade_jobs"]


def read_edges(folder: Path, name: str) -> np.ndarray:
    """The distinct (src, dst) rows of NAME.parquet, in ascending order and without self-loops."""
    table = pq.read_table(folder / f"{name}.parquet")
    edges = np.unique(np.column_stack([table["src"], table["dst"]]), axis=0)
    return edges[edges[:, 0] != edges[:, 1]]


def write_split(edges: np.ndarray, folder: Path) -> None:
    """train, valid and test.parquet: 75%, 5% and 20% of NumPy's permutation with seed 0."""
    shuffled = edges[np.random.default_rng(0).permutation(len(edges))]
    train_end, valid_end = int(0.75 * len(edges)), int(0.8 * len(edges))
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in {
        "train": slice(train_end),
        "valid": slice(train_end, valid_end),
        "test": slice(valid_end, None),
    }.items():
        pq.write_table(pa.table(dict(zip(("src", "dst"), shuffled[rows].T, strict=True))), folder / f"{name}.parquet")


def evaluation(data: Path, name: str, part: str, result: Path, *options: str) -> dict[str, Any]:
    """`blade evaluate` on a data set's split. The `result` file is kept, and read instead if it is already there."""
    if not result.exists():
        split = result.parent / name
        write_split(read_edges(data, name), split)
        command = [*BLADE, "evaluate", "--edges", split / "train.parquet", "--test", split / f"{part}.parquet"]
        result.write_bytes(subprocess.check_output([*map(str, command), "--json", *options]))
    return dict(json.loads(result.read_text()))


def hit_and_mrr(figures: dict[str, Any], k: int = 20) -> str:
    return " / ".join(f"{figures[f'{metric}@{k}']['value']:.4f}" for metric in ("hit_rate", "mrr"))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
