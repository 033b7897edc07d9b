"""BLADE as published. Spark gives it sizes and walks; it draws its own neighbourhoods, afresh for each epoch."""

from collections.abc import Callable
from dataclasses import asdict

import torch

from blade_core.embeddings import Embeddings
from blade_core.graph import Edges, Graph
from blade_core.graph.history import Cut
from blade_core.models.config import PaperConfig
from blade_core.models.paper import BIAS_COLUMNS
from blade_core.models.paper_training import train_paper
from blade_core.training import weights_of
from blade_jobs.models.base import Model
from blade_jobs.models.walks import walk_vectors
from blade_jobs.stages.graph import neighborhood_sizes
from blade_jobs.stages.job import Job
from blade_jobs.stages.split import EMBEDDING_VIEW
from blade_jobs.storage.arrays import Arrays
from walk_gen.noise import random_initial


def train(job: Job, training_view: Callable[[], Graph], hidden: Edges) -> Model:
    view, config = training_view(), job.settings.paper
    sizes = neighborhood_sizes(job, EMBEDDING_VIEW)
    model, history, seconds = train_paper(view, sizes, initial(job, view, config), hidden, config, job.settings.seed)

    def embed(graph: Graph, cut: Cut) -> tuple[Embeddings, Arrays]:
        return model.embed(graph, neighborhood_sizes(job, cut), initial(job, graph, config), config), {}

    notes = {"trained": history is not None, "history": history and asdict(history), "device": "cpu"}
    return Model(
        embed, BIAS_COLUMNS, weights_of(model), notes | {"epoch_seconds": [round(took, 2) for took in seconds]}
    )


def initial(job: Job, graph: Graph, config: PaperConfig) -> torch.Tensor:
    if config.initial == "walks":
        return walk_vectors(job, graph, config.dimensions)
    return random_initial(config.initial, graph.keys, config.dimensions)
