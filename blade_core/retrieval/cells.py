"""Dividing the targets into cells, so that a query searches only the few cells that it points at."""

import math

import numpy as np
import torch
from torch import Tensor

from blade_core.embeddings import Embeddings
from blade_core.graph.propagation import normalize_
from blade_core.hashing import draw

POINTS_PER_CELL = 32
ROUNDS = 6
MOST_HUBS = 1000
LOOSE_COSINE = 0.3  # hubs are the targets that score best with a typical source at this wide an angle
SCORES_IN_CACHE = 1_200_000
NEIGHBORS_AT_ONCE = 2048
MANY_NODES = 100_000


def divide(
    embeddings: Embeddings, bias_columns: int, keys: np.ndarray, device: torch.device
) -> tuple[np.ndarray, np.ndarray]:
    """The unit centres of the cells, and each node's cell. One more cell, after these, holds the hubs.

    Cells follow the direction of the similarity columns alone, since the bias columns would gather nodes by
    popularity. A hub can enter a list from any direction, so every query searches their cell.
    """
    width = embeddings.target.shape[1] - bias_columns
    centres, cells = _spherical_k_means(embeddings.target[:, :width], keys, device)
    sources = embeddings.source[draw(keys, 1000, salt=2)]
    lengths = torch.linalg.vector_norm(torch.from_numpy(embeddings.target)[:, :width], dim=1).numpy()
    reach = LOOSE_COSINE * np.linalg.norm(sources[:, :width], axis=1).mean() * lengths
    reach += embeddings.target[:, width:] @ sources[:, width:].mean(axis=0)
    cells[np.argsort(-reach, kind="stable")[: min(len(centres), MOST_HUBS)]] = len(centres)
    return centres, cells


def _spherical_k_means(directions: np.ndarray, keys: np.ndarray, device: torch.device) -> tuple[np.ndarray, np.ndarray]:
    count = min(len(keys), math.ceil(3 * math.sqrt(len(keys))))
    everyone = torch.from_numpy(directions)
    points = normalize_(everyone[draw(keys, count * POINTS_PER_CELL, salt=2)])
    centres = points[:count].clone()
    for _ in range(ROUNDS):
        # Summed on the CPU, where the order of addition is fixed. An empty cell keeps its centre.
        centres = normalize_((1e-6 * centres).index_add_(0, _nearest(points, centres, device), points))
    assign = _nearest_by_neighbors if len(keys) >= MANY_NODES and device.type == "cpu" else _nearest
    return centres.numpy(), assign(everyone, centres, device).numpy()


def _best(points: Tensor, centres: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's highest score, and the centre that gives it. On the CPU, NumPy's argmax is ten times as fast."""
    step = SCORES_IN_CACHE * (256 if centres.is_cuda else 1) // len(centres)
    buffer, values, places = centres.new_empty(min(step, len(points)), len(centres)), [], []
    for block in points.split(step):
        scores = torch.mm(block.to(centres.device), centres.T, out=buffer[: len(block)])
        best = scores.argmax(dim=1) if scores.is_cuda else torch.from_numpy(scores.numpy().argmax(axis=1))
        values.append(scores.gather(1, best[:, None])[:, 0].cpu())
        places.append(best.cpu())
    return torch.cat(values), torch.cat(places)


def _nearest(points: Tensor, centres: Tensor, device: torch.device) -> Tensor:
    return _best(points, centres.to(device))[1]


def _nearest_by_neighbors(points: Tensor, centres: Tensor, device: torch.device) -> Tensor:
    """Renumbered nodes with close numbers share a few cells, which every eighth of them finds.

    Poor fits try all the cells, and where the numbers say nothing, that is most nodes.
    """
    parts = []
    for block in points.split(NEIGHBORS_AT_ONCE):
        block = normalize_(block.clone())
        typical, found = _best(block[::8], centres)
        shared = found.unique()
        cosines, places = _best(block, centres[shared])
        cells, poor = shared[places], cosines < typical.quantile(0.1)
        cells[poor] = _nearest(block[poor], centres, device)
        parts.append(cells)
    return torch.cat(parts)
