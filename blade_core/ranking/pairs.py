"""Scores for any pair of nodes: how likely a link is, and which way it points.

The ranker's scores compare only within one list, so pairs have a small network of their own.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from blade_core.embeddings import Embeddings, dot
from blade_core.evaluation.baselines import degree_rule
from blade_core.graph import Adjacency, Edges, Graph
from blade_core.graph.arrays import find
from blade_core.hashing import draw, rehash
from blade_core.jit import kernel
from blade_core.ranking.view import PROFILE_COLUMNS
from blade_core.threads import in_threads
from blade_core.training import History, Standardize, batches, fit, seeded

SRC_PROFILE, DST_PROFILE = 0, PROFILE_COLUMNS
FORWARD, BACKWARD, COMMON, ALLOCATED, REVERSE = range(2 * PROFILE_COLUMNS, 2 * PROFILE_COLUMNS + 5)
COLUMNS = REVERSE + 1
# The columns of v -> u, given those of u -> v. REVERSE stays, being 0 wherever direction is in question.
SWAPPED = [*range(DST_PROFILE, FORWARD), *range(DST_PROFILE), BACKWARD, FORWARD, COMMON, ALLOCATED, REVERSE]

MOST_COMPARED = 1000  # neighbours looked up for one pair
FEWEST_EXAMPLES = 100
UNITS = 32
STEPS = 400
BATCH = 512
PAIRS_AT_ONCE = 16_384


class PairGraph(NamedTuple):
    """What pair features are made from."""

    graph: Graph
    embeddings: Embeddings
    profiles: np.ndarray

    def features(self, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        ends = src.astype(np.int64), dst.astype(np.int64)
        return _features(self.graph.out, self.graph.undirected, self.embeddings, self.profiles, *ends)


class PairExamples(NamedTuple):
    """Features of hidden edges, and of as many pairs that are no edge."""

    edges: np.ndarray
    others: np.ndarray
    one_way: np.ndarray


class PairNetwork(nn.Module):
    def __init__(self, typical: Tensor) -> None:
        super().__init__()
        self.scale = Standardize(typical)
        self.link, self.direction = (
            nn.Sequential(nn.Linear(COLUMNS, UNITS), nn.SiLU(), nn.Linear(UNITS, UNITS), nn.SiLU(), nn.Linear(UNITS, 1))
            for _ in range(2)
        )

    @staticmethod
    def from_weights(weights: Mapping[str, np.ndarray]) -> "PairNetwork | None":
        if not weights:
            return None
        network = PairNetwork(torch.zeros(2, COLUMNS))
        network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
        return network

    def link_odds(self, features: Tensor) -> Tensor:
        return self.link(self.scale(features))[:, 0]

    def forward_odds(self, features: Tensor) -> Tensor:
        """Log-odds that change sign when the ends are swapped."""
        blind = features.index_fill(1, torch.tensor(REVERSE), 0)
        return (self.direction(self.scale(blind)) - self.direction(self.scale(blind[:, SWAPPED])))[:, 0]


def pair_examples(view: PairGraph, hidden: Edges, unseen: Adjacency, count: int) -> PairExamples:
    """Up to `count` of `hidden`, which are among the links `unseen` by `view`.

    Each other pair has one end of its edge, and one at random.
    """
    graph = view.graph
    edges = hidden.take(draw(hidden.hashes(graph.keys), count, salt=7))
    hashes = rehash(edges.hashes(graph.keys), 8)
    stranger, new_source = (hashes >> np.uint64(1)).astype(np.int64) % graph.size, hashes % np.uint64(2) == 0
    src, dst = np.where(new_source, stranger, edges.src), np.where(new_source, edges.dst, stranger)
    one_way = graph.out.weights_of(edges.dst, edges.src) + unseen.weights_of(edges.dst, edges.src) == 0
    # Only nodes that the graph has links for are ever scored.
    linked = graph.undirected.degrees() > 0
    usable = linked[edges.src] & linked[edges.dst] & linked[stranger] & (src != dst)
    usable &= graph.out.weights_of(src, dst) + unseen.weights_of(src, dst) == 0
    edges = edges.take(usable)
    return PairExamples(view.features(edges.src, edges.dst), view.features(src[usable], dst[usable]), one_way[usable])


def train_pairs(examples: PairExamples, seed: int) -> tuple[PairNetwork, History] | None:
    """None if there are too few examples to learn from."""
    count, rng = len(examples.edges), np.random.default_rng(seed)
    if count < FEWEST_EXAMPLES:
        return None
    shuffled = rng.permutation(count)
    edges, others, one_way = (torch.from_numpy(array[shuffled]) for array in examples)
    with seeded(seed):
        network = PairNetwork(torch.cat([edges, others]))
    if not one_way.any():  # with no direction to learn, both orders are equally likely
        network.direction[-1].get_parameter("weight").data.zero_()

    def loss(batch: Tensor) -> Tensor:
        link = softplus(-network.link_odds(edges[batch])) + softplus(network.link_odds(others[batch]))
        return (link + softplus(-network.forward_odds(edges[batch])) * one_way[batch]).mean()

    held_out = count // 10
    draws = batches(count - held_out, BATCH, rng)
    optimizer = torch.optim.AdamW(network.parameters(), 1e-2, weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    return network, fit(
        network, schedule, STEPS, lambda: loss(held_out + next(draws)), lambda: loss(torch.arange(held_out))
    )


def score_pairs(
    network: PairNetwork | None, whole: PairGraph, src: np.ndarray, dst: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's link score, and the probability that a link between the two points from `src` to `dst`.

    With no network, they come from the embedding score and the degree rule. Where the graph already links the two,
    the forward share of that weight makes half of the probability.
    """
    graph = whole.graph
    odds = degree_rule(graph, src, dst)  # first, so that the threads find `graph.undirected` built
    features = np.concatenate(in_threads(lambda rows: whole.features(src[rows], dst[rows]), len(src), PAIRS_AT_ONCE))
    link = features[:, FORWARD].copy()
    if network:
        with torch.no_grad():
            for start in range(0, len(src), PAIRS_AT_ONCE):
                rows = slice(start, start + PAIRS_AT_ONCE)
                block = torch.from_numpy(features[rows])
                link[rows], odds[rows] = network.link_odds(block), network.forward_odds(block)
    forward, backward = (graph.out.weights_of(*ends).astype(np.float64) for ends in ((src, dst), (dst, src)))
    predicted = torch.from_numpy(odds).double().sigmoid().numpy()
    observed = np.divide(forward, forward + backward, out=predicted.copy(), where=forward + backward > 0)
    return link, (predicted + observed) / 2


