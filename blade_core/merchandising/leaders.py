"""A pair from a single order does not lead a list that has better."""

import numpy as np

from blade_core.graph import Adjacency
from blade_core.graph.arrays import find
from blade_core.jit import inner_kernel, kernel
from blade_core.merchandising.codes import Bar
from blade_core.merchandising.kinship import TYPICAL_LIFT
from blade_core.merchandising.offers import Offers
from blade_core.merchandising.shelf import Shelf

LEADERS = 3
DEEPEST = 30  # a pair further down is too unlikely to lead, however many orders it has


@kernel
def lead_with_evidence(shelf: Shelf, lifts: Adjacency, counts: Adjacency, items: np.ndarray, offers: Offers) -> None:
    """Move better pairs up into the leading places of such pairs. The scores stay in their places."""
    for row, item in enumerate(items):
        nodes, lenders, led = offers.nodes[row], offers.lenders[row], 0
        depth = np.sum(nodes[:DEEPEST] >= 0)
        for place in range(depth):
            if led == LEADERS:
                break
            if shelf.barred[nodes[place]] != Bar.NONE:
                continue
            led += 1
            if _evidence(shelf, lifts, counts, item, nodes[place]) != 1:
                continue
            for later in range(place + 1, depth):
                if shelf.barred[nodes[later]] == Bar.NONE and _evidence(shelf, lifts, counts, item, nodes[later]) > 1:
                    for column in (nodes, lenders):
                        column[place : later + 1] = np.roll(column[place : later + 1], 1)
                    break


@inner_kernel
def _evidence(shelf: Shelf, lifts: Adjacency, counts: Adjacency, item: int, other: int) -> float:
    """The pair's orders, and one more if the two categories go together."""
    link = find(counts, item, other)
    if link < 0:
        return 0.0
    lift = find(lifts, shelf.category[item], shelf.category[other]) if shelf.category[item] >= 0 else -1
    return float(counts.weights[link]) + (lift >= 0 and lifts.weights[lift] > TYPICAL_LIFT)
