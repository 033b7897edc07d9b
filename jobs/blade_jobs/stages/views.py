"""A graph and what was computed from it, as a folder of arrays that the driver and the tasks both read."""

from typing import Literal

import numpy as np

from blade_core.embeddings import Embeddings, score_lists
from blade_core.graph import Adjacency, Graph
from blade_core.graph.history import Cut, History
from blade_core.lists import Lists, known_links
from blade_core.ranking.customers import Customers
from blade_core.ranking.links import Links
from blade_core.ranking.past import Past, Recency
from blade_core.ranking.ranker import Ranker
from blade_core.ranking.recency import by_cosine
from blade_core.ranking.view import View
from blade_jobs.storage.arrays import Arrays, section

# Known links lead the list, are left out, or take their place by score like any other node.
Known = Literal["keep", "exclude", "mix"]


def votes_folder(cut: Cut) -> str:
    return f"votes-{cut.name}"


def folders_of(cut: Cut) -> tuple[str, ...]:
    """Those that hold a view's arrays. Undated edges have only the first."""
    return cut.name, votes_folder(cut), "history"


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


def votes_in(arrays: Arrays) -> History:
    return history_in(arrays)._replace(weights=arrays["votes"])


def past_in(arrays: Arrays) -> Past | None:
    """None unless the ranker learns from a history."""
    if not (recency := section("recency", arrays)):
        return None
    customers = Customers(*(Adjacency(**section(side, arrays)) for side in Customers._fields))
    return Past(votes_in(arrays), Recency(**recency), customers)


def view_in(arrays: Arrays) -> View:
    links, factors = Links(**section("links", arrays)), Embeddings(**section("factors", arrays))
    return View(graph_in(arrays).out, links, embeddings_in(arrays), factors, arrays["profiles"], arrays["popular"])


def lists_of(arrays: Arrays, queries: np.ndarray, nearest: np.ndarray, known: Known, depth: int) -> Lists:
    """Ordered by the ranker if the arrays hold one, and else by the embedding score."""
    past, embeddings = past_in(arrays), embeddings_in(arrays)
    if ranker := section("ranker", arrays):
        lists = Ranker(**ranker).rank(view_in(arrays), past, queries, nearest, excluded_in(arrays, known), depth)
    else:
        lists = Lists.new(nearest, score_lists(embeddings, queries, nearest), depth)
    if past is None or not past.votes.of_orders:
        if known == "keep":
            return known_links(graph_in(arrays).out, embeddings, queries, depth).followed_by(lists, depth)
        return lists
    if known == "keep":
        counted = by_cosine(past, queries, depth)
        lists = counted.followed_by(lists.below(counted), depth)
    return lists.as_log_percents()


def batch(queries: np.ndarray, number: int, size: int) -> np.ndarray:
    return queries[number * size : (number + 1) * size].astype(np.int64)
