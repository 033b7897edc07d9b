"""Choose the views. A *view* is the graph without some links, which are then the labels that a model learns from.

Those links are a fold, or with dated input, the newest days. For orders and dated edges this stage also makes the
links themselves, once for the whole history and once for each view's part of it.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from blade_core.graph import Adjacency, Edges
from blade_core.graph.arrays import runs_of
from blade_core.graph.history import History, Tally, ages_between, links_of
from blade_core.hashing import draw
from blade_core.ranking.recency import HEAVIEST_LINE
from blade_core.ranking.windows import hidden_days, window_length
from blade_jobs.errors import InputError
from blade_jobs.settings import Settings
from blade_jobs.spark.tasks import map_batches
from blade_jobs.stages.job import SCHEMAS, Job, Notes
from blade_jobs.stages.views import WHOLE, Cut, history_in
from blade_jobs.storage.arrays import prefixed, save_arrays
from blade_jobs.storage.tables import count_rows, read_table

EMBEDDING_FOLD = 0
EMBEDDING_VIEW = Cut(fold=EMBEDDING_FOLD)
SHARED_FOLD_FROM = 100_000  # sources in it
QUERIES_WITHOUT_RANKER = 2000  # pair scoring still needs some hidden edges
FEWEST_DATED_QUERIES = 400
WINDOWS_PER_HALF_LIFE = 4
LABEL_SIZE_POWER = 0.5  # halfway between counting every pair alike and every order line alike
LINES_PER_BATCH = 200_000

Labelled = tuple[Cut, np.ndarray, Adjacency]  # a view, its queries, and the links hidden from it


def read_links(job: Job) -> tuple[Edges, np.ndarray]:
    """All edges, and the fold of each."""
    src, dst, weight, fold = job.columns("links", "src", "dst", "weight", "fold")
    return Edges(src, dst, weight), fold


def links_in(job: Job, cut: Cut) -> DataFrame:
    if cut.days:
        return job.read("earlier_links").filter(F.col("hidden_days") == cut.days)
    return job.read("links") if cut.fold is None else job.read("links").filter(F.col("fold") != cut.fold)


def edges_in(job: Job, cut: Cut) -> Edges:
    if cut.days:
        table = read_table(job.at("earlier_links"), list(Edges._fields), [("hidden_days", "=", cut.days)])
        return Edges(*map(np.array, table.columns))
    edges, folds = read_links(job)
    return edges if cut.fold is None else edges.take(folds != cut.fold)


def cuts_of(job: Job) -> list[Cut]:
    """The views to learn from."""
    return [] if job.warm else [Cut(**view["cut"]) for view in job.notes["split"]["views"]]


def choose_queries(
    options: Iterable[tuple[Cut, np.ndarray]], keys: np.ndarray, wanted: int
) -> Iterator[tuple[Cut, np.ndarray]]:
    """From each view's possible sources, those to query, until there are enough. A large graph needs only one view."""
    missing = wanted
    for cut, sources in options:
        queries = np.sort(sources[draw(keys[sources], missing, salt=100 + (cut.fold or cut.days))])
        if len(queries):
            yield cut, queries
        missing -= len(queries)
        if missing < wanted / 4:  # another view would cost more than it teaches
            return


def _wanted(settings: Settings) -> int:
    return settings.ranker.queries if settings.ranker.enabled else QUERIES_WITHOUT_RANKER


def by_folds(job: Job) -> Iterator[Labelled]:
    edges, folds = read_links(job)

    def sources(fold: int) -> np.ndarray:
        return np.flatnonzero(np.bincount(edges.src[folds == fold]))

    # On a large graph, one fold has labels enough for both the embedding and the ranker.
    shared = len(sources(EMBEDDING_FOLD)) >= max(SHARED_FOLD_FROM, 4 * job.settings.ranker.queries)
    # The embedding leaves these queries' labels out, and must come out the same with the ranker on or off.
    wanted = job.settings.ranker.queries if shared else _wanted(job.settings)
    numbers = range(EMBEDDING_FOLD + (not shared), job.settings.folds)
    for cut, queries in choose_queries(((Cut(fold=fold), sources(fold)) for fold in numbers), job.keys(), wanted):
        hidden = edges.take(folds == cut.fold)
        yield cut, queries, Adjacency.from_edges(hidden._replace(weight=np.ones_like(hidden.weight)), job.size)


