"""Train the model on the driver, then embed the whole graph and each view that the ranker will learn from."""

from collections.abc import Iterator

import numpy as np

from blade_core.graph import Adjacency, Edges, Graph
from blade_core.ranking.links import typed_links
from blade_core.ranking.low_rank import low_rank_factors, suits_low_rank
from blade_core.ranking.view import most_linked, node_profiles
from blade_core.retrieval.cells import divide
from blade_jobs.errors import BladeError
from blade_jobs.models.base import Model, choose_device, trainer_for
from blade_jobs.settings import Settings
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.split import EMBEDDING_FOLD, choose_queries
from blade_jobs.stages.views import WHOLE, view_name
from blade_jobs.storage.arrays import Arrays, prefixed, save_arrays


def read_links(job: Job) -> tuple[Edges, np.ndarray, np.ndarray]:
    """All edges, the fold of each, and the nodes' keys."""
    src, dst, weight, fold = job.columns("links", "src", "dst", "weight", "fold")
    node, key = job.columns("ids", "node", "key")
    return Edges(src, dst, weight), fold, key[np.argsort(node)].view(np.uint64)


def lay_out(graph: Graph, fold: int | None, model: Model, settings: Settings, low_rank: bool) -> Iterator[Arrays]:
    """The arrays that search, the ranker and pair scoring need, a few at a time to bound memory."""
    device = choose_device(settings)
    embeddings, published = model.embed(graph, fold)
    if not all(np.isfinite(matrix.sum(axis=1)).all() for matrix in embeddings):
        raise BladeError("training gave embeddings that are not finite.\nLower the learning rates.")
    yield prefixed("embeddings", embeddings._asdict()) | prefixed("published", published)
    if graph.size >= settings.retrieval.exact_below:
        yield dict(zip(("centres", "cells"), divide(embeddings, model.bias_columns, graph.keys, device), strict=True))
    del embeddings, published
    yield prefixed("out", graph.out._asdict()) | {"keys": graph.keys, "profiles": node_profiles(graph)}
    if settings.ranker.enabled:
        yield prefixed("links", typed_links(graph)._asdict()) | {"popular": most_linked(graph)}
        yield prefixed("factors", low_rank_factors(graph, device, low_rank)._asdict())


def embed(job: Job) -> Notes:
    settings = job.settings
    edges, folds, keys = read_links(job)
    low_rank = suits_low_rank(edges)

    def view(fold: int | None) -> Graph:
        return Graph.from_edges(edges if fold is None else edges.take(folds != fold), keys)

    def save(name: str, fold: int | None) -> None:
        for arrays in lay_out(view(fold), fold, model, settings, low_rank):
            save_arrays(job.work / name, arrays)

    model = trainer_for(settings)(job, lambda: view(EMBEDDING_FOLD), edges.take(folds == EMBEDDING_FOLD))
    save_arrays(job.work / "model", prefixed(settings.model, model.weights))
    views = {}
    for fold, queries in choose_queries(edges, folds, keys, settings):
        name, hidden = view_name(fold), Adjacency.from_edges(edges.take(folds == fold), job.size)
        save(name, fold)
        save_arrays(job.work / name, prefixed("hidden", hidden._asdict()) | {"queries": queries})
        views[name] = len(queries)
    save(WHOLE, None)
    return {"device": choose_device(settings).type, "views": views} | model.notes
