"""Every node's candidate list, made in Spark tasks."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from blade_core.embeddings import score_lists
from blade_core.lists import Lists, known_links
from blade_jobs.spark.tasks import map_batches, ship
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.search import calibrate, open_searcher
from blade_jobs.storage.tables import list_column

SLOTS_PER_BATCH = 100_000
SCHEMA = "node int, recs array<int>, scores array<float>, support array<float>"


def recommend(job: Job) -> Notes:
    shipment = ship(job.spark, job.work / "whole")
    retrieval = calibrate(job, shipment)
    size, depth, keep = job.size, min(job.settings.depth, job.size), job.settings.known == "keep"
    step = SLOTS_PER_BATCH // depth

    def work(numbers: Iterator[int]) -> Iterator[pa.RecordBatch]:
        searcher = open_searcher(shipment, retrieval["probes"])
        for number in numbers:
            queries = np.arange(number * step, min((number + 1) * step, size))
            nodes = searcher.top(queries, depth)
            scores = score_lists(searcher.embeddings, queries, nodes)
            lists = Lists(nodes, scores, np.zeros_like(scores)).best(depth)
            if keep:
                lists = known_links(searcher.excluded, searcher.embeddings, queries, depth).followed_by(lists, depth)
            columns = [list_column(column, lists.nodes >= 0) for column in lists]
            yield pa.record_batch([pa.array(queries, pa.int32()), *columns], ["node", "recs", "scores", "support"])

    job.write("candidates", map_batches(job.spark, -(-size // step), work, SCHEMA))
    return retrieval
