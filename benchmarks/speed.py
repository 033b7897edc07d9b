"""BLADE beside its peers on one split: wall time, peak memory of the process tree, and HitRate@20 of new links."""

import json
import subprocess
import sys
import tempfile
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any

import pyarrow.compute as pc
import pyarrow.parquet as pq
import typer

from benchmarks.common import BLADE, Data, Results, kept, print_table, split_of
from benchmarks.measure import measure

OURS = {"blade": [], "blade-paper": ["--model", "blade-paper", "--no-ranker"]}
GRIDS: dict[str, list[dict[str, float]]] = {
    "spark_als": [{"alpha": alpha, "regularization": 0.05} for alpha in (30, 100)],
    "implicit_als": [{"alpha": alpha, "regularization": weight} for alpha in (30, 100, 300) for weight in (1, 30)],
    "node2vec": [{"count": 10, "length": 20}, {"count": 5, "length": 10}],
    "rp3beta": [{"alpha": alpha, "beta": beta} for alpha in (0.6, 1.0) for beta in (0.0, 0.2, 0.4)],
}


def hit_rate(lists: Path, held_out: Path) -> float:
    """Over the held-out edges of the sampled sources, if only a sample has lists."""
    edges, sample = pq.read_table(held_out), lists.with_suffix(".sample")
    if sample.exists():
        edges = edges.filter(pc.is_in(edges["src"], pq.read_table(sample)["src"].combine_chunks()))
    listed = pq.read_table(lists, columns=["item_id", "rec_id"]).rename_columns(["src", "dst"])
    return len(listed.join(edges, ["src", "dst"], join_type="left semi")) / len(edges)


def timed(method: str, settings: dict[str, float], split: Path, part_of_work: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        train, lists = split / "train.parquet", Path(folder, "lists.parquet")
        if method in OURS:
            command = [*BLADE, "run", "--edges", train, "--out", folder, "--known", "exclude", *OURS[method]]
            lists = Path(folder, "current", "recommendations")
        else:
            peer = [method, json.dumps(settings), train, lists, *part_of_work]
            command = [sys.executable, "-m", "benchmarks.peers", *peer]
        cost = measure(command, stdout=subprocess.DEVNULL)
        undone = {} if method in OURS else json.loads(lists.with_suffix(".json").read_text())
        figures = {"seconds": cost.seconds + sum(undone.values()), "gigabytes": cost.gigabytes, "undone": undone}
        hit_rates = {part: hit_rate(lists, split / f"{part}.parquet") for part in ("valid", "test")}
        return figures | hit_rates | {"settings": settings, "stages": cost.stages}


def main(
    data: Data,
    results: Results,
    graph: Annotated[list[str], typer.Option(help="A NAME in the folder.")] = ["twitter", "cnr-2000"],  # noqa: B006
    method: Annotated[list[str], typer.Option()] = [*OURS, *GRIDS],  # noqa: B006
    tune_on: Annotated[str | None, typer.Option(help="A smaller graph to choose the peers' settings on.")] = None,
    tune_lists: Annotated[int | None, typer.Option(help="Choose them on the lists of so many nodes alone.")] = None,
    most_lists: Annotated[int | None, typer.Option(help="Time a peer's search on so many nodes alone.")] = None,
    training: Annotated[float | None, typer.Option(help="Time this share of Spark ALS's or node2vec's.")] = None,
) -> None:
    def trial(name: str, its: str, settings: dict[str, float], lists: int | None, share: float | None = None) -> Any:
        part_of_work = {} if its in OURS else {"most-lists": lists, "training": share}
        options = [f"--{key}={value}" for key, value in part_of_work.items() if value]

        def compute() -> dict[str, Any]:
            with split_of(data, name) as split:
                return timed(its, settings, split, options)

        return kept(results / f"{'-'.join([name, its, *map(str, settings.values()), *options])}.json", compute)

    for name in graph:
        rows = []
        for its in method:
            trials = (trial(tune_on or name, its, settings, tune_lists) for settings in GRIDS.get(its, ()))
            best = max(trials, key=itemgetter("valid"))["settings"] if its in GRIDS else {}
            found = trial(name, its, best, most_lists, training)
            seconds = f"{found['seconds']:,.0f} s" + " (extrapolated)" * any(found["undone"].values())
            quality = "partly trained" if found["undone"].get("training") else f"{found['test']:.4f}"
            chosen = ", ".join(f"{key} {value}" for key, value in found["settings"].items())
            rows.append([its, seconds, f"{found['gigabytes']:.1f} GB", quality, chosen or "defaults"])
        print_table(name, ["Method", "Time", "Memory", "HitRate@20", "Settings"], rows)


if __name__ == "__main__":
    typer.run(main)