@kernel
def _features(
    out: Adjacency, both: Adjacency, embeddings: Embeddings, profiles: np.ndarray, src: np.ndarray, dst: np.ndarray
) -> np.ndarray:
    features = np.empty((len(src), COLUMNS), np.float32)
    for row in range(len(src)):
        u, v = src[row], dst[row]
        for column in range(PROFILE_COLUMNS):
            features[row, SRC_PROFILE + column] = profiles[u, column]
            features[row, DST_PROFILE + column] = profiles[v, column]
        features[row, FORWARD] = dot(embeddings.source[u], embeddings.target[v])
        features[row, BACKWARD] = dot(embeddings.source[v], embeddings.target[u])
        common, allocated = _common_neighbors(both, min(u, v), max(u, v))
        features[row, COMMON], features[row, ALLOCATED] = np.log1p(common), np.sqrt(allocated)
        features[row, REVERSE] = find(out, v, u) >= 0
    return features


@kernel
def _common_neighbors(both: Adjacency, u: int, v: int) -> tuple[float, float]:
    """Their count, and their sum of 1 / degree. Between two hubs both are estimated from an even sample."""
    offsets = both.offsets
    if offsets[u + 1] - offsets[u] > offsets[v + 1] - offsets[v]:
        u, v = v, u
    stride = 1 + (offsets[u + 1] - offsets[u]) // MOST_COMPARED
    common = allocated = 0.0
    for link in range(offsets[u], offsets[u + 1], stride):
        middle = both.nodes[link]
        if find(both, v, middle) >= 0:
            common += stride
            allocated += stride / (offsets[middle + 1] - offsets[middle])
    return common, allocated
