"""Weighted sums over neighbourhoods, on the CPU or on CUDA."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from blade_core.graph.arrays import Adjacency

ROWS_AT_ONCE = 8192  # bounds the temporaries of row-wise work on a matrix of all nodes
HALF_WIDTH_FROM = 100_000  # nodes


def working_type(nodes: int) -> torch.dtype:
    """For the matrices that lead up to an embedding. Those of a large graph take half the memory."""
    return torch.bfloat16 if nodes >= HALF_WIDTH_FROM else torch.float32


class NeighborSum:
    """Multiplies a (nodes, width) matrix by an adjacency matrix."""

    def __init__(self, adjacency: Adjacency, device: torch.device) -> None:
        index_type = torch.int32 if len(adjacency.nodes) < 2**31 else torch.int64
        self.offsets = torch.from_numpy(adjacency.offsets).to(device, index_type)
        self.nodes = torch.from_numpy(adjacency.nodes).to(device, index_type)
        self.weights = torch.from_numpy(adjacency.weights).to(device)

    def __call__(self, rows: Tensor) -> Tensor:
        self.weights = self.weights.to(rows.dtype)
        return embedding_bag(
            self.nodes, rows, self.offsets, mode="sum", per_sample_weights=self.weights, include_last_offset=True
        )


def row_blocks(*matrices: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """The same rows of each matrix, in blocks that stay in a processor's cache. CUDA is faster on larger ones."""
    rows = ROWS_AT_ONCE * (16 if any(matrix.is_cuda for matrix in matrices) else 1)
    return zip(*(matrix.split(rows) for matrix in matrices), strict=True)


def normalize_(rows: Tensor) -> Tensor:
    """Give each row length 1, in place. A zero row stays zero."""
    for (block,) in row_blocks(rows):
        block.div_(torch.linalg.vector_norm(block, dim=1, keepdim=True).clamp_(min=1e-12))
    return rows


def transform_(rows: Tensor, matrix: Tensor) -> Tensor:
    """Multiply by a square matrix, in place."""
    for (block,) in row_blocks(rows):
        block.copy_(block.float() @ matrix)
    return rows


def whiten_(rows: Tensor, rank: int) -> Tensor:
    """Level the `rank` strongest directions of `rows`, in place: X (X'X)^-1/2 at full rank.

    This symmetric form keeps the axes comparable between two versions of a graph.
    """
    blocks = map(Tensor.float, rows.split(32 * ROWS_AT_ONCE))
    gram = torch.stack([(block.T @ block).double() for block in blocks]).sum(dim=0)
    values, vectors = torch.linalg.eigh(gram)
    floor = max(float(values[-min(rank, len(values))]), float(values[-1]) * 1e-6, 1e-30)
    return transform_(rows, ((vectors * values.clamp(min=floor).rsqrt()) @ vectors.T).float())


def inverse_root(values: np.ndarray) -> np.ndarray:
    """values^-1/2, and 0 for 0."""
    return np.divide(1, np.sqrt(values), out=np.zeros(len(values), np.float32), where=values > 0)
