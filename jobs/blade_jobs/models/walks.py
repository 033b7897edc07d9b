"""Walks made in Spark tasks, and streamed back to the driver a batch at a time."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from blade_core.graph import Graph
from blade_jobs.spark.tasks import read_array_batches, ship, write_array_batches
from blade_jobs.stages.job import Job
from blade_jobs.storage.arrays import save_arrays
from walk_gen.walks import AnyWalk, Corpus, Steps, batch_count, walk_batch


@contextmanager
def spark_walks(job: Job, graph: Graph, config: AnyWalk) -> Iterator[Corpus]:
    folder = job.work / f"walks-{uuid.uuid4().hex}"
    save_arrays(folder / "steps", Steps.of(graph, config.directed)._asdict())
    steps = ship(job.spark, folder / "steps")

    def work(numbers: Iterator[int]) -> Iterator[list[np.ndarray]]:
        mapped = Steps(**steps.arrays())
        return ([walk_batch(mapped, config, number)] for number in numbers)

    write_array_batches(job.spark, batch_count(graph.size, config), work, folder / "corpus")
    yield lambda: (walks for (walks,) in read_array_batches(folder / "corpus"))
    (folder / "corpus").delete()  # the steps stay, since Spark serves them to any executor that joins


def walk_vectors(job: Job, graph: Graph, dimensions: int) -> torch.Tensor:
    """Initial embeddings from restart walks and word2vec."""
    from walk_gen.word2vec import as_initial, skip_gram

    with spark_walks(job, graph, job.settings.restart_walks) as corpus:
        return as_initial(skip_gram(corpus, graph.keys, dimensions, job.settings.word2vec, job.settings.seed), graph)
