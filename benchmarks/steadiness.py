"""How much of each top 10 survives 1% more input, with and without a warm start."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import typer

from benchmarks.common import BLADE, Data, Results, kept, print_table, read_edges


def surviving(before: Path, after: Path) -> float:
    """Over every item of the earlier run."""
    old, new = (
        pq.read_table(out / "current" / "recommendations", columns=["item_id", "rec_id"], filters=[("rank", "<=", 10)])
        for out in (before, after)
    )
    return len(old.join(new, ["item_id", "rec_id"], join_type="left semi")) / len(old)


def two_nights(first: Sequence[object], second: Sequence[object]) -> dict[str, Any]:
    def run(options: Sequence[object], out: Path) -> float:
        subprocess.run(list(map(str, [*BLADE, "run", *options, "--out", out])), check=True, capture_output=True)
        return float(sum(json.loads((out / "current" / "manifest.json").read_text())["stage_seconds"].values()))

    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        yesterday = Path(folder, "yesterday")
        run(first, yesterday)
        for name, days in {"cold": 0, "warm": 7}.items():
            today = shutil.copytree(yesterday, Path(folder, name), symlinks=True)
            seconds = run([*second, "--set", f"warm_start_days={days}"], today)
            figures[name] = [surviving(yesterday, today), seconds]
    return figures


def on_edges(data: Path, name: str, known: str) -> dict[str, Any]:
    edges = np.random.default_rng(0).permutation(read_edges(data, name))
    with tempfile.TemporaryDirectory() as folder:
        earlier = edges[: int(len(edges) / 1.01)]
        pq.write_table(pa.table({"src": earlier[:, 0], "dst": earlier[:, 1]}), f"{folder}/earlier.parquet")
        files = f"{folder}/earlier.parquet", data / f"{name}.parquet"
        return two_nights(*(["--edges", file, "--known", known] for file in files))


def on_orders(data: Path) -> dict[str, Any]:
    """Two more days of online-retail are 1.1% more lines."""
    names = {"order": "InvoiceNo", "item": "StockCode", "time": "InvoiceDate"}
    options = ["--orders", data / "online-retail.csv.gz", *(f"--set=input.columns.{k}={v}" for k, v in names.items())]
    return two_nights(*([*options, "--as-of", day] for day in ("2011-09-13", "2011-09-15")))


def main(data: Data, results: Results, graph: list[str] = ["amazon-photo"]) -> None:  # noqa: B006
    cases = {
        f"{name}, known {known}": partial(on_edges, data, name, known)
        for name in graph
        for known in ("keep", "exclude")
    }
    if (data / "online-retail.csv.gz").exists():
        cases["online-retail"] = partial(on_orders, data)
    found = {
        case: kept(results / f"steadiness-{case.replace(', known ', '-')}.json", run) for case, run in cases.items()
    }
    rows = (
        [case, *("{:.1%}, {:.0f} s".format(*its[name]) for name in ("cold", "warm"))] for case, its in found.items()
    )
    print_table("Share of each top 10 that survives, and the stages' time", ["Input", "Default", "Warm start"], rows)


if __name__ == "__main__":
    typer.run(main)
