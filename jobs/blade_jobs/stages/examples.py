"""The ranker's training examples, made in Spark tasks by the code that will later serve it."""

import numpy as np

from blade_core.ranking.examples import Examples, make_examples
from blade_core.ranking.features import BY_EMBEDDING
from blade_jobs.spark.tasks import read_array_batches, write_array_batches
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.search import open_searcher
from blade_jobs.stages.views import batch, hidden_in, view_in

QUERIES_PER_BATCH = 250


def examples(job: Job) -> Notes:
    views, probes = job.notes["embed"]["views"], job.notes["search"]["probes"]
    if not job.settings.ranker.enabled or not views:
        return {"batches": 0}
    shipments = {name: job.ship(name) for name in views}
    plan = [(name, number) for name, count in views.items() for number in range(-(-count // QUERIES_PER_BATCH))]

    def work(at: int) -> Examples:
        name, number = plan[at]
        arrays = shipments[name].arrays()
        queries = batch(arrays["queries"], number, QUERIES_PER_BATCH)
        nearest = open_searcher(shipments[name], probes).top(queries, BY_EMBEDDING)
        return make_examples(view_in(arrays), hidden_in(arrays), queries, nearest)

    write_array_batches(job.spark, len(plan), work, job.work / "examples")
    return {"batches": len(plan)}


def read_examples(job: Job) -> Examples:
    return Examples(*map(np.concatenate, zip(*read_array_batches(job.work / "examples"), strict=True)))
