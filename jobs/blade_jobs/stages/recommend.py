"""Every node's candidate list, made in Spark tasks."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from blade_core.graph.history import WHOLE
from blade_core.ranking.features import BY_EMBEDDING
from blade_jobs.spark.tasks import map_batches
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.nearest import how_searched, prepare_search
from blade_jobs.stages.views import Known, batch, folders_of, known_in, lists_of
from blade_jobs.storage.candidates import SCHEMA, candidate_rows

SLOTS_PER_BATCH = 100_000


def candidate_lists(job: Job, known: Known, *folders: str) -> DataFrame:
    """Lists for all nodes, ordered by the embedding score. The array `folders` may add a ranker, or `queries`."""
    shipment, size, depth = job.ship(*folders_of(WHOLE), *folders), job.size, min(job.settings.depth, job.size)
    wanted, searched = job.arrays(*folders).get("queries", np.arange(size)), max(depth, BY_EMBEDDING)
    search, step = prepare_search(job, WHOLE, wanted, searched, known), SLOTS_PER_BATCH // searched

    def work(numbers: Iterator[int]) -> Iterator[pa.RecordBatch]:
        arrays, nearest = shipment.arrays(), search()
        everyone = arrays.get("queries", np.arange(size))
        for number in numbers:
            queries = batch(everyone, number, step)
            lists = lists_of(arrays, queries, nearest(queries), known, depth)
            lists.nodes[arrays["profiles"][queries, :2].sum(axis=1) == 0] = -1  # nothing is known of an item sold alone
            yield candidate_rows(queries, lists, known_in(arrays))

    return map_batches(job.spark, -(-len(wanted) // step), work, SCHEMA)


def how_ordered(job: Job) -> Notes:
    """What orders a list, and why if it is not what was asked for."""
    if job.notes["rank"]["ranker"]:
        return {"ordered_by": "ranker", "reason": None}
    if job.of_orders and job.settings.known == "keep":
        return {
            "ordered_by": "cosine",
            "reason": "too few items to learn from" if job.settings.ranker.enabled else None,
        }
    untrained = not job.notes["embed"]["trained"]
    reason = "too few edges to learn from" if untrained or job.settings.ranker.enabled else None
    return {"ordered_by": "untrained embeddings" if untrained else "embeddings", "reason": reason}


def published_known(job: Job) -> Known:
    """A ranker that learned from a history places the known links itself."""
    learned = job.notes["rank"]["ranker"] and job.learns_from_history
    return "mix" if learned and job.settings.known == "keep" else job.settings.known


def recommend(job: Job) -> Notes:
    job.write("candidates", candidate_lists(job, published_known(job), "networks"))
    return {"lists": how_ordered(job), "retrieval": how_searched(job)}
