"""What the embed stage needs from a model."""

import importlib
import importlib.util
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from blade_core.embeddings import Embeddings
from blade_core.graph import Edges, Graph
from blade_core.graph.history import Cut
from blade_core.threads import usable_cores
from blade_jobs.errors import InputError
from blade_jobs.settings import Settings
from blade_jobs.stages.job import Job, Notes
from blade_jobs.storage.arrays import Arrays

if TYPE_CHECKING:
    import torch

MODULES = {"blade": "blade", "blade-paper": "paper", "gaussian": "gaussian"}


class Model(NamedTuple):
    # From a graph and what it lacks: its embeddings, and more columns to publish.
    embed: Callable[[Graph, Cut], tuple[Embeddings, Arrays]]
    bias_columns: int
    weights: Arrays
    notes: Notes  # holds `trained`, and the training's `history`


# From the training view, made on demand, and the edges hidden from it.
Trainer = Callable[[Job, Callable[[], Graph], Edges], Model]


def check_runnable(settings: Settings) -> None:
    """Refuse a model or a device that this machine cannot run."""
    if settings.device == "cuda":
        choose_device(settings)
    if settings.model == "blade-paper" and not importlib.util.find_spec("dgl"):
        raise InputError(
            "the model blade-paper needs DGL, which is not installed.\n"
            "Install BLADE with its `paper` extra: in a checkout, pip install '.[paper]'"
        )


def trainer_for(settings: Settings) -> Trainer:
    trainer: Trainer = importlib.import_module(f"blade_jobs.models.{MODULES[settings.model]}").train
    return trainer


def choose_device(settings: Settings) -> "torch.device":
    import torch

    torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
    if settings.device == "cpu" or (settings.device == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise InputError("device is cuda, but PyTorch finds no CUDA device.\nUse --set device=cpu")
    return torch.device("cuda")
