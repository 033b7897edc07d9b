"""Write the model's part of a run: everything that no catalogue or rule changes.

The driver writes it with Arrow: Spark cannot write unsigned integers, and ids keep their type.
"""

import pyarrow as pa
import pyarrow.compute as pc

from blade_core.threads import in_threads
from blade_jobs.inputs.ids import typed_ids
from blade_jobs.stages.job import Job
from blade_jobs.stages.views import WHOLE, embeddings_in
from blade_jobs.storage.arrays import save_arrays, section
from blade_jobs.storage.location import Location
from blade_jobs.storage.tables import list_column, part, read_table, write_table

EMBEDDINGS_PER_FILE = 100_000


def export(job: Job, folder: Location) -> None:
    ids, whole = typed_ids(job.by_node("item_id"), job.notes["ingest"]["id_type"]), job.arrays(WHOLE.name)
    vectors = embeddings_in(whole)._asdict() | section("published", whole)
    order = pc.sort_indices(ids).to_numpy()

    def write_embeddings(rows: slice) -> None:
        nodes = order[rows]
        table = pa.table({"item_id": ids.take(nodes)} | {role: list_column(vectors[role][nodes]) for role in vectors})
        plain = {"compression": "none", "use_dictionary": False, "write_statistics": ["item_id"]}
        write_table(part(folder / "embeddings", rows.start // EMBEDDINGS_PER_FILE), table, None, **plain)

    in_threads(write_embeddings, len(ids), EMBEDDINGS_PER_FILE)
    nodes = read_table(job.at("nodes")).sort_by("node").add_column(0, "item_id", ids)
    write_table(part(folder / "nodes", 0), nodes.replace_schema_metadata())
    for name, copy in {"edges": "edges", "candidates": "candidates", "model": "model", "networks": "model"}.items():
        job.at(name).copy_to(folder / copy)
    save_arrays(folder / "model", {name: whole[name] for name in whole if name.startswith(("known.", "sales"))})
