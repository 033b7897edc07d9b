"""Each query's best nodes by embedding: from FAISS in the tasks, or from the driver's CUDA device.

The driver never imports FAISS, since FAISS and torch can crash in one process.
"""

import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from filelock import FileLock

from blade_core.graph.history import Cut
from blade_jobs.models.base import choose_device
from blade_jobs.spark.tasks import Shipment
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.views import Known, embeddings_in, excluded_in
from blade_jobs.storage.arrays import save_arrays

if TYPE_CHECKING:
    from blade_core.retrieval.search import Searcher

MOST_NODES_ON_CUDA = 1_000_000  # exact search takes time with the square of the nodes
EXACT = {"search": "exact", "probes": None, "recall": 1.0}

Nearest = Callable[[np.ndarray], np.ndarray]  # from some queries to their rows of nodes


def on_cuda(job: Job) -> bool:
    return job.size <= MOST_NODES_ON_CUDA and choose_device(job.settings).type == "cuda"


def how_searched(job: Job) -> Notes:
    return EXACT if on_cuda(job) else job.notes["search"]


def prepare_search(job: Job, cut: Cut, queries: np.ndarray, depth: int, known: Known) -> Callable[[], Nearest]:
    """On the driver. A task calls the result once, and can then ask about any of the ascending `queries`."""
    if not on_cuda(job):
        shipment, probes = job.ship(cut.name), job.notes["search"]["probes"]
        return lambda: partial(open_searcher(shipment, probes, known).top, k=depth)
    from blade_core.retrieval.exact import exact_top

    arrays, folder = job.arrays(cut.name), f"nearest-{uuid.uuid4().hex}"
    lists = exact_top(embeddings_in(arrays), queries, depth, excluded_in(arrays, known), choose_device(job.settings))
    save_arrays(job.work / folder, {"queries": queries, "lists": lists})
    return partial(_open_found, job.ship(folder))


def _open_found(shipment: Shipment) -> Nearest:
    found = shipment.arrays()
    return lambda queries: found["lists"][np.searchsorted(found["queries"], queries)]


def open_searcher(shipment: Shipment, probes: int | None, known: Known) -> "Searcher":
    """In a task: a searcher, exact if `probes` is None. One index serves all tasks on a machine."""
    import faiss

    from blade_core.retrieval.search import Searcher, build_index

    arrays = shipment.arrays()
    embeddings = embeddings_in(arrays)
    searcher = Searcher(embeddings, excluded_in(arrays, known))
    if probes is None:
        return searcher
    file = shipment.beside("cells", ".faiss")
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            draft = file.with_suffix(".draft")
            faiss.write_index(build_index(embeddings.target, arrays["cells"], len(arrays["centres"])), str(draft))
            draft.replace(file)
    index = faiss.read_index(str(file), faiss.IO_FLAG_MMAP_IFC)
    return replace(searcher, index=index, centres=arrays["centres"], probes=probes)
