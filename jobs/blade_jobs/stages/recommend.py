"""Every node's candidate list, made in Spark tasks."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from blade_core.embeddings import score_lists
from blade_core.lists import Lists, known_links
from blade_core.ranking.features import BY_EMBEDDING
from blade_core.ranking.ranker import Ranker
from blade_jobs.spark.tasks import map_batches
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.search import open_searcher
from blade_jobs.stages.views import WHOLE, batch, graph_in, view_in
from blade_jobs.storage.arrays import section
from blade_jobs.storage.tables import list_column

SLOTS_PER_BATCH = 100_000
SCHEMA = "node int, recs array<int>, scores array<float>, support array<float>"

# Known links lead the list, are left out, or take their place by score like any other node.
Known = Literal["keep", "exclude", "mix"]


def candidate_lists(job: Job, known: Known, weights: str | None, only: str | None = None) -> DataFrame:
    """Lists for all nodes, or for the `queries` in the array folder called `only`.

    The ranker in the folder called `weights` orders them, or else the embedding score does.
    """
    whole, probes, depth = job.ship(WHOLE), job.notes["search"]["probes"], min(job.settings.depth, job.size)
    model, chosen = job.ship(weights) if weights else None, job.ship(only) if only else None
    size, step = job.size, SLOTS_PER_BATCH // max(depth, BY_EMBEDDING)

    def work(numbers: Iterator[int]) -> Iterator[pa.RecordBatch]:
        arrays, searcher = whole.arrays(), open_searcher(whole, probes, new_only=known != "mix")
        ranker = Ranker(**section("ranker", model.arrays())) if model else None
        everyone = chosen.arrays()["queries"] if chosen else np.arange(size)
        for number in numbers:
            queries = batch(everyone, number, step)
            nearest = searcher.top(queries, max(depth, BY_EMBEDDING))
            if ranker:
                lists = ranker.rank(view_in(arrays), queries, nearest, searcher.excluded, depth)
            else:
                lists = Lists.new(nearest, score_lists(searcher.embeddings, queries, nearest), depth)
            if known == "keep":
                lists = known_links(graph_in(arrays).out, searcher.embeddings, queries, depth).followed_by(lists, depth)
            columns = [list_column(column, lists.nodes >= 0) for column in lists]
            yield pa.record_batch([pa.array(queries, pa.int32()), *columns], ["node", "recs", "scores", "support"])

    count = len(job.arrays(only)["queries"]) if only else size
    return map_batches(job.spark, -(-count // step), work, SCHEMA)


def how_ordered(job: Job) -> Notes:
    """What orders the new links of a list, and why if it is not what was asked for."""
    if job.notes["rank"]["ranker"]:
        return {"ordered_by": "ranker", "reason": None}
    untrained = not job.notes["embed"]["trained"]
    reason = "too few edges to learn from" if untrained or job.settings.ranker.enabled else None
    return {"ordered_by": "untrained embeddings" if untrained else "embeddings", "reason": reason}


def recommend(job: Job) -> Notes:
    job.write("candidates", candidate_lists(job, job.settings.known, "model" if job.notes["rank"]["ranker"] else None))
    return how_ordered(job)
