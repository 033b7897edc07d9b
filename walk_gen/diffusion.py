"""Initial embeddings by diffusion: the expectation of random walks, in place of sampling them."""

import torch
from torch import Tensor

from blade_core.graph import Graph
from blade_core.graph.propagation import NeighborSum, inverse_root, normalize_, whiten_, working_type
from blade_core.hashing import random_signs
from walk_gen.config import DiffusionConfig

NODES_PER_DIRECTION = 8  # whitening as many directions as there are nodes would make all nodes unrelated


def whitened_rank(graph: Graph) -> int:
    return max(2, graph.size // NODES_PER_DIRECTION)


def diffuse(graph: Graph, dimensions: int, config: DiffusionConfig, device: torch.device) -> tuple[Tensor, Tensor]:
    """Near and far (nodes, dimensions) unit vectors, alike for nodes that are close whatever the links' direction.

    Each step is X = N X + inertia X, with N the symmetrically normalised undirected adjacency. Dense graphs are
    better served by the near vectors and sparse ones by the far, so the model gets both.
    """
    scale = inverse_root(graph.undirected.totals())
    spread = NeighborSum(graph.undirected.scaled(scale, scale), device)

    def further(vectors: Tensor) -> Tensor:
        for _ in range(config.steps):
            vectors = spread(vectors).add_(vectors, alpha=config.inertia)
        return normalize_(whiten_(normalize_(vectors), whitened_rank(graph)))

    near = further(torch.from_numpy(random_signs(graph.keys, dimensions, salt=0)).to(device, working_type(graph.size)))
    return near, further(near)
