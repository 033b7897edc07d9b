"""Measure this run's lists and some simple ones on hidden links of items that the ranker did not learn from."""

from collections import defaultdict

import numpy as np

from blade_core.evaluation import baselines
from blade_core.evaluation.metrics import ranks_of, ratio_error
from blade_core.evaluation.related import hidden_co_purchases, tune_cosine
from blade_core.graph import Adjacency
from blade_core.graph.history import Cut
from blade_core.graph.tally import counts_of
from blade_core.hashing import draw, rehash
from blade_core.lists import TOP
from blade_core.ranking.examples import VALIDATION_SALT
from blade_core.ranking.features import BY_EMBEDDING
from blade_core.retrieval.exact import exact_top
from blade_jobs.models.base import choose_device
from blade_jobs.stages.examples import known_in_training
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.recommend import published_known
from blade_jobs.stages.split import cuts_of
from blade_jobs.stages.views import (
    embeddings_in,
    excluded_in,
    folders_of,
    graph_in,
    hidden_in,
    history_in,
    known_in,
    lists_of,
)
from blade_jobs.storage.arrays import Arrays

QUERIES = 1000
MOST_VIEWS = 3
BETA = 0.2


def _lists(job: Job, cut: Cut, arrays: Arrays, queries: np.ndarray) -> dict[str, np.ndarray]:
    graph, excluded = graph_in(arrays), excluded_in(arrays, known_in_training(job))
    with_known = known_in_training(job) == "mix"
    known, device = published_known(job) if with_known else "exclude", choose_device(job.settings)
    nearest = exact_top(embeddings_in(arrays), queries, BY_EMBEDDING, excluded_in(arrays, known), device)
    lists = {"model": lists_of(arrays, queries, nearest, known, TOP).nodes}
    if with_known and job.of_orders:
        shown, window = cut.shown(history_in(arrays)), job.notes["split"]["window_days"]
        cosine = tune_cosine(shown, cut.days, window, graph.keys, job.settings.orders.popularity_discount)
        lists["cosine"] = cosine.lists(shown, cut.days, queries, TOP)
    if with_known:
        lists["counts"] = baselines.most_counted(known_in(arrays), queries, TOP, excluded)
    return lists | {
        "rp3beta": baselines.rp3beta(graph, queries, TOP, excluded, BETA),
        "popularity": baselines.popularity(arrays.get("sales", graph.weight_in()), queries, TOP, excluded),
    }


def _hidden(job: Job, cut: Cut, arrays: Arrays, queries: np.ndarray) -> Adjacency:
    if not job.learns_from_history:
        return hidden_in(arrays)
    history, window = history_in(arrays), job.notes["split"]["window_days"] or 0
    if job.of_orders:
        return hidden_co_purchases(history, cut, window, queries, job.settings.orders.popularity_discount)
    return counts_of(cut.hidden(history, window), queries)


def check(job: Job) -> Notes:
    """Each method's share of the hidden weight in its top ten, and the standard error of its gap to the model."""
    ranker, found = job.notes["rank"]["ranker"], defaultdict(list)
    totals: list[np.ndarray] = []
    if not ranker and known_in_training(job) == "mix" and not job.of_orders:
        return {}  # known links lead the lists, by a rule that has nothing to learn
    for cut in cuts_of(job)[:MOST_VIEWS]:
        arrays = job.arrays(*folders_of(cut), cut.labels, "networks")
        queries, keys = arrays["queries"].astype(np.int64), arrays["keys"]
        if ranker:
            queries = queries[rehash(keys[queries], VALIDATION_SALT) < np.uint64(int(ranker["first_learned"], 16))]
        queries = np.sort(queries[draw(keys[queries], QUERIES - sum(map(len, totals)), salt=9)])
        if not len(queries):
            continue
        hidden = _hidden(job, cut, arrays, queries).edges()
        new = excluded_in(arrays, known_in_training(job)).weights_of(hidden.src, hidden.dst) == 0
        hidden = hidden.take(np.isin(hidden.src, queries) & new)
        rows = np.searchsorted(queries, hidden.src)
        totals.append(np.bincount(rows, hidden.weight, len(queries)))
        for name, lists in _lists(job, cut, arrays, queries).items():
            hits = np.isfinite(ranks_of(lists, rows, hidden.dst))
            found[name].append(np.bincount(rows, hidden.weight * hits, len(queries)))
    total = np.concatenate([[], *totals])
    if np.count_nonzero(total) < 2:
        return {}
    hits_of = {name: np.concatenate(parts) for name, parts in found.items()}
    methods = {
        name: {"found": float(its.sum() / total.sum()), "error": ratio_error(its - hits_of["model"], total)}
        for name, its in hits_of.items()
    }
    discount = job.settings.orders.popularity_discount if job.of_orders else None
    return {"k": TOP, "items": len(total), "popularity_discount": discount, "methods": methods}
