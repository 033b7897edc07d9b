"""How much two items share their customers, in whichever orders those bought them."""

from typing import NamedTuple

import numpy as np

from blade_core.graph import Adjacency
from blade_core.graph.arrays import spaced
from blade_core.graph.history import History
from blade_core.jit import kernel

PRIOR_ITEMS = 20  # so that a customer of two items says no more than one of twenty
MOST_CUSTOMERS = 500  # followed from one item
MOST_ITEMS = 1000  # followed from one customer


class Customers(NamedTuple):
    of_item: Adjacency  # the weight is the root of the customer's decayed votes for the item
    bought: Adjacency  # a row for each customer, with the same weights as shares of all that customer's

    @staticmethod
    def of(votes: History, decay: np.ndarray) -> "Customers":
        from scipy.sparse import csr_array

        lines = np.flatnonzero((votes.buyers >= 0) & (votes.weights > 0)) if votes.of_orders else np.zeros(0, np.int64)
        customers, weights = votes.buyers[lines], votes.weights[lines] * decay[votes.ages[lines]]
        shape = votes.size, customers.max(initial=0) + 1
        matrix = csr_array((weights, (votes.items[lines], customers)), shape=shape).sqrt()
        bought = Adjacency.from_matrix(matrix.T.tocsr()).scaled(rows=1 / (matrix.sum(axis=0) + PRIOR_ITEMS))
        return Customers(Adjacency.from_matrix(matrix), bought)


@kernel
def shared_customers(customers: Customers, query: int, chosen: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """A sum for each of the `chosen` nodes. `slots` holds -1 for each node, before and after."""
    of_item, bought = customers
    sums = np.zeros(len(chosen) + 1, np.float32)  # the other nodes add to the last, which is faster than a branch
    slots[chosen] = np.arange(len(chosen))
    for link in spaced(of_item, query, MOST_CUSTOMERS):
        for onward in spaced(bought, of_item.nodes[link], MOST_ITEMS):
            sums[slots[bought.nodes[onward]]] += of_item.weights[link] * bought.weights[onward]
    slots[chosen] = -1
    return sums[:-1]
