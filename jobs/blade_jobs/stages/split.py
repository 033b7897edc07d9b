"""Folds. A *view* is the graph without one fold, whose edges are then the labels that a model learns to predict."""

from collections.abc import Iterator

import numpy as np
from pyspark.sql import Column
from pyspark.sql import functions as F

from blade_core.graph import Edges
from blade_core.hashing import draw
from blade_jobs.settings import Settings

EMBEDDING_FOLD = 0
QUERIES_WITHOUT_RANKER = 2000  # pair scoring still needs some hidden edges


def fold_of(src_key: Column, dst_key: Column, folds: int) -> Column:
    """An edge's fold, from its ids alone. An edge and its reverse fall independently, as unseen edges do."""
    return F.pmod(F.xxhash64(src_key, dst_key), F.lit(folds)).cast("int")


def choose_queries(
    edges: Edges, fold: np.ndarray, keys: np.ndarray, settings: Settings
) -> Iterator[tuple[int, np.ndarray]]:
    """The folds that the ranker learns from, each with the sources to query. A large graph needs only one fold."""
    wanted = missing = settings.ranker.queries if settings.ranker.enabled else QUERIES_WITHOUT_RANKER
    for number in range(EMBEDDING_FOLD + 1, settings.folds):
        sources = np.flatnonzero(np.bincount(edges.src[fold == number]))
        queries = np.sort(sources[draw(keys[sources], missing, salt=100 + number)])
        if len(queries):
            yield number, queries
        missing -= len(queries)
        if missing < wanted / 4:  # another view would cost more than it teaches
            return
