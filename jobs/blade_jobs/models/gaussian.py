"""Gaussian embeddings. They have no weights that carry over, so each view is learned from its own walks."""

from collections.abc import Callable

from blade_core.embeddings import Embeddings
from blade_core.graph import Edges, Graph
from blade_core.graph.history import Cut
from blade_core.models.gaussian import train_gaussians
from blade_jobs.models.base import Model
from blade_jobs.models.walks import spark_walks
from blade_jobs.stages.job import Job
from blade_jobs.storage.arrays import Arrays


def train(job: Job, training_view: Callable[[], Graph], hidden: Edges) -> Model:
    settings = job.settings

    def embed(graph: Graph, _: Cut) -> tuple[Embeddings, Arrays]:
        with spark_walks(job, graph, settings.node2vec) as corpus:
            gaussians = train_gaussians(corpus, graph.keys, settings.gaussian, settings.seed)
        return gaussians.embeddings(), gaussians._asdict()

    return Model(embed, settings.gaussian.dimensions + 2, {}, {"trained": True, "history": None, "device": "cpu"})
