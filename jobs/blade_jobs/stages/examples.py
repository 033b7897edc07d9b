"""The ranker's training examples, made in Spark tasks by the code that will later serve it."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np

from blade_core.ranking.examples import Examples, label
from blade_core.ranking.features import BY_EMBEDDING
from blade_core.ranking.paths import Walk
from blade_core.ranking.recency import describe_any
from blade_jobs.spark.tasks import read_array_batches, write_array_batches
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.nearest import prepare_search
from blade_jobs.stages.split import cuts_of
from blade_jobs.stages.views import Known, batch, excluded_in, folders_of, hidden_in, past_in, view_in

QUERIES_PER_BATCH = 250


def known_in_training(job: Job) -> Known:
    """Only a history can hide a link that is also known, so only then can the ranker learn to place known links."""
    return "mix" if job.learns_from_history and job.settings.known == "keep" else "exclude"


def examples(job: Job) -> Notes:
    counts, known = job.notes["embed"]["views"], known_in_training(job)
    if not job.settings.ranker.enabled or not counts:
        return {"batches": 0}
    shipments = {cut: job.ship(*folders_of(cut), cut.labels) for cut in cuts_of(job)}
    searches = {
        cut: prepare_search(job, cut, job.arrays(cut.labels)["queries"], BY_EMBEDDING, known) for cut in shipments
    }
    plan = [(cut, number) for cut in shipments for number in range(-(-counts[cut.name] // QUERIES_PER_BATCH))]

    def work(numbers: Iterator[int]) -> Iterator[Examples]:
        for cut, its_batches in groupby((plan[at] for at in numbers), itemgetter(0)):
            arrays, nearest = shipments[cut].arrays(), searches[cut]()
            view, excluded, walk = view_in(arrays), excluded_in(arrays, known), Walk.for_graph(len(arrays["keys"]))
            for _, number in its_batches:
                queries = batch(arrays["queries"], number, QUERIES_PER_BATCH)
                candidates = describe_any(view, past_in(arrays), queries, nearest(queries), excluded, walk)
                yield label(candidates, hidden_in(arrays), queries)

    write_array_batches(job.spark, len(plan), work, job.work / "examples")
    return {"batches": len(plan)}


def read_examples(job: Job) -> Examples:
    return Examples(*map(np.concatenate, zip(*read_array_batches(job.at("examples")), strict=True)))
