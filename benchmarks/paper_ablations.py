"""Variants of blade-paper on one graph. They share its walks, and are searched exactly for a sample of sources."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from benchmarks.common import job_on, split_of
from blade_core.graph import Adjacency, Graph
from blade_core.graph.history import WHOLE
from blade_core.hashing import draw
from blade_core.models.config import PaperConfig
from blade_core.models.paper_training import Trained, train_paper
from blade_core.retrieval.exact import exact_top
from blade_jobs.evaluation.judge import HeldOut, K, judge_lists
from blade_jobs.models.paper import initial
from blade_jobs.settings import Settings
from blade_jobs.stages.graph import neighborhood_sizes
from blade_jobs.stages.job import Job
from blade_jobs.stages.links import read_links
from blade_jobs.stages.split import EMBEDDING_FOLD, EMBEDDING_VIEW

SOURCES = 5000


@dataclass
class Side:
    """The training view or the whole graph."""

    job: Job
    graph: Graph
    sizes: np.ndarray
    initials: dict[str, torch.Tensor] = field(default_factory=dict)

    def initial(self, config: PaperConfig) -> torch.Tensor:
        if config.initial not in self.initials:
            self.initials[config.initial] = initial(self.job, self.graph, config)
        return self.initials[config.initial]


class Ablations:
    def __init__(self, job: Job, test: HeldOut) -> None:
        (edges, folds), keys = read_links(job), job.keys()
        self.hidden = edges.take(folds == EMBEDDING_FOLD)
        view = Graph.from_edges(edges.take(folds != EMBEDDING_FOLD), keys)
        self.view = Side(job, view, neighborhood_sizes(job, EMBEDDING_VIEW))
        self.whole = Side(job, Graph.from_edges(edges, keys), neighborhood_sizes(job, WHOLE))
        sources = np.unique(test.source)
        self.test = test.take(np.isin(test.source, sources[draw(sources, SOURCES, salt=0)]))

    def train(self, config: PaperConfig) -> Trained:
        return train_paper(self.view.graph, self.view.sizes, self.view.initial(config), self.hidden, config, seed=0)

    def figures(self, config: PaperConfig) -> dict[str, Any]:
        model, history, seconds = self.train(config)
        graph, queries = self.whole.graph, np.unique(self.test.src[self.test.src >= 0])
        lists = exact_top(
            model.embed(graph, self.whole.sizes, self.whole.initial(config), config),
            queries,
            K,
            Adjacency.empty(graph.size),
            torch.device("cpu"),
        )
        figures = judge_lists(graph, self.test, queries, {"model": lists}, pa.array(range(graph.size)))["methods"][
            "model"
        ]
        return dict(figures, epoch_seconds=seconds, chosen_epoch=history and history.chosen_step)


@contextmanager
def ablations_on(data: Path, name: str, part: str) -> Iterator[Ablations]:
    with split_of(data, name) as split, job_on(split, part, Settings(model="blade-paper"), "graph") as (job, test):
        yield Ablations(job, test)
