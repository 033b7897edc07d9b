"""The ranker's training examples, made in Spark tasks by the code that will later serve it."""

import numpy as np

from blade_core.ranking.examples import Examples, label
from blade_core.ranking.features import BY_EMBEDDING
from blade_core.ranking.paths import Walk
from blade_core.ranking.recency import describe_any
from blade_jobs.spark.tasks import read_array_batches, write_array_batches
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.search import open_searcher
from blade_jobs.stages.split import cuts_of
from blade_jobs.stages.views import Known, batch, hidden_in, past_in, view_in

QUERIES_PER_BATCH = 250


def known_in_training(job: Job) -> Known:
    """Only a window can hide a link that is also known, so only then can the ranker learn to place known links."""
    return "mix" if job.notes["split"]["window_days"] and job.settings.known == "keep" else "exclude"


def examples(job: Job) -> Notes:
    counts, probes, known = job.notes["embed"]["views"], job.notes["search"]["probes"], known_in_training(job)
    if not job.settings.ranker.enabled or not counts:
        return {"batches": 0}
    shipments = {cut.name: job.ship(cut.name, cut.labels, "history") for cut in cuts_of(job)}
    plan = [(name, number) for name, count in counts.items() for number in range(-(-count // QUERIES_PER_BATCH))]

    def work(at: int) -> Examples:
        name, number = plan[at]
        arrays, searcher = shipments[name].arrays(), open_searcher(shipments[name], probes, known)
        queries, walk = batch(arrays["queries"], number, QUERIES_PER_BATCH), Walk.for_graph(len(arrays["keys"]))
        nearest = searcher.top(queries, BY_EMBEDDING)
        candidates = describe_any(view_in(arrays), past_in(arrays), queries, nearest, searcher.excluded, walk)
        return label(candidates, hidden_in(arrays), queries)

    write_array_batches(job.spark, len(plan), work, job.work / "examples")
    return {"batches": len(plan)}


def read_examples(job: Job) -> Examples:
    return Examples(*map(np.concatenate, zip(*read_array_batches(job.at("examples")), strict=True)))
