"""Every node's candidate list, made in Spark tasks."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from blade_core.lists import known_links
from blade_core.ranking.features import BY_EMBEDDING
from blade_jobs.spark.tasks import map_batches
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.nearest import how_searched, prepare_search
from blade_jobs.stages.views import WHOLE, Known, batch, embeddings_in, excluded_in, graph_in, known_in, scored_lists
from blade_jobs.storage.tables import list_column

SLOTS_PER_BATCH = 100_000
SCHEMA = "node int, recs array<int>, scores array<float>, support array<float>"


def candidate_lists(job: Job, known: Known, *folders: str) -> DataFrame:
    """Lists for all nodes, ordered by the embedding score. The array `folders` may add a ranker, or `queries`."""
    shipment, size, depth = job.ship(WHOLE.name, "history", *folders), job.size, min(job.settings.depth, job.size)
    wanted, searched = job.arrays(*folders).get("queries", np.arange(size)), max(depth, BY_EMBEDDING)
    search, step = prepare_search(job, WHOLE, wanted, searched, known), SLOTS_PER_BATCH // searched

    def work(numbers: Iterator[int]) -> Iterator[pa.RecordBatch]:
        arrays, nearest = shipment.arrays(), search()
        everyone, excluded = arrays.get("queries", np.arange(size)), excluded_in(arrays, known)
        for number in numbers:
            queries = batch(everyone, number, step)
            lists = scored_lists(arrays, queries, nearest(queries), excluded, depth)
            if known == "keep":
                own = known_links(graph_in(arrays).out, embeddings_in(arrays), queries, depth)
                lists = own.followed_by(lists, depth)
            support = known_in(arrays).weights_of(np.repeat(queries, lists.nodes.shape[1]), lists.nodes.ravel())
            linked = arrays["profiles"][queries, :2].sum(axis=1) > 0  # nothing is known of an item sold only alone
            present = (lists.nodes >= 0) & linked[:, None]
            columns = [list_column(column, present) for column in (*lists, support.reshape(present.shape))]
            yield pa.record_batch([pa.array(queries, pa.int32()), *columns], ["node", "recs", "scores", "support"])

    return map_batches(job.spark, -(-len(wanted) // step), work, SCHEMA)


def how_ordered(job: Job) -> Notes:
    """What orders the new links of a list, and why if it is not what was asked for."""
    if job.notes["rank"]["ranker"]:
        return {"ordered_by": "ranker", "reason": None}
    untrained = not job.notes["embed"]["trained"]
    reason = "too few edges to learn from" if untrained or job.settings.ranker.enabled else None
    return {"ordered_by": "untrained embeddings" if untrained else "embeddings", "reason": reason}


def published_known(job: Job) -> Known:
    """A ranker that learned from dates places the known links itself."""
    by_dates = job.notes["rank"]["ranker"] and job.notes["split"]["window_days"]
    return "mix" if by_dates and job.settings.known == "keep" else job.settings.known


def recommend(job: Job) -> Notes:
    job.write("candidates", candidate_lists(job, published_known(job), "networks"))
    return {"lists": how_ordered(job), "retrieval": how_searched(job)}
