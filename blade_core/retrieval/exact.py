"""Exact search in torch, on the CPU or on CUDA, for a process that trains and so must not import FAISS."""

import numpy as np
import torch
from torch import Tensor

from blade_core.embeddings import Embeddings
from blade_core.graph import Adjacency

SCORES_AT_ONCE = 100_000_000
SCORES_ON_CUDA = 500_000_000  # or a quarter of its free memory
GROUP = 64  # scores


def exact_top(
    embeddings: Embeddings, queries: np.ndarray, k: int, excluded: Adjacency, device: torch.device
) -> np.ndarray:
    """(queries, k) nodes, best first, without the query or its `excluded` links, and padded with -1."""
    target, size = torch.from_numpy(embeddings.target).to(device), len(embeddings.target)
    lists, barred = np.full((len(queries), k), -1, np.int32), excluded.matrix()
    room = min(SCORES_ON_CUDA, torch.cuda.mem_get_info(device)[0] // 16) if target.is_cuda else SCORES_AT_ONCE
    step = 1 + room // size
    buffer = torch.full((min(step, len(queries)), size + -size % GROUP), -torch.inf, device=device)
    for start in range(0, len(queries), step):
        block = queries[start : start + step]
        scores = buffer[: len(block)]
        torch.mm(torch.from_numpy(embeddings.source[block]).to(device), target.T, out=scores[:, :size])
        unwanted = np.hstack([barred[block].nonzero(), [np.arange(len(block)), block]])
        scores[tuple(torch.from_numpy(unwanted).to(device))] = -torch.inf
        values, nodes = _top(scores, min(k, size))
        lists[start : start + step, : nodes.shape[1]] = nodes.masked_fill(values == -torch.inf, -1).cpu()
    return lists


def _top(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """As `topk`, in one quick pass: the best k scores lie in the k groups with the highest maxima."""
    groups = scores.unflatten(1, (-1, GROUP))
    best = groups.amax(dim=2).topk(min(k, groups.shape[1])).indices
    values, places = groups.take_along_dim(best[:, :, None], dim=1).flatten(1).topk(k)
    return values, best.gather(1, places // GROUP) * GROUP + places % GROUP
