"""A truncated SVD of the adjacency matrix. On a small, dense graph it sees what short paths do not."""

import numpy as np
import torch

from blade_core.embeddings import Embeddings
from blade_core.graph import Edges, Graph
from blade_core.graph.propagation import NeighborSum
from blade_core.hashing import random_signs

RANK = 64
SPARE_DIRECTIONS = 16
ROUNDS = 4
MOST_NODES = 100_000  # with more sources and more targets than this, so few directions describe too little


def low_rank_factors(graph: Graph, device: torch.device, wanted: bool) -> Embeddings:
    """Factors whose product approximates the matrix of strengths. The fit discounts nodes of high degree."""
    if not wanted:
        return Embeddings(*np.zeros((2, graph.size, 0), np.float32))
    row_scale = np.maximum(graph.forward.totals(), 1) ** -0.4
    column_scale = np.maximum(graph.backward.totals(), 1) ** -0.3
    forward = NeighborSum(graph.forward.scaled(row_scale, column_scale), device)
    backward = NeighborSum(graph.backward.scaled(column_scale, row_scale), device)
    right = torch.from_numpy(random_signs(graph.keys, RANK + SPARE_DIRECTIONS, salt=5)).to(device, torch.float32)
    for _ in range(ROUNDS):
        right = torch.linalg.qr(backward(forward(right))).Q.contiguous()
    left = forward(right)
    strongest = torch.linalg.eigh((left.T @ left).double()).eigenvectors.flip(1)[:, :RANK].float()
    source, target = ((side @ strongest).cpu().numpy() for side in (left, right))
    return Embeddings(source / row_scale[:, None], target / column_scale[:, None])


def suits_low_rank(edges: Edges) -> bool:
    return min(int(np.count_nonzero(np.bincount(end))) for end in (edges.src, edges.dst)) <= MOST_NODES
