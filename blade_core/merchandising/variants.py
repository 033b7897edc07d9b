"""The variants of a product share what is known of them, both as the owners of lists and in other lists."""

from typing import NamedTuple

import numpy as np

from blade_core.jit import kernel
from blade_core.lists import Lists
from blade_core.merchandising.shelf import MOST_VARIANTS, Shelf, variants_of

BORROWED_ORDERS = 20  # the most that an item's variants count for in its list, beside its own orders


class Offers(NamedTuple):
    """(items, width) arrays: each item's candidates, best first and padded with node -1."""

    nodes: np.ndarray  # int32
    scores: np.ndarray  # float32
    lenders: np.ndarray  # int32: the variant whose candidate it is, or -1 for the item's own


def offers_to(shelf: Shelf, candidates: Lists, evidence: np.ndarray | None, items: np.ndarray) -> Offers:
    """`evidence` is each node's orders. With it, the scores must be logarithms of shares, and variants pool them."""
    in_graph = items < len(candidates.nodes)
    rows = np.where(in_graph, items, 0)
    nodes = np.where(in_graph[:, None], candidates.nodes[rows], np.int32(-1))
    own = Offers(nodes, candidates.scores[rows], np.full(nodes.shape, -1, np.int32))
    if evidence is None or not len(shelf.families.members):
        return own
    return _pooled(shelf, candidates, evidence, items.astype(np.int64), own)


@kernel
def _pooled(shelf: Shelf, candidates: Lists, evidence: np.ndarray, items: np.ndarray, own: Offers) -> Offers:
    shape = len(items), own.nodes.shape[1] * (1 + MOST_VARIANTS)
    pooled = Offers(np.full(shape, -1, np.int32), np.zeros(shape, np.float32), np.full(shape, -1, np.int32))
    places, squares = np.full(len(evidence), -1, np.int32), np.zeros(len(shelf.families.offsets))
    for row, item in enumerate(items):
        if own.nodes[row, 0] < 0:
            continue
        nodes, shares, lenders = _borrowed(shelf, candidates, evidence, item, places)
        # A product's share is the root of its variants' summed squares, as if their sales were discounted together.
        families, products = shelf.family[nodes], shares.copy()
        for place, family in enumerate(families):
            squares[family] += shares[place] ** 2
        products[families >= 0] = np.sqrt(squares[families[families >= 0]])
        squares[families] = 0
        by_share = np.argsort(-shares, kind="mergesort")
        order = by_share[np.argsort(-products[by_share], kind="mergesort")]
        pooled.nodes[row, : len(order)], pooled.lenders[row, : len(order)] = nodes[order], lenders[order]
        pooled.scores[row, : len(order)] = np.log(products[order])
    return pooled


@kernel
def _borrowed(
    shelf: Shelf, candidates: Lists, evidence: np.ndarray, item: int, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The candidates of an item and of its variants, with their mean shares by evidence, and who lent each."""
    variants = variants_of(shelf, item, len(evidence))
    owners = np.append(np.int32(item), variants[candidates.nodes[variants, 0] >= 0])
    weights = evidence[owners].astype(np.float64)
    weights[1:] *= BORROWED_ORDERS / max(weights[1:].sum(), BORROWED_ORDERS)
    weights /= weights.sum()
    room, count = len(owners) * candidates.nodes.shape[1], 0
    nodes, shares, lenders = np.empty(room, np.int32), np.zeros(room), np.empty(room, np.int32)
    for at, owner in enumerate(owners):
        for slot, node in enumerate(candidates.nodes[owner]):
            if node < 0 or node == item:
                continue
            if places[node] < 0:
                places[node], nodes[count], lenders[count] = count, node, owner if at else -1
                count += 1
            shares[places[node]] += weights[at] * np.exp(np.float64(candidates.scores[owner, slot]))
    places[nodes[:count]] = -1
    return nodes[:count], np.maximum(shares[:count], 1e-150), lenders[:count]
