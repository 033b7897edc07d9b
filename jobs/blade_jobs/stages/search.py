"""FAISS on the executors. The driver never imports it, since FAISS and torch can crash in one process."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa
from filelock import FileLock

from blade_core.hashing import draw
from blade_jobs.spark.tasks import Shipment, map_batches
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.views import WHOLE, Known, embeddings_in, excluded_in

if TYPE_CHECKING:
    from blade_core.retrieval.search import Searcher

RECALL_QUERIES = 1000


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


def search(job: Job) -> Notes:
    """Find how many cells a query must probe to reach the wanted recall of exact search."""
    shipment = job.ship(WHOLE.name)
    if "cells" not in shipment.files:
        return {"search": "exact", "probes": None, "recall": 1.0}
    k, depth, goal = job.settings.k, job.settings.depth, job.settings.retrieval.recall

    def measure(_: Iterator[int]) -> Iterator[pa.RecordBatch]:
        queries = draw(shipment.arrays()["keys"], RECALL_QUERIES, salt=3)
        searcher, recall = open_searcher(shipment, 0, "keep").calibrated(queries, k, depth, goal)
        yield pa.record_batch({"probes": [searcher.probes], "recall": [recall]})

    ((probes, recall),) = map_batches(job.spark, 1, measure, "probes long, recall double").collect()
    return {"search": "ivf" if probes else "exact", "probes": probes or None, "recall": recall}
