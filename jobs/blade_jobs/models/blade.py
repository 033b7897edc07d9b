"""The default model, trained on the sample that Spark drew."""

from collections.abc import Callable
from dataclasses import asdict

import torch

from blade_core.embeddings import Embeddings
from blade_core.graph import Adjacency, Edges, Graph
from blade_core.graph.history import Cut
from blade_core.models.blade import BIAS_COLUMNS, Blade, Initial, Neighborhoods
from blade_core.models.blade_training import train_blade
from blade_core.training import weights_of
from blade_jobs.models.base import Model, choose_device
from blade_jobs.models.walks import walk_vectors
from blade_jobs.stages.job import Job, Notes, Warm
from blade_jobs.stages.split import EMBEDDING_VIEW, cuts_of
from blade_jobs.storage.arrays import Arrays, section
from walk_gen.diffusion import diffuse


def train(job: Job, training_view: Callable[[], Graph], hidden: Edges) -> Model:
    view, settings = training_view(), job.settings
    initial = _initial(job, view)
    model, history = train_blade(view, _read_sample(job, view), initial, hidden, settings.blade, settings.seed)
    needed_again = {EMBEDDING_VIEW: initial} if EMBEDDING_VIEW in cuts_of(job) else {}
    return _as_model(job, model, asdict(history) if history else None, needed_again)


def restored(job: Job, warm: Warm) -> Model:
    model = Blade(job.settings.blade)
    model.load_state_dict({name: torch.from_numpy(array) for name, array in section("blade", warm.weights).items()})
    return _as_model(job, model.to(choose_device(job.settings)), warm.metrics["embedding"]["history"], {})


def _as_model(job: Job, model: Blade, history: Notes | None, at_hand: dict[Cut, Initial]) -> Model:
    def embed(graph: Graph, cut: Cut) -> tuple[Embeddings, Arrays]:
        return model.embed(graph, lambda: at_hand.pop(cut, None) or _initial(job, graph)), {}

    return Model(embed, BIAS_COLUMNS, weights_of(model), {"trained": history is not None, "history": history})


def _initial(job: Job, graph: Graph) -> Initial:
    config, device = job.settings.blade, choose_device(job.settings)
    if config.initial == "diffusion":
        return diffuse(graph, config.dimensions, job.settings.diffusion, device)
    vectors = walk_vectors(job, graph, config.dimensions).to(device)
    return vectors, vectors


def _read_sample(job: Job, view: Graph) -> Neighborhoods:
    node, neighbor, weight, outgoing = job.columns("sample", "node", "neighbor", "weight", "outgoing")
    sampled = Edges(node, neighbor, weight)
    sides = (Adjacency.from_edges(sampled.take(side), view.size) for side in (outgoing, ~outgoing))
    return Neighborhoods(*map(view.strengths, sides))
