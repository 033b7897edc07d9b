"""What the lists of a whole category say, for its items that have too few orders to speak for themselves."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from blade_core.graph import Adjacency
from blade_core.graph.arrays import offsets_of
from blade_core.lists import Lists
from blade_core.selection import largest

PRIOR_PERCENTS = 100  # added above and below in a lift, so that a small category's is near 1
TYPICAL_LIFT = 2  # what is typical of a category is of a category with more lift than this
CHANCE_TIMES = 3  # and counts only as far as it is listed more than so many times by chance


class Kinship(NamedTuple):
    evidence: np.ndarray  # each node's orders, with each buyer bounded
    lifts: Adjacency  # by two categories: how much more the second is in the first's lists than in all. 1 if absent
    typical: Adjacency  # by category: the nodes that its lists hold and others' do not, with their mean percents

    @staticmethod
    def of(candidates: Lists, evidence: np.ndarray, category: np.ndarray) -> "Kinship":
        """The scores must be logarithms of percents. `category` is per item, and -1 for none."""
        from scipy.sparse import csr_array

        nodes, count = len(evidence), int(category.max()) + 1
        if not count:
            return Kinship(evidence, Adjacency.empty(0), Adjacency.empty(0))
        members = np.flatnonzero(category[:nodes] >= 0)
        by_category = csr_array((np.ones(len(members), np.float32), (members, category[members])), (nodes, count))
        present = candidates.nodes >= 0
        rows = np.exp(candidates.scores[present]), candidates.nodes[present], offsets_of(present.sum(axis=1))
        votes = np.sqrt(evidence, dtype=np.float32)[:, None]
        held = (by_category.multiply(votes).T @ csr_array(rows, (nodes, nodes))).tocsr()

        pairs = Adjacency.from_matrix((held @ by_category).tocsr())
        lifts = pairs._replace(weights=(pairs.weights + PRIOR_PERCENTS) / (_by_chance(pairs) + PRIOR_PERCENTS))
        return Kinship(evidence, lifts, _typical(Adjacency.from_matrix(held), lifts, category, present.shape[1]))


def _by_chance(table: Adjacency) -> np.ndarray:
    """What each cell would hold if its row and its column were independent."""
    rows, columns, weights = table.edges()
    expected = np.bincount(rows, weights)[rows] * np.bincount(columns, weights)[columns] / max(weights.sum(), 1)
    return expected.astype(np.float32)


def _typical(held: Adjacency, lifts: Adjacency, category: np.ndarray, depth: int) -> Adjacency:
    rows, nodes, weights = held.edges()
    excess = (weights - CHANCE_TIMES * _by_chance(held)) * (lifts.weights_of(rows, category[nodes]) > TYPICAL_LIFT)
    percents = (100 * excess / np.bincount(rows, weights)[rows]).astype(np.float32)
    kept = [start + np.sort(largest(percents[start:stop], depth)) for start, stop in pairwise(held.offsets)]
    cells = np.concatenate(kept)
    return Adjacency(offsets_of(np.array(list(map(len, kept)))), nodes[cells], percents[cells])
