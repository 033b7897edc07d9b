"""What the KL pair and the node2vec score would add to the ranker, and what they would cost."""

import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
import typer

from benchmarks.common import Data, Results, job_on, kept, print_table, split_of
from benchmarks.gaussian_experiment import HADAMARD_SETTINGS, node2vec
from blade_core.evaluation.metrics import ranking_metrics, ranks_of
from blade_core.graph.history import WHOLE
from blade_core.lists import Lists
from blade_core.models.gaussian import kl_pairs, train_gaussians
from blade_core.ranking.examples import Examples, label
from blade_core.ranking.features import BY_EMBEDDING, CANDIDATE_COLUMNS, Candidates, describe
from blade_core.ranking.paths import Walk
from blade_core.ranking.ranker_training import train_ranker
from blade_core.retrieval.exact import exact_top
from blade_jobs.evaluation.judge import rows_of
from blade_jobs.settings import Settings, load_settings
from blade_jobs.stages.split import cuts_of
from blade_jobs.stages.views import graph_in, hidden_in, view_in
from blade_jobs.storage.arrays import Arrays
from walk_gen.walks import all_walks

VARIANTS = {"default": [], "with the KL pair": [0, 1], "with the node2vec score": [2]}


def widened(arrays: Arrays, queries: np.ndarray, seconds: dict[str, float]) -> Candidates:
    """A view's candidates, with three more feature columns learned from that view alone."""
    graph, view, settings = graph_in(arrays), view_in(arrays), load_settings(assignments=HADAMARD_SETTINGS)
    nearest = exact_top(view.embeddings, queries, BY_EMBEDDING, graph.out, torch.device("cpu"))
    candidates = describe(view, queries, nearest, graph.out, Walk.for_graph(graph.size))
    src, dst = queries[np.nonzero(candidates.nodes >= 0)[0]], candidates.nodes[candidates.nodes >= 0]
    started = time.perf_counter()
    gaussians = train_gaussians(partial(all_walks, graph, settings.node2vec), graph.keys, settings.gaussian, 0)
    between = time.perf_counter()
    vectors = node2vec(graph, settings)
    seconds["with the KL pair"] += between - started
    seconds["with the node2vec score"] += time.perf_counter() - between
    extra = np.log1p(kl_pairs(gaussians, src, dst)), np.einsum("ij,ij->i", vectors[src], vectors[dst])
    return candidates._replace(features=np.column_stack([candidates.features, *extra]))


def trial(data: Path, name: str) -> dict[str, list[float]]:
    seconds, figures = dict.fromkeys(VARIANTS, 0.0), {}
    with split_of(data, name) as split, job_on(split, "valid", Settings(), "embed") as (job, test):
        views, whole = (job.arrays(cut.name, cut.labels) for cut in cuts_of(job)), job.arrays(WHOLE.name)
        parts = [label(widened(view, view["queries"], seconds), hidden_in(view), view["queries"]) for view in views]
        examples = Examples(*map(np.concatenate, zip(*parts, strict=True)))
        queries = np.unique(test.src[test.src >= 0]).astype(np.int64)
        candidates, rows = widened(whole, queries, seconds), rows_of(queries, test.src, job.size)
        for variant, extra in VARIANTS.items():
            columns = [*range(CANDIDATE_COLUMNS), *(CANDIDATE_COLUMNS + at for at in extra)]
            narrowed = examples._replace(features=examples.features.take(columns, axis=2))
            trained = train_ranker(narrowed, whole["keys"], job.settings.ranker, 0, torch.device("cpu"))
            assert trained, "the graph is too small"
            scores = trained[0].scores(candidates._replace(features=candidates.features.take(columns, axis=1)))
            found = ranking_metrics(
                ranks_of(Lists.new(candidates.nodes, scores, 20).nodes, rows, test.dst), test.source
            )
            figures[variant] = [found["hit_rate@20"].value, found["mrr@20"].value, seconds[variant]]
    return figures


def main(data: Data, results: Results, graph: list[str] = ["wiki-vote", "amazon-photo"]) -> None:  # noqa: B006
    found = {name: kept(results / f"extra-features-{name}.json", partial(trial, data, name)) for name in graph}
    rows = (
        [variant, *("{:.4f} / {:.4f}, +{:.0f} s".format(*found[name][variant]) for name in graph)]
        for variant in VARIANTS
    )
    print_table("Validation HitRate@20 / MRR@20, and the time added", ["Ranker", *graph], rows)


if __name__ == "__main__":
    typer.run(main)
