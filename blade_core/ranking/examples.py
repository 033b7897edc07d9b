"""What the ranker learns from: candidates in a view, labelled by the edges hidden from it."""

from typing import NamedTuple

import numpy as np

from blade_core.graph import Adjacency
from blade_core.ranking.features import Candidates, describe
from blade_core.ranking.paths import Walk
from blade_core.ranking.view import View

PADDING, NEGATIVE, POSITIVE = -1, 0, 1


class Examples(NamedTuple):
    labels: np.ndarray  # (queries, width) int8
    features: np.ndarray  # (queries, width, CANDIDATE_COLUMNS) float16
    query_features: np.ndarray  # (queries, QUERY_COLUMNS) float32
    queries: np.ndarray  # int64


def make_examples(view: View, hidden: Adjacency, queries: np.ndarray, nearest: np.ndarray) -> Examples:
    return label(describe(view, queries, nearest, view.out, Walk.for_graph(hidden.size)), hidden, queries)


def label(candidates: Candidates, hidden: Adjacency, queries: np.ndarray) -> Examples:
    """Examples for the queries that have a hidden edge among their candidates; the others teach nothing."""
    present = candidates.nodes >= 0
    labels = np.full(present.shape, PADDING, np.int8)
    labels[present] = hidden.weights_of(np.repeat(queries, present.sum(axis=1)), candidates.nodes[present]) > 0
    features = np.zeros((*present.shape, candidates.features.shape[1]), np.float16)
    features[present] = candidates.features
    useful = (labels == POSITIVE).any(axis=1)
    return Examples(labels[useful], features[useful], candidates.query_features[useful], queries[useful])
