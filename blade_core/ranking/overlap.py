"""How much two items are bought with the same others. That finds a pair before its own orders do."""

import numpy as np

from blade_core.graph import Adjacency
from blade_core.graph.arrays import spaced
from blade_core.jit import kernel

MOST_LINKS = 200  # read of one item
COSINE, SHARP_COSINE, PRODUCT = range(3)
OVERLAP_COLUMNS = 3


@kernel
def overlaps(
    out: Adjacency, worth: np.ndarray, queries: np.ndarray, nodes: np.ndarray, slots: np.ndarray
) -> np.ndarray:
    """For each of `nodes` that is no padding, how its links compare with its query's, each times its target's worth.

    The columns are the cosine of the two rows, that of their squares, and their product as a share of the query's best.
    `slots` holds -1 for each node, before and after.
    """
    columns, own, total = np.zeros((int(np.sum(nodes >= 0)), OVERLAP_COLUMNS), np.float32), np.zeros(MOST_LINKS + 1), 0
    for row, query in enumerate(queries):
        for slot, link in enumerate(spaced(out, query, MOST_LINKS)):
            slots[out.nodes[link]], own[slot] = slot, out.weights[link] * worth[out.nodes[link]]
        chosen = nodes[row][nodes[row] >= 0]
        _, _, length, sharp_length = _sums(out, worth, query, own, slots)
        products = np.empty(len(chosen))
        for place, node in enumerate(chosen):
            product, sharp_product, its_length, its_sharp_length = _sums(out, worth, node, own, slots)
            columns[total + place, COSINE] = product / (length * its_length)
            columns[total + place, SHARP_COSINE] = sharp_product / (sharp_length * its_sharp_length)
            products[place] = product / worth[node]
        if len(chosen):
            columns[total : total + len(chosen), PRODUCT] = products / max(products.max(), 1e-100)
        for link in spaced(out, query, MOST_LINKS):
            slots[out.nodes[link]] = -1
        total += len(chosen)
    return np.log2(columns + np.float32(0.01))


@kernel
def _sums(
    out: Adjacency, worth: np.ndarray, node: int, own: np.ndarray, slots: np.ndarray
) -> tuple[float, float, float, float]:
    """The products of a node's row and of its squares with the query's `own`, whose last cell is 0, and its lengths."""
    product = sharp_product = 0.0
    squares = fourths = 1e-100
    for link in spaced(out, node, MOST_LINKS):
        value = np.float64(out.weights[link]) * worth[out.nodes[link]]
        both = value * own[slots[out.nodes[link]]]
        product += both
        sharp_product += both * both
        squares += value**2
        fourths += value**4
    return product, sharp_product, np.sqrt(squares), np.sqrt(fourths)
