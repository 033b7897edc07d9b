"""Choose the views. A *view* is the graph without some links, which are then the labels that a model learns from.

For edges those are a fold of the links, and for orders a fold of the orders. With dates, they are the newest days.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from blade_core.graph import Adjacency
from blade_core.graph.history import WHOLE, Cut, History
from blade_core.hashing import draw
from blade_core.ranking.labels import labels_of
from blade_core.ranking.windows import hidden_days, window_length
from blade_jobs.errors import InputError
from blade_jobs.settings import Settings
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.links import read_links, write_links
from blade_jobs.stages.views import history_in
from blade_jobs.storage.arrays import prefixed, save_arrays
from blade_jobs.storage.tables import count_rows

EMBEDDING_FOLD = 0
EMBEDDING_VIEW = Cut(fold=EMBEDDING_FOLD)
SHARED_FOLD_FROM = 100_000  # sources in it
QUERIES_WITHOUT_RANKER = 2000  # pair scoring still needs some hidden edges
FEWEST_DATED_QUERIES = 400
FEWEST_ITEMS = 100  # for a ranker of orders. A smaller shop does as well by its counts
WINDOWS_PER_HALF_LIFE = 4
FEWEST_WINDOWS = 3  # so that the ranker does not learn one fortnight's accidents
SEVERAL_WINDOWS_BELOW = 5_000_000  # order lines. Each window costs a graph and its embedding
EMBEDDING_SOURCES, EMBEDDING_LABELS = 20_000, 10  # of orders: the items to learn from, and the labels of each

Labelled = tuple[Cut, np.ndarray, Adjacency]  # a view, its queries, and the links hidden from it


def cuts_of(job: Job) -> list[Cut]:
    """The views to learn from."""
    return [] if job.warm else [Cut(**view["cut"]) for view in job.notes["split"]["views"]]


def choose_queries(
    options: Iterable[tuple[Cut, np.ndarray]], keys: np.ndarray, wanted: int, fewest_views: int = 1
) -> Iterator[tuple[Cut, np.ndarray]]:
    """From each view's possible sources, those to query, until there are enough. A large graph needs only one view."""
    missing = wanted
    for cut, sources in options:
        queries = np.sort(
            sources[draw(keys[sources], min(missing, wanted // fewest_views), salt=100 + (cut.fold or cut.days))]
        )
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


def by_history(job: Job, history: History, cuts: list[Cut], window: int) -> Iterator[Labelled]:
    power = job.settings.orders.popularity_discount if job.of_orders else 0

    def sources(cut: Cut) -> np.ndarray:
        """Those with lines in the view, and links hidden from it."""
        seen = np.flatnonzero(np.bincount(history.sources(), cut.shown(history).weights[history.lines]))
        return np.flatnonzero(labels_of(history, cut, window, seen, power, keep=1).degrees())

    several = job.of_orders and window and len(history.items) < SEVERAL_WINDOWS_BELOW
    fewest_views = max(min(FEWEST_WINDOWS, len(cuts)), 1) if several else 1
    # An example from a history has more labels and more columns, so half as many do.
    wanted, options = _wanted(job.settings) // 2, ((cut, sources(cut)) for cut in cuts)
    for cut, queries in choose_queries(options, job.keys(), wanted, fewest_views):
        yield cut, queries, labels_of(history, cut, window, queries, power)


def _embedding_labels(job: Job, history: History) -> Labelled:
    """The strongest links of the orders in the embedding's fold."""
    sources, power = np.sort(draw(job.keys(), EMBEDDING_SOURCES, salt=11)), job.settings.orders.popularity_discount
    return EMBEDDING_VIEW, sources, labels_of(history, EMBEDDING_VIEW, 0, sources, power, EMBEDDING_LABELS)


def _save_labels(job: Job, cut: Cut, queries: np.ndarray, hidden: Adjacency) -> None:
    save_arrays(job.work / cut.labels, prefixed("hidden", hidden._asdict()) | {"queries": queries})


def _from_history(job: Job) -> tuple[list[Labelled], Notes]:
    history, settings = history_in(job.arrays("history")), job.settings
    window = window_length(history.rows_by_age(), settings.recency.window_days)
    half_life = settings.recency.half_life_days or WINDOWS_PER_HALF_LIFE * max(window, settings.recency.window_days)
    write_links(job, "links", history, [WHOLE], half_life)
    if not count_rows(job.at("links")):
        how = "holds two items" if settings.orders.rule == "basket" else "is followed by another of its customer's"
        raise InputError(f"no order {how}, so nothing links one item to another.\nCheck the input.columns settings.")
    # A shop too small for a ranker needs views only to measure its lists.
    tiny = job.of_orders and job.size < FEWEST_ITEMS
    most_views = min(settings.folds - 1, FEWEST_WINDOWS) if tiny else settings.folds - 1
    windows = [Cut(days=days) for days in hidden_days(history.rows_by_age(), window, most_views)]
    views, notes = list(by_history(job, history, windows, window)), {"half_life_days": half_life}
    enough = 1 if tiny else min(FEWEST_DATED_QUERIES, _wanted(settings) // 4)
    if sum(len(queries) for _, queries, _ in views) >= enough:
        notes["window_days"] = window
    elif job.of_orders:
        folds = [Cut(fold=EMBEDDING_FOLD + 1 + number) for number in range(most_views)]
        views = list(by_history(job, history, folds, 0))
    else:
        return list(by_folds(job)), notes
    cuts = [cut for cut, _, _ in views]
    if job.of_orders:
        _save_labels(job, *_embedding_labels(job, history))
        cuts.append(EMBEDDING_VIEW)
    write_links(job, "view_links", history, cuts, half_life)
    return views, notes


def split(job: Job) -> Notes:
    views, notes = _from_history(job) if "history" in job.outputs else (list(by_folds(job)), {})
    edges = count_rows(job.at("links"))
    for view in views:
        _save_labels(job, *view)
    described = [{"cut": cut._asdict(), "queries": len(queries)} for cut, queries, _ in views]
    return {"edges": edges, "views": described, "window_days": None, "half_life_days": None} | notes
