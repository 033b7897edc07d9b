"""BLADE beside its peers on one split: wall time, peak memory of the process tree, and HitRate@20 of new links."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import pyarrow.compute as pc
import pyarrow.parquet as pq
import typer

from benchmarks.common import BLADE, Data, Results, kept, print_table, split_of
from benchmarks.measure import measure

OURS = {"blade": [], "blade-paper": ["--model", "blade-paper", "--no-ranker"]}
GRIDS: dict[str, list[dict[str, float]]] = {
    "spark_als": [{"alpha": alpha, "regularization": 0.05} for alpha in (5, 30)],
    "implicit_als": [{"alpha": alpha, "regularization": weight} for alpha in (5, 30) for weight in (1, 30)],
    "node2vec": [{"count": 10, "length": 20}, {"count": 5, "length": 10}],
    "rp3beta": [{"alpha": alpha, "beta": beta} for alpha in (0.6, 1.0) for beta in (0.0, 0.2, 0.4)],
}
TUNING_LISTS = 5000


def hit_rate(lists: Path, held_out: Path) -> float:
    """Over the held-out edges of the sampled sources, if only a sample has lists."""
    edges, sample = pq.read_table(held_out), lists.with_suffix(".sample")
    if sample.exists():
        edges = edges.filter(pc.is_in(edges["src"], pq.read_table(sample)["src"].combine_chunks()))
    listed = pq.read_table(lists, columns=["item_id", "rec_id"]).rename_columns(["src", "dst"])
    return len(listed.join(edges, ["src", "dst"], join_type="left semi")) / len(edges)


def timed(method: str, settings: dict[str, float], split: Path, part: str, most_lists: int | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        train, lists = split / "train.parquet", Path(folder, "lists.parquet")
        if method in OURS:
            command = [*BLADE, "run", "--edges", train, "--out", folder, "--known", "exclude", *OURS[method]]
            lists = Path(folder, "current", "recommendations")
        else:
            command = [sys.executable, "-m", "benchmarks.peers", method, json.dumps(settings), train, lists]
            command += ["--most-lists", str(most_lists)] if most_lists else []
        cost = measure(command, stdout=subprocess.DEVNULL)
        rest = 0 if method in OURS else float(lists.with_suffix(".json").read_text())
        figures = {"seconds": cost.seconds + rest, "gigabytes": cost.gigabytes, "extrapolated": rest > 0}
        return figures | {"hit_rate": hit_rate(lists, split / f"{part}.parquet"), "settings": settings}


def tuned(data: Path, results: Path, name: str, method: str) -> dict[str, float]:
    def trial(settings: dict[str, float]) -> dict[str, Any]:
        with split_of(data, name) as split:
            return timed(method, settings, split, "valid", TUNING_LISTS)

    def found(settings: dict[str, float]) -> float:
        file = results / f"tuning-{name}-{method}-{'-'.join(map(str, settings.values()))}.json"
        return float(kept(file, partial(trial, settings))["hit_rate"])

    return max(GRIDS[method], key=found) if method in GRIDS else {}


def main(
    data: Data,
    results: Results,
    graph: Annotated[list[str], typer.Option(help="A NAME in the folder.")] = ["twitter", "cnr-2000"],  # noqa: B006
    method: Annotated[list[str], typer.Option()] = [*OURS, *GRIDS],  # noqa: B006
    tune_on: Annotated[str | None, typer.Option(help="A smaller graph of the same kind to tune the peers on.")] = None,
    most_lists: Annotated[int | None, typer.Option(help="Time a peer's search on so many nodes alone.")] = None,
) -> None:
    def run(name: str, its: str) -> dict[str, Any]:
        settings = tuned(data, results, tune_on or name, its)
        with split_of(data, name) as split:
            return timed(its, settings, split, "test", most_lists)

    for name in graph:
        rows = []
        for its in method:
            found = kept(results / f"speed-{name}-{its}.json", partial(run, name, its))
            seconds = f"{found['seconds']:,.0f} s" + " (extrapolated)" * found["extrapolated"]
            chosen = ", ".join(f"{key} {value}" for key, value in found["settings"].items())
            rows.append(
                [its, seconds, f"{found['gigabytes']:.1f} GB", f"{found['hit_rate']:.4f}", chosen or "defaults"]
            )
        print_table(name, ["Method", "Time", "Memory", "HitRate@20", "Settings"], rows)


if __name__ == "__main__":
    typer.run(main)
