"""Exact search in torch, for a process that trains and so must not import FAISS."""

import numpy as np
import torch

from blade_core.embeddings import Embeddings
from blade_core.graph import Adjacency

SCORES_AT_ONCE = 100_000_000


def exact_top(embeddings: Embeddings, queries: np.ndarray, k: int, excluded: Adjacency) -> np.ndarray:
    """(queries, k) nodes, best first, without the query or its `excluded` links, and padded with -1."""
    source, target = map(torch.from_numpy, embeddings)
    lists, barred = np.full((len(queries), k), -1, np.int32), excluded.matrix()
    step = 1 + SCORES_AT_ONCE // len(target)
    buffer = torch.empty(min(step, len(queries)), len(target))
    for start in range(0, len(queries), step):
        block = queries[start : start + step]
        scores = torch.mm(source[block], target.T, out=buffer[: len(block)])
        scores[barred[block].nonzero()] = scores[np.arange(len(block)), block] = -torch.inf
        values, nodes = scores.topk(min(k, len(target)))
        lists[start : start + step, : nodes.shape[1]] = nodes.masked_fill(values == -torch.inf, -1)
    return lists
