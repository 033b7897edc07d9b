"""A graph and what was computed from it, as a folder of arrays that the driver and the tasks both read."""

from typing import Literal, NamedTuple

import numpy as np

from blade_core.embeddings import Embeddings, score_lists
from blade_core.graph import Adjacency, Graph
from blade_core.graph.history import History
from blade_core.lists import Lists
from blade_core.ranking.links import Links
from blade_core.ranking.ranker import Ranker
from blade_core.ranking.recency import Past, Recency
from blade_core.ranking.view import View
from blade_jobs.storage.arrays import Arrays, section

# Known links lead the list, are left out, or take their place by score like any other node.
Known = Literal["keep", "exclude", "mix"]


class Cut(NamedTuple):
    """What a view lacks: a fold, the newest days, or nothing."""

    fold: int | None = None
    days: int = 0

    @property
    def name(self) -> str:
        return f"without-{self.days}-days" if self.days else "whole" if self.fold is None else f"without-{self.fold}"

    @property
    def labels(self) -> str:
        """The folder of its queries and hidden links."""
        return f"labels-{self.name}"


WHOLE = Cut()


def graph_in(arrays: Arrays) -> Graph:
    return Graph(arrays["keys"], Adjacency(**section("out", arrays)))


def known_in(arrays: Arrays) -> Adjacency:
    """Every link with its support. Those of dated input are neither decayed nor pruned, as the graph's are."""
    return Adjacency(**(section("known", arrays) or section("out", arrays)))


def excluded_in(arrays: Arrays, known: Known) -> Adjacency:
    """The links that scored candidates leave out."""
    if known == "mix":
        return Adjacency.empty(len(arrays["keys"]))
    return known_in(arrays) if known == "exclude" else graph_in(arrays).out


def embeddings_in(arrays: Arrays) -> Embeddings:
    return Embeddings(**section("embeddings", arrays))


def hidden_in(arrays: Arrays) -> Adjacency:
    return Adjacency(**section("hidden", arrays))


def history_in(arrays: Arrays) -> History:
    return History(**section("history", arrays))


def past_in(arrays: Arrays) -> Past | None:
    """None unless the ranker learns from dates."""
    recency = section("recency", arrays)
    return Past(history_in(arrays), Recency(**recency)) if recency else None


def view_in(arrays: Arrays) -> View:
    links, factors = Links(**section("links", arrays)), Embeddings(**section("factors", arrays))
    return View(graph_in(arrays).out, links, embeddings_in(arrays), factors, arrays["profiles"], arrays["popular"])


def scored_lists(arrays: Arrays, queries: np.ndarray, nearest: np.ndarray, excluded: Adjacency, depth: int) -> Lists:
    """Ordered by the ranker if the arrays hold one, and else by the embedding score."""
    if ranker := section("ranker", arrays):
        return Ranker(**ranker).rank(view_in(arrays), past_in(arrays), queries, nearest, excluded, depth)
    return Lists.new(nearest, score_lists(embeddings_in(arrays), queries, nearest), depth)


def batch(queries: np.ndarray, number: int, size: int) -> np.ndarray:
    return queries[number * size : (number + 1) * size].astype(np.int64)
