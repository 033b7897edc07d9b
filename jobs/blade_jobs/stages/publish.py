"""Write a run's tables under users' ids.

The driver writes them with Arrow, a batch at a time: Spark cannot write unsigned integers, and ids keep their type.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blade_jobs.errors import BladeError
from blade_jobs.inputs.ids import typed_ids
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.views import WHOLE, embeddings_in
from blade_jobs.storage.arrays import section
from blade_jobs.storage.location import Location
from blade_jobs.storage.tables import list_column, part, read_batches, read_table, table_writer, write_table

ROWS_PER_GROUP = 500_000
EMBEDDINGS_PER_FILE = 100_000
MOST_WRITERS = 8


def recommendations_schema(id_type: pa.DataType) -> pa.Schema:
    return pa.schema(
        {
            "item_id": id_type,
            "rank": pa.int32(),
            "rec_id": id_type,
            "score": pa.float32(),
            "source": pa.string(),
            "known": pa.bool_(),
            "support": pa.float32(),
            "as_of": pa.date32(),
            "run_id": pa.string(),
        }
    )


def recommendation_rows(candidates: pa.RecordBatch, ids: pa.Array, k: int, as_of: date, run_id: str) -> pa.Table:
    """The first `k` of each candidate list, as rows."""
    owners = pc.list_parent_indices(candidates["recs"]).to_numpy()
    rank = np.arange(len(owners)) - np.searchsorted(owners, owners) + 1
    top = rank <= k
    items = candidates["node"].to_numpy()[owners[top]]
    recs, scores, support = (candidates[name].flatten().to_numpy()[top] for name in ("recs", "scores", "support"))
    pairs = np.sort(items.astype(np.int64) * len(ids) + recs)
    if (items == recs).any() or (pairs[1:] == pairs[:-1]).any() or not np.isfinite(scores).all():
        raise BladeError("a list holds its own item, a repeat or a score that is not finite, so nothing was published.")
    known = support > 0
    source = pc.if_else(known, "known", "model")
    constants = [pa.repeat(value, len(items)) for value in (as_of, run_id)]
    columns = [ids.take(items), rank[top], ids.take(recs), scores, source, known, support, *constants]
    return pa.table(columns, schema=recommendations_schema(ids.type))


def publish(job: Job, folder: Location) -> Notes:
    text = read_table(job.work / "ids").sort_by("node")["item_id"].combine_chunks()
    ids = typed_ids(text, job.notes["ingest"]["id_type"])
    as_of, k = date.fromisoformat(job.notes["ingest"]["as_of"]), job.settings.k
    arrays = embeddings_in(job.arrays(WHOLE))._asdict() | section("published", job.arrays(WHOLE))

    def write_recommendations(number: int, file: Location) -> int:
        count = 0
        with table_writer(part(folder / "recommendations", number), recommendations_schema(ids.type)) as write:
            for candidates in read_batches(file, ROWS_PER_GROUP // k):
                rows = recommendation_rows(candidates, ids, k, as_of, folder.name)
                write(rows)
                count += len(rows)
        return count

    def write_embeddings(number: int) -> None:
        rows = slice(number * EMBEDDINGS_PER_FILE, (number + 1) * EMBEDDINGS_PER_FILE)
        table = pa.table({"item_id": ids[rows]} | {role: list_column(arrays[role][rows]) for role in arrays})
        plain = {"compression": "none", "use_dictionary": False, "write_statistics": ["item_id"]}
        write_table(part(folder / "embeddings", number), table, **plain)

    files = [file.location for file in (job.work / "candidates").files()]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_WRITERS)) as pool:
        rows = sum(pool.map(write_recommendations, range(len(files)), files))
        list(pool.map(write_embeddings, range(-(-len(ids) // EMBEDDINGS_PER_FILE))))
    write_table(
        part(folder / "nodes", 0),
        read_table(job.work / "nodes").sort_by("node").add_column(0, "item_id", ids).replace_schema_metadata(),
    )
    for name in ("edges", "candidates", "model"):
        (job.work / name).copy_to(folder / name)
    return {"rows": rows, "id_type": str(ids.type)}
