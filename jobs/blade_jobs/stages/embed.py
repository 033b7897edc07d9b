"""Train the model on the driver, embed the whole graph, and lay out the arrays that the Spark tasks will read."""

from dataclasses import asdict

import numpy as np
import torch

from blade_core.graph import Adjacency, Edges, Graph
from blade_core.models.blade import BIAS_COLUMNS, Blade, Neighborhoods
from blade_core.models.blade_training import train_blade
from blade_core.retrieval.cells import divide
from blade_core.training import History, weights_of
from blade_jobs.errors import BladeError, InputError
from blade_jobs.settings import Settings
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.split import EMBEDDING_FOLD
from blade_jobs.storage.arrays import prefixed, save_arrays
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


def embed(job: Job) -> Notes:
    settings, device = job.settings, choose_device(job.settings)
    src, dst, weight, fold = job.columns("links", "src", "dst", "weight", "fold")
    node, key = job.columns("ids", "node", "key")
    edges, keys = Edges(src, dst, weight), key[np.argsort(node)].view(np.uint64)
    model, history = train(job, edges, fold == EMBEDDING_FOLD, keys)
    save_arrays(job.work / "model", prefixed("blade", weights_of(model)))

    graph = Graph.from_edges(edges, keys)
    embeddings = model.embed(graph, diffuse(graph, settings.blade.dimensions, settings.diffusion, device))
    if not all(np.isfinite(matrix.sum(axis=1)).all() for matrix in embeddings):
        raise BladeError("training gave embeddings that are not finite.\nLower the learning rates.")
    arrays = embeddings._asdict() | prefixed("out", graph.out._asdict()) | {"keys": keys}
    if graph.size >= settings.retrieval.exact_below:
        arrays["centres"], arrays["cells"] = divide(embeddings, BIAS_COLUMNS, keys, device)
    save_arrays(job.work / "whole", arrays)
    return {"device": device.type, "history": history and asdict(history)}
