"""The tables of docs/quality.md."""

from typing import get_args

import typer

from benchmarks.common import Data, Part, Results, evaluation, hit_and_mrr, print_table
from blade_core.ranking.features import FeatureGroup

GRAPHS = ["wiki-vote", "dblp", "cora", "cit-hepth", "amazon-photo", "twitter"]
ABLATED = ("wiki-vote", "dblp", "cora", "amazon-photo")
METHODS = ["model", "embeddings", "rp3beta", "resource_allocation", "popularity"]


def main(data: Data, results: Results, graph: list[str] = GRAPHS, part: Part = "test") -> None:
    found = {
        name: evaluation(data, name, part, results / f"{name}-{part}.json", *(["--ablate"] if name in ABLATED else []))
        for name in graph
    }
    for key, title in (("known_removed", "Known links removed"), ("known_left_in", "Known links left in")):
        rows = ([name, *(hit_and_mrr(result[key]["methods"][m]) for m in METHODS)] for name, result in found.items())
        print_table(f"{title}: HitRate@20 / MRR@20", ["Graph", *METHODS], rows)

    rules = ["model", "embeddings", "degree_rule"]
    rows = ([name, *(f"{result['direction']['auc'][rule]:.4f}" for rule in rules)] for name, result in found.items())
    print_table("Direction AUC", ["Graph", *rules], rows)

    ablated = {name: found[name]["known_removed"]["methods"] for name in found if name in ABLATED}
    variants = ["model", *(f"without_{group}" for group in get_args(FeatureGroup))]
    rows = ([variant, *(hit_and_mrr(methods[variant]) for methods in ablated.values())] for variant in variants)
    print_table("Ablation: HitRate@20 / MRR@20", ["Ranker", *ablated], rows)


if __name__ == "__main__":
    typer.run(main)
