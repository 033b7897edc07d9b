"""The default model, trained on the sample that Spark drew."""

from collections.abc import Callable
from dataclasses import asdict

import torch

from blade_core.graph import Adjacency, Edges, Graph
from blade_core.models.blade import BIAS_COLUMNS, Blade, Initial, Neighborhoods
from blade_core.models.blade_training import train_blade
from blade_core.training import weights_of
from blade_jobs.models.base import Model, choose_device
from blade_jobs.models.walks import walk_vectors
from blade_jobs.stages.job import Job, Notes, Warm
from blade_jobs.storage.arrays import section
from walk_gen.diffusion import diffuse


def train(job: Job, training_view: Callable[[], Graph], hidden: Edges) -> Model:
    view, settings = training_view(), job.settings
    model, history = train_blade(
        view, _read_sample(job, view), _initial(job, view), hidden, settings.blade, settings.seed
    )
    return _as_model(job, model, asdict(history) if history else None)


def restored(job: Job, warm: Warm) -> Model:
    model = Blade(job.settings.blade)
    model.load_state_dict({name: torch.from_numpy(array) for name, array in section("blade", warm.weights).items()})
    return _as_model(job, model.to(choose_device(job.settings)), warm.metrics["embedding"]["history"])


def _as_model(job: Job, model: Blade, history: Notes | None) -> Model:
    notes = {"trained": history is not None, "history": history}
    return Model(
        lambda graph, _: (model.embed(graph, _initial(job, graph)), {}), BIAS_COLUMNS, weights_of(model), notes
    )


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
