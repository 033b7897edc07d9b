"""Restart walks and node2vec walks. Each walk's randomness comes from its node's key and its number alone."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from blade_core.graph import Adjacency, Graph
from blade_core.graph.arrays import find
from blade_core.hashing import draw, next_uniform, rehash
from blade_core.jit import kernel
from walk_gen.config import Node2VecConfig, RestartConfig

STEPS_PER_BATCH = 500_000

AnyWalk = RestartConfig | Node2VecConfig
Corpus = Callable[[], Iterator[np.ndarray]]  # each call streams the batches of walks anew


class Steps(NamedTuple):
    """Where walks can go, as arrays that can be shipped to tasks."""

    offsets: np.ndarray
    nodes: np.ndarray
    cumulative: np.ndarray  # float64: the sum of the strengths before each link, and then of all
    entries: np.ndarray  # for a node with no way out, a node that links to it; otherwise -1
    starts: np.ndarray  # all nodes, shuffled
    keys: np.ndarray

    @staticmethod
    def of(graph: Graph, directed: bool) -> "Steps":
        links, backward = graph.forward if directed else graph.undirected, graph.backward
        sinks = np.flatnonzero((links.degrees() == 0) & (backward.degrees() > 0))
        choices = (rehash(graph.keys[sinks], 9) % backward.degrees()[sinks].astype(np.uint64)).astype(np.int64)
        entries = np.full(graph.size, -1, np.int32)
        entries[sinks] = backward.nodes[backward.offsets[sinks] + choices]
        cumulative = np.concatenate([[0], np.cumsum(links.weights, dtype=np.float64)])
        return Steps(links.offsets, links.nodes, cumulative, entries, draw(graph.keys, graph.size, salt=10), graph.keys)


def batch_count(size: int, config: AnyWalk) -> int:
    return -(-size * config.count // (STEPS_PER_BATCH // config.length))


def walk_batch(steps: Steps, config: AnyWalk, number: int) -> np.ndarray:
    """One batch of the corpus, as (walks, length) nodes padded with -1. Every node has its turn before any has another.

    At a dead end a restart walk goes back to its start, and a node2vec walk ends. A walk that would start at one
    becomes the single step into it, so that every linked node is in some walk with another.
    """
    size, per_batch = len(steps.keys), STEPS_PER_BATCH // config.length
    turns, places = np.divmod(np.arange(number * per_batch, min((number + 1) * per_batch, size * config.count)), size)
    starts = steps.starts[places]
    seeds = rehash(rehash(steps.keys[starts], 11) + turns.astype(np.uint64), 12)
    walks = np.full((len(starts), config.length), -1, np.int32)
    walks[:, 0] = starts
    if isinstance(config, RestartConfig):
        _restart_walks(steps, walks, seeds, config.restart)
    else:
        _node2vec_walks(steps, walks, seeds, 1 / config.p, 1 / config.q)
    stuck = steps.entries[starts] >= 0
    walks[stuck, :2] = np.column_stack([steps.entries[starts[stuck]], starts[stuck]])
    return walks


def all_walks(graph: Graph, config: AnyWalk) -> Iterator[np.ndarray]:
    """The whole corpus, made in this process."""
    steps = Steps.of(graph, config.directed)
    return (walk_batch(steps, config, number) for number in range(batch_count(graph.size, config)))


@kernel
def _step(steps: Steps, node: int, uniform: float) -> int:
    """A neighbour in proportion to its link's strength, or -1 at a dead end."""
    low, high = steps.offsets[node], steps.offsets[node + 1]
    if low == high:
        return -1
    point = steps.cumulative[low] + uniform * (steps.cumulative[high] - steps.cumulative[low])
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if steps.cumulative[middle] <= point else (low, middle)
    return steps.nodes[low]


@kernel
def _restart_walks(steps: Steps, walks: np.ndarray, seeds: np.ndarray, restart: float) -> None:
    for row in range(len(walks)):
        start = walks[row, 0]
        if steps.offsets[start] == steps.offsets[start + 1]:
            continue
        for place in range(1, walks.shape[1]):
            node = _step(steps, walks[row, place - 1], next_uniform(seeds, row))
            walks[row, place] = start if next_uniform(seeds, row) < restart or node < 0 else node


@kernel
def _node2vec_walks(steps: Steps, walks: np.ndarray, seeds: np.ndarray, back: float, away: float) -> None:
    """Second-order steps by rejection: propose a first-order step, and accept it in proportion to its bias."""
    links, ceiling = Adjacency(steps.offsets, steps.nodes, steps.cumulative), max(back, 1.0, away)
    for row in range(len(walks)):
        for place in range(1, walks.shape[1]):
            while True:
                node = _step(steps, walks[row, place - 1], next_uniform(seeds, row))
                if node < 0 or place == 1:
                    break
                previous = walks[row, place - 2]
                bias = back if node == previous else 1.0 if find(links, previous, node) >= 0 else away
                if next_uniform(seeds, row) * ceiling < bias:
                    break
            if node < 0:
                break
            walks[row, place] = node
