"""The measure for lists from orders, which best sellers do not win, and the simple method that does best on it.

It is popularity-stratified recall (Steck, 2011). Each order line counts once, shared among the rest of its order, and
each co-purchase is discounted by its target's sales. No buyer is bounded, in the measure or in the method.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from blade_core.evaluation.baselines import most_counted
from blade_core.evaluation.metrics import ranks_of
from blade_core.graph import Adjacency
from blade_core.graph.history import Cut, History
from blade_core.graph.tally import Tally, links_of
from blade_core.graph.votes import discount_of
from blade_core.hashing import draw
from blade_core.lists import TOP
from blade_core.ranking.labels import recent_sales

HALF_LIVES = (30, 120)  # days
SIZE_POWERS = (0.5, 1.0)
DISCOUNT_SHARES = (0.5, 1.0)  # of the measure's own power
TREND_DAYS = 7
TUNING_QUERIES = 3000


def co_purchases(later: History, sales: np.ndarray, sources: np.ndarray, discount_power: float) -> Adjacency:
    """What each link of `later` counts for."""
    links = links_of(later, sources, Tally.of(later.decay(), size_power=1))
    return links.scaled(columns=discount_of(sales, discount_power))


def hidden_co_purchases(history: History, cut: Cut, window: int, sources: np.ndarray, power: float) -> Adjacency:
    return co_purchases(cut.hidden(history, window), recent_sales(history, cut, window).sales(), sources, power)


class Cosine(NamedTuple):
    """Recent counts over a power of the target's recent sales, times the root of its trend."""

    half_life: float
    size_power: float
    discount_power: float

    def lists(self, shown: History, newest: int, queries: np.ndarray, k: int) -> np.ndarray:
        sales = shown.sales(newest, self.half_life)
        worth = discount_of(sales, self.discount_power)
        if shown.ages.any():
            worth *= np.sqrt((shown.sales(newest, TREND_DAYS) + 1) / (sales + self.half_life / TREND_DAYS))
        links = links_of(shown, queries, Tally.of(shown.decay(newest, self.half_life), self.size_power), k, worth)
        return most_counted(links.scaled(columns=worth), queries, k, Adjacency.empty(shown.size))


def tune_cosine(shown: History, newest: int, window: int | None, keys: np.ndarray, discount_power: float) -> Cosine:
    """The settings that best predict the newest `window` of the days shown, or with no window, the first fold."""
    cut = Cut(days=newest + window) if window else Cut(fold=0, days=newest)
    sold = np.flatnonzero(cut.hidden(shown, window or 0).sales())
    queries = np.sort(sold[draw(keys[sold], TUNING_QUERIES, salt=10)])
    truth, earlier = hidden_co_purchases(shown, cut, window or 0, queries, discount_power).edges(), cut.shown(shown)
    rows = np.searchsorted(queries, truth.src)

    def found(cosine: Cosine) -> float:
        ranks = ranks_of(cosine.lists(earlier, cut.days, queries, TOP), rows, truth.dst)
        return float(truth.weight[np.isfinite(ranks)].sum())

    powers = sorted({share * discount_power for share in DISCOUNT_SHARES})
    return max((Cosine(*values) for values in product(HALF_LIVES, SIZE_POWERS, powers)), key=found)
