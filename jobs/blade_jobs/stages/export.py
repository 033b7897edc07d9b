"""Write the model's part of a run: everything that no catalogue or rule changes.

The driver writes it with Arrow: Spark cannot write unsigned integers, and ids keep their type.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blade_core.graph.history import WHOLE
from blade_core.lists import Lists
from blade_core.steadiness import steadied
from blade_core.threads import in_threads
from blade_jobs.errors import InputError
from blade_jobs.inputs.ids import typed_ids
from blade_jobs.stages.job import Job
from blade_jobs.stages.views import embeddings_in, folders_of, known_in, votes_in
from blade_jobs.storage.arrays import save_arrays, section
from blade_jobs.storage.candidates import candidate_rows, read_candidates
from blade_jobs.storage.location import Location
from blade_jobs.storage.runs import Run
from blade_jobs.storage.tables import list_column, part, read_table, write_table

EMBEDDINGS_PER_FILE = 100_000
LISTS_PER_FILE = 20_000


def export(job: Job, live: Run | None, folder: Location) -> None:
    """The candidates stay close to those of `live`, if it is given."""
    ids, whole = typed_ids(job.by_node("item_id"), job.notes["ingest"]["id_type"]), job.arrays(*folders_of(WHOLE))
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
    for name, copy in {"edges": "edges", "model": "model", "networks": "model"}.items():
        job.at(name).copy_to(folder / copy)
    save_arrays(folder / "model", {name: whole[name] for name in whole if name.startswith(("known.", "sales"))})
    if job.of_orders:
        save_arrays(folder / "model", {"evidence": votes_in(whole).sales(), "appeal": whole["recency.appeal"]})
    if lists := live and _steadied(job, live):
        for number, start in enumerate(range(0, job.size, LISTS_PER_FILE)):
            nodes = np.arange(start, min(start + LISTS_PER_FILE, job.size))
            rows = candidate_rows(nodes, Lists(lists.nodes[nodes], lists.scores[nodes]), known_in(whole))
            write_table(part(folder / "candidates", number), pa.table(rows))
    else:
        job.at("candidates").copy_to(folder / "candidates")


def _steadied(job: Job, live: Run) -> Lists | None:
    """Tonight's candidates, held close to those of the `live` run. None if that one's cannot be read."""
    try:
        ids = live.item_ids().cast(pa.string())
        before = read_candidates(live.folder / "candidates", len(ids), job.settings.depth)
    except (InputError, OSError, pa.ArrowException):
        return None
    rows_before = pc.index_in(job.by_node("item_id"), ids).fill_null(-1).to_numpy()
    today = read_candidates(job.at("candidates"), job.size, job.settings.depth)
    return steadied(today, before, rows_before, job.settings.orders.steadiness)
