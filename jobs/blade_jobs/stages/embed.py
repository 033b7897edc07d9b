"""Train the model on the driver, then embed the whole graph and each view that the ranker will learn from."""

from collections.abc import Iterator

import numpy as np

from blade_core.graph import Graph
from blade_core.graph.history import WHOLE, Cut
from blade_core.graph.tally import counts_of
from blade_core.ranking.links import typed_links
from blade_core.ranking.low_rank import low_rank_factors, suits_low_rank
from blade_core.ranking.past import Past
from blade_core.ranking.view import most_linked, node_profiles
from blade_core.retrieval.cells import divide
from blade_jobs.errors import BladeError
from blade_jobs.models.base import Model, choose_device, trainer_for
from blade_jobs.models.blade import restored
from blade_jobs.settings import Settings
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.links import edges_in, read_links
from blade_jobs.stages.split import EMBEDDING_FOLD, EMBEDDING_VIEW, cuts_of
from blade_jobs.stages.views import hidden_in, history_in, votes_folder, votes_in
from blade_jobs.storage.arrays import Arrays, prefixed, save_arrays


def lay_out(graph: Graph, cut: Cut, model: Model, settings: Settings, low_rank: bool) -> Iterator[Arrays]:
    """The arrays that search, the ranker and pair scoring need, a few at a time to bound memory."""
    device = choose_device(settings)
    embeddings, published = model.embed(graph, cut)
    if not all(np.isfinite(matrix.sum(axis=1)).all() for matrix in embeddings):
        raise BladeError("training gave embeddings that are not finite.\nLower the learning rates.")
    yield prefixed("embeddings", embeddings._asdict()) | prefixed("published", published)
    if graph.size >= settings.retrieval.exact_below:
        yield dict(zip(("centres", "cells"), divide(embeddings, model.bias_columns, graph.keys, device), strict=True))
    del embeddings, published
    yield prefixed("out", graph.out._asdict()) | {"keys": graph.keys, "profiles": node_profiles(graph)}
    if settings.ranker.enabled:
        yield prefixed("links", typed_links(graph)._asdict()) | {"popular": most_linked(graph)}
        yield prefixed("factors", low_rank_factors(graph, device, low_rank)._asdict())


def history_arrays(job: Job, cut: Cut) -> Iterator[Arrays]:
    """What the history adds to a view. Only the whole graph needs the known links of all its nodes."""
    arrays, settings = job.arrays("history", votes_folder(cut)), job.settings
    sources = np.arange(job.size) if cut == WHOLE else job.arrays(cut.labels)["queries"]
    yield prefixed("known", counts_of(cut.shown(history_in(arrays)), sources)._asdict())
    if job.learns_from_history:
        window = job.notes["split"]["window_days"] or settings.recency.window_days
        past = Past.of(votes_in(arrays), cut.days, window, settings.orders.popularity_discount if job.of_orders else 0)
        yield prefixed("recency", past.recency._asdict())
        yield from (prefixed(side, links._asdict()) for side, links in past.customers._asdict().items())


def _train(job: Job, keys: np.ndarray) -> tuple[Model, bool]:
    """The model, and whether the graph suits low-rank features."""
    if job.warm:
        return restored(job, job.warm), job.warm.metrics["embedding"]["low_rank"]
    edges, folds = read_links(job)
    hidden, low_rank = edges.take(folds == EMBEDDING_FOLD), suits_low_rank(edges)
    del edges, folds
    if job.of_orders:
        hidden = hidden_in(job.arrays(EMBEDDING_VIEW.labels)).edges()
    elif EMBEDDING_VIEW in cuts_of(job):
        # The ranker's labels must be new to the embedding, and a mutual pair stay whole.
        queries = job.arrays(EMBEDDING_VIEW.labels)["queries"]
        hidden = hidden.take(~(np.isin(hidden.src, queries) | np.isin(hidden.dst, queries)))
    trainer = trainer_for(job.settings)
    return trainer(job, lambda: Graph.from_edges(edges_in(job, EMBEDDING_VIEW), keys), hidden), low_rank


def embed(job: Job) -> Notes:
    settings, keys = job.settings, job.keys()
    model, low_rank = _train(job, keys)
    save_arrays(job.work / "model", prefixed(settings.model, model.weights))
    for cut in (*cuts_of(job), WHOLE):
        for arrays in lay_out(Graph.from_edges(edges_in(job, cut), keys), cut, model, settings, low_rank):
            save_arrays(job.work / cut.name, arrays)
        for arrays in history_arrays(job, cut) if votes_folder(cut) in job.outputs else ():
            save_arrays(job.work / cut.name, arrays)
    views = {cut.name: len(job.arrays(cut.labels)["queries"]) for cut in cuts_of(job)}
    return {"device": choose_device(settings).type, "views": views, "low_rank": low_rank} | model.notes
