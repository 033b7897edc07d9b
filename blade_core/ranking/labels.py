"""What a history teaches: its graph, and the labels of a view."""

import numpy as np

from blade_core.graph import Adjacency
from blade_core.graph.history import Cut, History
from blade_core.graph.tally import Tally, links_of
from blade_core.graph.votes import as_votes, discount_of

SALES_WINDOWS = 6  # before the hidden lines; with those, their sales make a label's discount
LEAST_SIZE_POWER = 0.5


def recent_sales(history: History, cut: Cut, window: int) -> History:
    """The lines by which the co-purchases hidden from a view are discounted."""
    if cut.fold is not None:
        return history
    return history.only((history.ages >= cut.days - window) & (history.ages < cut.days + SALES_WINDOWS * window))


def labels_of(
    history: History, cut: Cut, window: int, sources: np.ndarray, discount_power: float, keep: int = 0
) -> Adjacency:
    """The links of the hidden lines, with each buyer bounded and each target discounted by its sales.

    A large order is mostly best sellers that have nothing to do with each other, so it counts less the more those do.
    """
    discount = discount_of(as_votes(recent_sales(history, cut, window)).sales(), discount_power)
    tally = Tally.of(history.decay(), min(LEAST_SIZE_POWER + discount_power, 1), bounded=True)
    return links_of(as_votes(cut.hidden(history, window)), sources, tally, keep, discount).scaled(columns=discount)


def shares_of(
    votes: History, sources: np.ndarray, decay: np.ndarray, sales: np.ndarray, keep: int, power: float
) -> Adjacency:
    """The graph of orders: the share of a source's orders that link to each of its best `keep` targets."""
    tally = Tally.of(decay, bounded=True, ages_by_source=True)  # as its denominator ages
    links = links_of(votes, sources, tally, keep, discount_of(sales, power))
    return links.scaled(rows=1 / np.where(sales > 0, sales, 1))
