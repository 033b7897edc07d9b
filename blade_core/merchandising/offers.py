"""Each item's candidates, once it has borrowed from its variants and its category, and variants are taken together."""

from typing import NamedTuple

import numpy as np

from blade_core.graph.arrays import find
from blade_core.jit import kernel
from blade_core.lists import Lists
from blade_core.merchandising.kinship import Kinship
from blade_core.merchandising.shelf import MOST_VARIANTS, Shelf, variants_of

# What an item's variants, at the most, and its category count for in its list, beside its own orders.
VARIANTS_ORDERS, CATEGORY_ORDERS = 20, 8
LIFT_POWER = 0.7
HALF_LIFT_ORDERS = 200  # the power is half for an item with so many
OWN, OF_CATEGORY = -1, -2


class Offers(NamedTuple):
    """(items, width) arrays. Each row is best first, and padded with node -1."""

    nodes: np.ndarray  # int32
    scores: np.ndarray  # float32
    lenders: np.ndarray  # int32: the variant whose candidate it is, or OWN or OF_CATEGORY


def offers_to(shelf: Shelf, candidates: Lists, kinship: Kinship | None, items: np.ndarray) -> Offers:
    """With no `kinship`, as for edges, each item is offered just its own candidates."""
    in_graph = items < len(candidates.nodes)
    rows = np.where(in_graph, items, 0)
    nodes = np.where(in_graph[:, None], candidates.nodes[rows], np.int32(-1))
    if kinship is None or not (len(shelf.families.members) or kinship.lifts.size):
        return Offers(nodes, candidates.scores[rows], np.full(nodes.shape, OWN, np.int32))
    return _pooled(shelf, candidates, kinship, np.where(nodes[:, 0] >= 0, items, -1).astype(np.int64))


@kernel
def _pooled(shelf: Shelf, candidates: Lists, kinship: Kinship, items: np.ndarray) -> Offers:
    """An item of -1 is offered nothing."""
    shape = len(items), candidates.nodes.shape[1] * (2 + MOST_VARIANTS * (len(shelf.families.members) > 0))
    pooled = Offers(np.full(shape, -1, np.int32), np.zeros(shape, np.float32), np.full(shape, OWN, np.int32))
    places, squares = np.full(len(candidates.nodes), -1, np.int32), np.zeros(len(shelf.families.offsets))
    for row, item in enumerate(items):
        if item < 0:
            continue
        nodes, shares, lenders = _borrowed(shelf, candidates, kinship, item, places)
        _lift(shelf, kinship, item, nodes, shares)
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
    shelf: Shelf, candidates: Lists, kinship: Kinship, item: int, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The candidates of an item, its variants and its category, with their mean shares, and who lent each first."""
    variants, category = variants_of(shelf, item, len(places)), shelf.category[item]
    variants = variants[candidates.nodes[variants, 0] >= 0]
    lent = kinship.evidence[variants] * VARIANTS_ORDERS / max(kinship.evidence[variants].sum(), VARIANTS_ORDERS)
    room = (2 + len(variants)) * candidates.nodes.shape[1]
    nodes, shares, lenders = np.empty(room, np.int32), np.zeros(room), np.empty(room, np.int32)

    def add(others: np.ndarray, percents: np.ndarray, orders: float, lender: int, count: int) -> int:
        for slot, node in enumerate(others):
            if node >= 0 and node != item:
                if places[node] < 0:
                    places[node], nodes[count], lenders[count] = count, node, lender
                    count += 1
                shares[places[node]] += orders * percents[slot]
        return count

    count = add(candidates.nodes[item], np.exp(candidates.scores[item]), kinship.evidence[item], OWN, 0)
    for at, variant in enumerate(variants):
        count = add(candidates.nodes[variant], np.exp(candidates.scores[variant]), lent[at], variant, count)
    orders = kinship.evidence[item] + lent.sum()
    if category >= 0:
        start, stop = kinship.typical.offsets[category], kinship.typical.offsets[category + 1]
        typical, percents = kinship.typical.nodes[start:stop], kinship.typical.weights[start:stop]
        count = add(typical, percents, CATEGORY_ORDERS, OF_CATEGORY, count)
        orders += CATEGORY_ORDERS
    places[nodes[:count]] = -1
    return nodes[:count], np.maximum(shares[:count] / orders, 1e-100), lenders[:count]


@kernel
def _lift(shelf: Shelf, kinship: Kinship, item: int, nodes: np.ndarray, shares: np.ndarray) -> None:
    """Favour the categories that go with the item's, the more the less is known of the item itself."""
    power = LIFT_POWER * HALF_LIFT_ORDERS / (HALF_LIFT_ORDERS + kinship.evidence[item])
    for place in range(len(nodes) if shelf.category[item] >= 0 else 0):
        link = find(kinship.lifts, shelf.category[item], shelf.category[nodes[place]])
        if link >= 0:
            shares[place] *= kinship.lifts.weights[link] ** power
