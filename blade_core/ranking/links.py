"""The graph as the path kernels read it: typed, and capped so that no hub makes a query slow."""

from typing import NamedTuple

import numpy as np

from blade_core.graph import Adjacency, Graph
from blade_core.graph.arrays import offsets_of
from blade_core.jit import kernel

OUT, MUTUAL, IN = 0, 1, 2  # in this order, a node's out-links and its in-links are each one run
KINDS = 3
FAN_OUT = 300


class Links(NamedTuple):
    """The neighbours of node u that are of one kind start at `offsets[KINDS * u + kind]`; at most `FAN_OUT` do."""

    offsets: np.ndarray  # int64
    nodes: np.ndarray  # int32
    strengths: np.ndarray  # float32
    damping: np.ndarray  # (nodes, KINDS) float32: degree^-1/2 for out-links at OUT, in-links at IN and all at MUTUAL


def typed_links(graph: Graph) -> Links:
    into, out, mutual = graph.degrees.T
    counts = np.minimum(np.stack([out - mutual, mutual, into - mutual], axis=1), FAN_OUT)
    offsets = offsets_of(counts)
    nodes, strengths = _fill(graph.undirected, graph.forward, graph.backward, graph.keys, offsets)
    degrees = np.stack([out, into + out - mutual, into], axis=1)
    return Links(offsets, nodes, strengths, np.maximum(degrees, 1).astype(np.float32) ** -0.5)


@kernel
def _fill(
    both: Adjacency, forward: Adjacency, backward: Adjacency, keys: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    nodes, strengths = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.float32)
    kinds = np.empty(len(keys), np.int8)
    for node in range(len(keys)):
        start, stop = both.offsets[node], both.offsets[node + 1]
        for link in range(start, stop):
            kinds[both.nodes[link]] = IN
        for link in range(forward.offsets[node], forward.offsets[node + 1]):
            kinds[forward.nodes[link]] = OUT
        for link in range(backward.offsets[node], backward.offsets[node + 1]):
            if kinds[backward.nodes[link]] == OUT:
                kinds[backward.nodes[link]] = MUTUAL
        free = offsets[KINDS * node : KINDS * node + KINDS].copy()
        for link in _in_order_of_keeping(both, node, keys):
            kind = kinds[both.nodes[link]]
            if free[kind] < offsets[KINDS * node + kind + 1]:
                nodes[free[kind]], strengths[free[kind]] = both.nodes[link], both.weights[link]
                free[kind] += 1
    return nodes, strengths


@kernel
def _in_order_of_keeping(both: Adjacency, node: int, keys: np.ndarray) -> np.ndarray:
    """A node's links. Those of a hub come strongest first, and equals are shuffled by their ids."""
    start, stop = both.offsets[node], both.offsets[node + 1]
    if stop - start <= FAN_OUT:
        return np.arange(start, stop)
    places = np.empty(stop - start, np.int64)
    for link in range(start, stop):
        shuffle = (keys[node] ^ keys[both.nodes[link]]) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
        places[link - start] = np.int64(shuffle) - (np.int64(both.weights[link] * 2**16) << 32)
    return start + np.argsort(places)
