"""Dividing the targets into cells, so that a query searches only the few cells that it points at."""

import math

import numpy as np
import torch
from torch import Tensor

from blade_core.graph.propagation import normalize_
from blade_core.hashing import draw

POINTS_PER_CELL = 32
ROUNDS = 6
ROWS_AT_ONCE = 2048


def divide(directions: np.ndarray, keys: np.ndarray, device: torch.device) -> tuple[np.ndarray, np.ndarray]:
    """Spherical k-means: the (cells, width) unit centres, and each node's cell.

    Pass the similarity columns alone. Bias columns would gather nodes by popularity, and ruin recall.
    """
    count = min(len(keys), math.ceil(3 * math.sqrt(len(keys))))
    everyone = torch.from_numpy(directions)
    points = normalize_(everyone[draw(keys, count * POINTS_PER_CELL, salt=2)])
    centres = points[:count].clone()
    for _ in range(ROUNDS):
        # Summed on the CPU, where the order of addition is fixed. An empty cell keeps its centre.
        centres = normalize_((1e-6 * centres).index_add_(0, _nearest(points, centres, device), points))
    return centres.numpy(), _nearest(everyone, centres, device).numpy()


def _nearest(points: Tensor, centres: Tensor, device: torch.device) -> Tensor:
    centres = centres.to(device)
    return torch.cat([(block.to(device) @ centres.T).argmax(dim=1) for block in points.split(ROWS_AT_ONCE)]).cpu()
