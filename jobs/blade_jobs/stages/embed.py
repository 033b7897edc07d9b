"""Train the model on the driver, then embed the whole graph and each view that the ranker will learn from."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

import numpy as np
import torch

from blade_core.embeddings import Embeddings
from blade_core.graph import Adjacency, Edges, Graph
from blade_core.models.blade import BIAS_COLUMNS, Blade, Neighborhoods
from blade_core.models.blade_training import train_blade
from blade_core.ranking.links import typed_links
from blade_core.ranking.low_rank import low_rank_factors, suits_low_rank
from blade_core.ranking.view import most_linked, node_profiles
from blade_core.retrieval.cells import divide
from blade_core.training import History, weights_of
from blade_jobs.errors import BladeError, InputError
from blade_jobs.settings import Settings
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.split import EMBEDDING_FOLD, choose_queries
from blade_jobs.stages.views import WHOLE, view_name
from blade_jobs.storage.arrays import Arrays, prefixed, save_arrays
from walk_gen.diffusion import diffuse


def choose_device(settings: Settings) -> torch.device:
    if settings.device == "cpu" or (settings.device == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise InputError("device is cuda, but PyTorch finds no CUDA device.\nUse --set device=auto")
    return torch.device("cuda")


def read_sample(job: Job, view: Graph) -> Neighborhoods:
    node, neighbor, weight, outgoing = job.columns("sample", "node", "neighbor", "weight", "outgoing")
    sampled = Edges(node, neighbor, weight)
    sides = (Adjacency.from_edges(sampled.take(side), view.size) for side in (outgoing, ~outgoing))
    return Neighborhoods(*map(view.strengths, sides))


def train(job: Job, edges: Edges, hidden: np.ndarray, keys: np.ndarray) -> tuple[Blade, History | None]:
    settings = job.settings
    view = Graph.from_edges(edges.take(~hidden), keys)
    initial = diffuse(view, settings.blade.dimensions, settings.diffusion, choose_device(settings))
    return train_blade(view, read_sample(job, view), initial, edges.take(hidden), settings.blade, settings.seed)


def lay_out(graph: Graph, embeddings: Embeddings, settings: Settings, low_rank: bool) -> Iterator[Arrays]:
    """The arrays that search, the ranker and pair scoring need, a few at a time to bound memory."""
    device = choose_device(settings)
    if not all(np.isfinite(matrix.sum(axis=1)).all() for matrix in embeddings):
        raise BladeError("training gave embeddings that are not finite.\nLower the learning rates.")
    yield prefixed("embeddings", embeddings._asdict()) | prefixed("out", graph.out._asdict()) | {"keys": graph.keys}
    if graph.size >= settings.retrieval.exact_below:
        yield dict(zip(("centres", "cells"), divide(embeddings, BIAS_COLUMNS, graph.keys, device), strict=True))
    del embeddings
    yield {"profiles": node_profiles(graph)}
    if settings.ranker.enabled:
        yield prefixed("links", typed_links(graph)._asdict()) | {"popular": most_linked(graph)}
        yield prefixed("factors", low_rank_factors(graph, device, low_rank)._asdict())


def embed(job: Job) -> Notes:
    settings, device = job.settings, choose_device(job.settings)
    src, dst, weight, fold = job.columns("links", "src", "dst", "weight", "fold")
    node, key = job.columns("ids", "node", "key")
    edges, keys = Edges(src, dst, weight), key[np.argsort(node)].view(np.uint64)
    model, history = train(job, edges, fold == EMBEDDING_FOLD, keys)
    save_arrays(job.work / "model", prefixed("blade", weights_of(model)))
    low_rank = suits_low_rank(edges)

    def save(name: str, graph: Graph) -> None:
        initial = partial(diffuse, graph, settings.blade.dimensions, settings.diffusion, device)
        for arrays in lay_out(graph, model.embed(graph, initial()), settings, low_rank):
            save_arrays(job.work / name, arrays)

    views = {}
    for number, queries in choose_queries(edges, fold, keys, settings):
        name, hidden = view_name(number), Adjacency.from_edges(edges.take(fold == number), job.size)
        save(name, Graph.from_edges(edges.take(fold != number), keys))
        save_arrays(job.work / name, prefixed("hidden", hidden._asdict()) | {"queries": queries})
        views[name] = len(queries)
    save(WHOLE, Graph.from_edges(edges, keys))
    return {"device": device.type, "history": history and asdict(history), "views": views}
