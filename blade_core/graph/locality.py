"""An order of the nodes in which neighbours lie close together, so that work on a large graph stays in the cache."""

import numpy as np

from blade_core.graph.arrays import Adjacency, Edges
from blade_core.jit import kernel

LARGEST_CLUSTERS = (64, 2048, 65_536)  # in nodes, at each level
ROUNDS = 3


def local_order(edges: Edges, size: int) -> np.ndarray:
    """The nodes by nested clusters. It depends on the nodes' numbers, but not on the order of the edges."""
    links = Adjacency.from_edges(edges._replace(weight=np.ones(len(edges.src), np.float32)), size)
    links, sizes = Adjacency.from_matrix(links.matrix() + links.matrix().T), np.ones(size, np.int64)
    levels: list[np.ndarray] = []
    for largest in LARGEST_CLUSTERS:
        _, labels = np.unique(_propagate_labels(links, sizes, largest), return_inverse=True)
        levels.append(labels[levels[-1]] if levels else labels)
        src, dst, weight = links.edges()
        src, dst = (labels.astype(np.int32)[end] for end in (src, dst))
        sizes = np.bincount(labels, sizes).astype(np.int64)
        links = Adjacency.from_edges(Edges(src, dst, weight).take(src != dst), len(sizes))
    return np.lexsort(levels)


@kernel
def _propagate_labels(links: Adjacency, sizes: np.ndarray, largest: int) -> np.ndarray:
    """Each node joins, again and again, the cluster with room that most of its links lead to. Hubs count for less."""
    offsets, nodes, weights = links
    labels, filled = np.arange(len(sizes), dtype=np.int32), sizes.copy()
    pull, votes = (1 / np.log2(2 + np.diff(offsets))).astype(np.float32), np.zeros(len(sizes), np.float32)
    for _ in range(ROUNDS):
        for node in range(len(sizes)):
            for link in range(offsets[node], offsets[node + 1]):
                votes[labels[nodes[link]]] += weights[link] * pull[nodes[link]]
            own = best = labels[node]
            most = votes[own]
            for link in range(offsets[node], offsets[node + 1]):
                label = labels[nodes[link]]
                if votes[label] > most and filled[label] + sizes[node] <= largest:
                    best, most = label, votes[label]
                votes[label] = 0
            filled[own] -= sizes[node]
            filled[best] += sizes[node]
            labels[node] = best
    return labels
