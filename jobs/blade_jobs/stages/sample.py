"""The adaptive, biased neighbour sample of the training view, drawn in Spark tasks."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from blade_core.graph import Adjacency
from blade_core.graph.arrays import runs_of
from blade_core.graph.sampling import sample_links
from blade_jobs.spark.tasks import map_batches
from blade_jobs.stages.graph import neighborhood_sizes
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.links import edges_in
from blade_jobs.stages.split import EMBEDDING_VIEW
from blade_jobs.storage.arrays import prefixed, save_arrays, section
from blade_jobs.storage.tables import count_rows

LINKS_PER_BATCH = 250_000
SCHEMA = "node int, neighbor int, weight float, outgoing boolean"


def sample(job: Job) -> Notes:
    if job.settings.model != "blade" or job.warm:
        return {"rows": 0}  # the others draw their own neighbourhoods or walks, and a warm start trains nothing
    out = Adjacency.from_edges(edges_in(job, EMBEDDING_VIEW), job.size)
    sides, sizes = {"out": out, "in": out.reversed()}, neighborhood_sizes(job, EMBEDDING_VIEW)
    for name, links in sides.items():
        pull = np.bincount(links.nodes, minlength=job.size)
        save_arrays(job.work / "neighbors", prefixed(name, links._asdict()) | {f"pull.{name}": pull})
    save_arrays(job.work / "neighbors", {"sizes": sizes, "keys": job.keys()})
    plan = [(name, rows) for name, links in sides.items() for rows in runs_of(links.offsets, LINKS_PER_BATCH)]
    shipment = job.ship("neighbors")

    def work(numbers: Iterator[int]) -> Iterator[pa.RecordBatch]:
        arrays = shipment.arrays()
        for name, rows in (plan[number] for number in numbers):
            links, pull = Adjacency(**section(name, arrays)), arrays[f"pull.{name}"]
            drawn = sample_links(links, rows, arrays["sizes"], pull, arrays["keys"], salt=20 + (name == "out"))
            outgoing = pa.repeat(name == "out", len(drawn.src))
            yield pa.record_batch([*drawn, outgoing], ["node", "neighbor", "weight", "outgoing"])

    job.write("sample", map_batches(job.spark, len(plan), work, SCHEMA))
    return {"rows": count_rows(job.at("sample"))}
