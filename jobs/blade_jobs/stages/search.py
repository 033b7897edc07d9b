"""Find how many cells of the index a query must probe to reach the wanted recall of exact search."""

from collections.abc import Iterator

import pyarrow as pa

from blade_core.graph.history import WHOLE
from blade_core.hashing import draw
from blade_jobs.spark.tasks import map_batches
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.nearest import EXACT, open_searcher

RECALL_QUERIES = 1000


def search(job: Job) -> Notes:
    shipment = job.ship(WHOLE.name)
    if "cells" not in shipment.files:
        return EXACT
    k, depth, goal = job.settings.k, job.settings.depth, job.settings.retrieval.recall

    def measure(_: Iterator[int]) -> Iterator[pa.RecordBatch]:
        queries = draw(shipment.arrays()["keys"], RECALL_QUERIES, salt=3)
        searcher, recall = open_searcher(shipment, 0, "keep").calibrated(queries, k, depth, goal)
        yield pa.record_batch({"probes": [searcher.probes], "recall": [recall]})

    ((probes, recall),) = map_batches(job.spark, 1, measure, "probes long, recall double").collect()
    return {"search": "ivf", "probes": probes, "recall": recall} if probes else EXACT
