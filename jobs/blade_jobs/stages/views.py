"""A graph and what was computed from it, as a folder of arrays that the driver and the tasks both read."""

import numpy as np

from blade_core.embeddings import Embeddings
from blade_core.graph import Adjacency, Graph
from blade_core.ranking.links import Links
from blade_core.ranking.view import View
from blade_jobs.storage.arrays import Arrays, section

WHOLE = "whole"


def view_name(fold: int) -> str:
    return f"without-{fold}"


def graph_in(arrays: Arrays) -> Graph:
    return Graph(arrays["keys"], Adjacency(**section("out", arrays)))


def embeddings_in(arrays: Arrays) -> Embeddings:
    return Embeddings(**section("embeddings", arrays))


def hidden_in(arrays: Arrays) -> Adjacency:
    return Adjacency(**section("hidden", arrays))


def view_in(arrays: Arrays) -> View:
    links, factors = Links(**section("links", arrays)), Embeddings(**section("factors", arrays))
    return View(graph_in(arrays).out, links, embeddings_in(arrays), factors, arrays["profiles"], arrays["popular"])


def batch(queries: np.ndarray, number: int, size: int) -> np.ndarray:
    return queries[number * size : (number + 1) * size].astype(np.int64)
