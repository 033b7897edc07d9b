"""How much of each top 10 survives more input: for edges with a warm start, and for orders with steadiness."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import typer

from benchmarks.common import BLADE, Data, Results, kept, print_table, read_edges

NIGHTS = [
    "2011-09-13",
    "2011-09-15",
    "2011-09-16",
    "2011-09-17",
    "2011-09-19",
    "2011-09-20",
    "2011-09-21",
    "2011-09-22",
]
RETAIL = {"order": "InvoiceNo", "item": "StockCode", "time": "InvoiceDate", "customer": "CustomerID"}


def top_tens(out: Path) -> pa.Table:
    table = out / "current" / "recommendations"
    return pq.read_table(table, columns=["item_id", "rec_id"], filters=[("rank", "<=", 10)])


def surviving(old: pa.Table, new: pa.Table) -> float:
    """Over every item of the earlier run."""
    return len(old.join(new, ["item_id", "rec_id"], join_type="left semi")) / len(old)


def run(options: Sequence[object], out: Path) -> float:
    subprocess.run(list(map(str, [*BLADE, "run", *options, "--out", out])), check=True, capture_output=True)
    return float(sum(json.loads((out / "current" / "manifest.json").read_text())["stage_seconds"].values()))


def two_nights(first: Sequence[object], second: Sequence[object]) -> dict[str, Any]:
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        yesterday = Path(folder, "yesterday")
        run(first, yesterday)
        for name, days in {"cold": 0, "warm": 7}.items():
            today = shutil.copytree(yesterday, Path(folder, name), symlinks=True)
            seconds = run([*second, "--set", f"warm_start_days={days}"], today)
            figures[name] = [surviving(top_tens(yesterday), top_tens(today)), seconds]
    return figures


def on_edges(data: Path, name: str, known: str) -> dict[str, Any]:
    edges = np.random.default_rng(0).permutation(read_edges(data, name))
    with tempfile.TemporaryDirectory() as folder:
        earlier = edges[: int(len(edges) / 1.01)]
        pq.write_table(pa.table({"src": earlier[:, 0], "dst": earlier[:, 1]}), f"{folder}/earlier.parquet")
        files = f"{folder}/earlier.parquet", data / f"{name}.parquet"
        return two_nights(*(["--edges", file, "--known", known] for file in files))


def later_pairs(file: Path, day: str) -> pd.Series:
    """What each pair of the 14 days from `day` counts for, by the measure of docs/evaluation.md."""
    lines = pd.read_csv(file, dtype={"InvoiceNo": str, "StockCode": str}, parse_dates=["InvoiceDate"])
    lines = lines[lines["Quantity"] > 0].drop_duplicates(["InvoiceNo", "StockCode"])
    lines["others"] = lines.groupby("InvoiceNo")["StockCode"].transform("size") - 1
    lines["day"] = (lines["InvoiceDate"] - pd.Timestamp(day)).dt.days
    lines = lines[(lines["others"] < 100) & lines["day"].between(-84, 13)]
    later = lines[lines["day"] >= 0]
    pairs = later.merge(later[["InvoiceNo", "StockCode"]], on="InvoiceNo").query("StockCode_x != StockCode_y")
    sales = pairs["StockCode_y"].map(lines["StockCode"].value_counts())
    return (1 / pairs["others"] / np.sqrt(sales + 10)).groupby([pairs["StockCode_x"], pairs["StockCode_y"]]).sum()


def on_orders(file: Path) -> list[list[object]]:
    """For each later night: what survives by default and with no steadiness, and the ratio of their quality."""
    options = ["--orders", file, *(f"--set=input.columns.{role}={name}" for role, name in RETAIL.items())]
    rows: list[list[object]] = []
    before: list[pa.Table] = []
    with tempfile.TemporaryDirectory() as folder:
        for day in NIGHTS:
            run([*options, "--as-of", day], Path(folder, "steady"))
            fresh = shutil.copytree(Path(folder, "steady"), Path(folder, day), symlinks=True)
            run([*options, "--as-of", day, "--set=orders.steadiness=0"], fresh)
            tonight, truth = [top_tens(Path(folder, "steady")), top_tens(fresh)], later_pairs(file, day)
            found = [truth.reindex(pd.MultiIndex.from_frame(lists.to_pandas())).sum() for lists in tonight]
            if before:
                rows.append([day, *map(surviving, before, tonight), found[0] / found[1]])
            before = tonight
            shutil.rmtree(fresh)
    return rows


def main(data: Data, results: Results, graph: list[str] = ["amazon-photo"]) -> None:  # noqa: B006
    if (orders := data / "online-retail.csv.gz").exists():
        nights = kept(results / "steadiness-orders.json", partial(on_orders, orders))
        header = ["Night", "Default", "orders.steadiness=0", "Quality of the default against that"]
        print_table(
            "Share of each top 10 that survives", header, ([day, *map("{:.1%}".format, its)] for day, *its in nights)
        )
    cases = {
        f"{name}, known {known}": partial(on_edges, data, name, known)
        for name in graph
        for known in ("keep", "exclude")
    }
    found = {
        case: kept(results / f"steadiness-{case.replace(', known ', '-')}.json", its) for case, its in cases.items()
    }
    rows = (
        [case, *("{:.1%}, {:.0f} s".format(*its[name]) for name in ("cold", "warm"))] for case, its in found.items()
    )
    print_table("Share of each top 10 that survives, and the stages' time", ["Input", "Default", "Warm start"], rows)


if __name__ == "__main__":
    typer.run(main)
