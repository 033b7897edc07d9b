"""What the ranker learns from: candidates in a view, labelled by the links hidden from it."""

from typing import NamedTuple

import numpy as np

from blade_core.graph import Adjacency
from blade_core.ranking.features import Candidates

PADDING = -1
VALIDATION_SALT = 6


class Examples(NamedTuple):
    labels: np.ndarray  # (queries, width) float32: the weight of the hidden link, 0 for none, or PADDING
    features: np.ndarray  # (queries, width, candidate columns) float16
    query_features: np.ndarray  # (queries, query columns) float32
    queries: np.ndarray  # int64
    nodes: np.ndarray  # (queries, width) int32: the candidates


def label(candidates: Candidates, hidden: Adjacency, queries: np.ndarray) -> Examples:
    """Examples for the queries that have a hidden link among their candidates; the others teach nothing."""
    present = candidates.nodes >= 0
    labels = np.full(present.shape, PADDING, np.float32)
    labels[present] = hidden.weights_of(np.repeat(queries, present.sum(axis=1)), candidates.nodes[present])
    features = np.zeros((*present.shape, candidates.features.shape[1]), np.float16)
    features[present] = candidates.features
    useful = (labels > 0).any(axis=1)
    return Examples(
        *(array[useful] for array in (labels, features, candidates.query_features, queries, candidates.nodes))
    )
