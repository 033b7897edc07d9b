"""What every model produces."""

from typing import NamedTuple

import numpy as np

from blade_core.jit import inner_kernel, kernel


class Embeddings(NamedTuple):
    """Two (nodes, width) float32 matrices. The score of u -> v is `source[u] @ target[v]` (BLADE, equation 1)."""

    source: np.ndarray
    target: np.ndarray


@inner_kernel
def dot(left: np.ndarray, right: np.ndarray) -> float:
    total = np.float32(0)
    for column in range(len(left)):
        total += left[column] * right[column]
    return total  # type: ignore[return-value]


@kernel
def score_lists(embeddings: Embeddings, queries: np.ndarray, lists: np.ndarray) -> np.ndarray:
    """The score of each query with each node in its row of `lists`; 0 where the row is padded with -1."""
    scores = np.zeros(lists.shape, np.float32)
    for row, query in enumerate(queries):
        for slot, node in enumerate(lists[row]):
            if node >= 0:
                scores[row, slot] = dot(embeddings.source[query], embeddings.target[node])
    return scores
