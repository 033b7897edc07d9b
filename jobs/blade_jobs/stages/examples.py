"""The ranker's training examples, made in Spark tasks by the code that will later serve it."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from blade_core.ranking.examples import Examples, make_examples
from blade_core.ranking.features import BY_EMBEDDING
from blade_jobs.spark.tasks import map_batches
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.search import open_searcher
from blade_jobs.stages.views import batch, hidden_in, view_in
from blade_jobs.storage.arrays import from_bytes, to_bytes
from blade_jobs.storage.tables import read_batches

QUERIES_PER_BATCH = 250


def examples(job: Job) -> Notes:
    """Each row of the table is one batch, with an array in each column."""
    views, probes = job.notes["embed"]["views"], job.notes["search"]["probes"]
    if not job.settings.ranker.enabled or not views:
        return {"batches": 0}
    shipments = {name: job.ship(name) for name in views}
    plan = [(name, number) for name, count in views.items() for number in range(-(-count // QUERIES_PER_BATCH))]

    def work(numbers: Iterator[int]) -> Iterator[pa.RecordBatch]:
        for name, number in (plan[at] for at in numbers):
            arrays = shipments[name].arrays()
            queries = batch(arrays["queries"], number, QUERIES_PER_BATCH)
            nearest = open_searcher(shipments[name], probes).top(queries, BY_EMBEDDING)
            made = make_examples(view_in(arrays), hidden_in(arrays), queries, nearest)
            yield pa.record_batch({field: [to_bytes(array)] for field, array in made._asdict().items()})

    schema = ", ".join(f"{field} binary" for field in Examples._fields)
    blobs = {
        "parquet.enable.dictionary": "false",
        "parquet.page.size.row.check.min": "1",
        "parquet.block.size": "16000000",
    }
    map_batches(job.spark, len(plan), work, schema).write.options(**blobs).parquet((job.work / "examples").uri)
    return {"batches": len(plan)}


def read_examples(job: Job) -> Examples:
    rows = (row for file in (job.work / "examples").files() for row in read_batches(file.location, 1))
    parts = [[from_bytes(row[field][0].as_py()) for field in Examples._fields] for row in rows]
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))