def by_windows(job: Job, history: History, window: int) -> Iterator[Labelled]:
    def labels(cut: Cut, sources: np.ndarray, keep: int = 0) -> Adjacency:
        unit = float(np.median(history.weights))
        by_age = ages_between(history, cut.days - window, cut.days) / unit
        return links_of(history, sources, Tally(by_age, False, LABEL_SIZE_POWER, HEAVIEST_LINE * unit, keep))

    def sources(cut: Cut) -> np.ndarray:
        """Those with links both in the window and before it."""
        seen = np.flatnonzero(np.bincount(history.sources()[history.ages[history.lines] >= cut.days]))
        return np.flatnonzero(labels(cut, seen, keep=1).degrees())

    cuts = (Cut(days=days) for days in hidden_days(history.rows_by_age(), window, job.settings.folds - 1))
    # A dated example has more labels and more columns, so half as many do.
    for cut, queries in choose_queries(((cut, sources(cut)) for cut in cuts), job.keys(), _wanted(job.settings) // 2):
        yield cut, queries, labels(cut, queries)


def write_links(job: Job, name: str, history: History, cuts: list[Cut], half_life: float) -> None:
    """The decayed links of each cut. For orders, a link's weight is the share of its source's orders that hold it."""
    settings, orders = job.settings, job.notes["ingest"]["kind"] == "orders"
    tally = partial(Tally, as_share=orders, keep=settings.links_per_item if orders else 0)
    plan = list(product(cuts, runs_of(history.offsets, LINES_PER_BATCH)))
    shipment, folds = job.ship("history"), np.uint64(settings.folds)

    def work(numbers: Iterator[int]) -> Iterator[pa.RecordBatch]:
        arrays = shipment.arrays()
        past = history_in(arrays)
        for cut, rows in (plan[number] for number in numbers):
            by_age = ages_between(past, cut.days, half_life=half_life)
            edges = links_of(past, np.array(rows), tally(by_age)).edges()
            last = np.full(len(edges.src), cut.days) if cut.days else edges.hashes(arrays["keys"]) % folds
            yield pa.record_batch(
                [*edges, last.astype(np.int32)], [*Edges._fields, "hidden_days" if cut.days else "fold"]
            )

    job.write(name, map_batches(job.spark, len(plan), work, SCHEMAS[name]))


def _from_history(job: Job) -> tuple[list[Labelled], Notes]:
    history, recency = history_in(job.arrays("history")), job.settings.recency
    window = window_length(history.rows_by_age(), recency.window_days)
    half_life = recency.half_life_days or WINDOWS_PER_HALF_LIFE * max(window, recency.window_days)
    write_links(job, "links", history, [WHOLE], half_life)
    if not count_rows(job.at("links")):
        how = "holds two items" if job.settings.orders.rule == "basket" else "is followed by another of its customer's"
        raise InputError(f"no order {how}, so nothing links one item to another.\nCheck the input.columns settings.")
    views = list(by_windows(job, history, window))
    if sum(len(queries) for _, queries, _ in views) < min(FEWEST_DATED_QUERIES, _wanted(job.settings) // 4):
        return list(by_folds(job)), {"half_life_days": half_life}
    write_links(job, "earlier_links", history, [cut for cut, _, _ in views], half_life)
    return views, {"window_days": window, "half_life_days": half_life}


def split(job: Job) -> Notes:
    views, notes = _from_history(job) if "history" in job.outputs else (list(by_folds(job)), {})
    edges = count_rows(job.at("links"))
    for cut, queries, hidden in views:
        save_arrays(job.work / cut.labels, prefixed("hidden", hidden._asdict()) | {"queries": queries})
    described = [{"cut": cut._asdict(), "queries": len(queries)} for cut, queries, _ in views]
    return {"edges": edges, "views": described, "window_days": None, "half_life_days": None} | notes
