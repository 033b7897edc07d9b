"""The links of the whole graph and of each view. Those of a history are counted here, in Spark tasks."""

from collections.abc import Iterator
from itertools import groupby, product
from operator import itemgetter

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from blade_core.graph import Edges
from blade_core.graph.arrays import runs_of
from blade_core.graph.history import WHOLE, Cut, History
from blade_core.graph.tally import Tally, links_of
from blade_core.graph.votes import as_votes
from blade_core.ranking.labels import shares_of
from blade_jobs.spark.tasks import map_batches
from blade_jobs.stages.job import SCHEMAS, Job
from blade_jobs.stages.views import history_in, votes_folder, votes_in
from blade_jobs.storage.arrays import save_arrays
from blade_jobs.storage.tables import read_table

LINES_PER_BATCH = 200_000


def read_links(job: Job) -> tuple[Edges, np.ndarray]:
    """All edges, and the fold of each. Orders are hidden whole, so the folds of their links mean nothing."""
    src, dst, weight, fold = job.columns("links", "src", "dst", "weight", "fold")
    return Edges(src, dst, weight), fold


def _is_counted_anew(job: Job, cut: Cut) -> bool:
    return cut != WHOLE and (cut.days > 0 or job.of_orders)


def _view_number(cut: Cut) -> int:
    return cut.days if cut.fold is None else -1 - cut.fold


def links_in(job: Job, cut: Cut) -> DataFrame:
    if _is_counted_anew(job, cut):
        return job.read("view_links").filter(F.col("view") == _view_number(cut))
    return job.read("links") if cut.fold is None else job.read("links").filter(F.col("fold") != cut.fold)


def edges_in(job: Job, cut: Cut) -> Edges:
    if _is_counted_anew(job, cut):
        table = read_table(job.at("view_links"), list(Edges._fields), [("view", "=", _view_number(cut))])
        return Edges(*map(np.array, table.columns))
    edges, folds = read_links(job)
    return edges if cut.fold is None else edges.take(folds != cut.fold)


def write_links(job: Job, name: str, history: History, cuts: list[Cut], half_life: float) -> None:
    """The votes of each cut, and its decayed links."""
    for cut in cuts:
        votes = as_votes(cut.shown(history))
        save_arrays(job.work / votes_folder(cut), {"votes": votes.weights, "sales": votes.sales(cut.days, half_life)})
    plan = list(product(cuts, runs_of(history.offsets, LINES_PER_BATCH)))
    shipments, settings = {cut: job.ship("history", votes_folder(cut)) for cut in cuts}, job.settings

    def work(numbers: Iterator[int]) -> Iterator[pa.RecordBatch]:
        for cut, batches in groupby((plan[number] for number in numbers), itemgetter(0)):
            arrays = shipments[cut].arrays()
            shown = votes_in(arrays) if history_in(arrays).of_orders else cut.shown(history_in(arrays))
            decay = shown.decay(cut.days, half_life)
            for _, rows in batches:
                if shown.of_orders:
                    pruning = settings.links_per_item, settings.orders.popularity_discount
                    edges = shares_of(shown, np.array(rows), decay, arrays["sales"], *pruning).edges()
                else:
                    edges = links_of(shown, np.array(rows), Tally.of(decay)).edges()
                if cut == WHOLE:
                    last = {"fold": (edges.hashes(arrays["keys"]) % np.uint64(settings.folds)).astype(np.int32)}
                else:
                    last = {"view": np.full(len(edges.src), _view_number(cut), np.int32)}
                yield pa.record_batch(edges._asdict() | last)

    job.write(name, map_batches(job.spark, len(plan), work, SCHEMAS[name]))
