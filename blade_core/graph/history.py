"""Dated baskets, purchase sequences and edges in one form, from which the graph of any span of days follows.

The form is a table of *lines*. Each line names an item, and a run of lines that it links to: the rest of its basket,
what its customer bought next, or an edge's target. Pairs are never stored, so memory grows with the lines alone.
"""

from typing import NamedTuple

import numpy as np

from blade_core.graph.arrays import Adjacency
from blade_core.jit import kernel
from blade_core.selection import largest

MOST_FOLLOWERS = 300  # lines that one purchase can lead to, which bounds the cost of a wholesale customer
SECONDS_PER_DAY = 86_400


class Baskets(NamedTuple):
    """Orders, sorted by time. For sequences they are sorted by customer first."""

    offsets: np.ndarray  # int64: order i holds `items[offsets[i]:offsets[i + 1]]`
    items: np.ndarray  # int32, distinct within an order
    ages: np.ndarray  # int32 per order: days before the newest


class History(NamedTuple):
    items: np.ndarray  # int32 per line: the target of the links that lead to it
    ages: np.ndarray  # int32 per line. A link is as old as its target's line
    weights: np.ndarray  # float32 per line
    first: np.ndarray  # int64 per line: it links to the lines from `first` to before `stop`, oldest first
    stop: np.ndarray
    offsets: np.ndarray  # int64: node u is the source of the lines `lines[offsets[u]:offsets[u + 1]]`
    lines: np.ndarray  # int64

    @staticmethod
    def of_edges(src: np.ndarray, dst: np.ndarray, weights: np.ndarray, ages: np.ndarray, size: int) -> "History":
        order = np.argsort(src.astype(np.int64) * size + dst, kind="stable")
        lines = np.arange(len(src))
        return History(dst[order], ages[order], weights[order], lines, lines + 1, _offsets(src, size), lines)

    @staticmethod
    def of_baskets(baskets: Baskets, size: int) -> "History":
        return _of_orders(baskets, baskets.offsets[:-1], baskets.offsets[1:], size)

    @staticmethod
    def of_sequences(baskets: Baskets, customers: np.ndarray, seconds: np.ndarray, days: int, size: int) -> "History":
        """`customers` numbers each order's customer in ascending order, with -1 for a guest."""
        span = int(np.ptp(seconds))
        reach = min(days * SECONDS_PER_DAY, span)
        moments = customers.astype(np.int64) * (span + reach + 1) + (seconds - seconds.min())
        first, stop = (baskets.offsets[np.searchsorted(moments, moments + wait, "right")] for wait in (0, reach))
        return _of_orders(
            baskets, first, np.where(customers < 0, first, np.minimum(stop, first + MOST_FOLLOWERS)), size
        )

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    def sources(self) -> np.ndarray:
        """The source of each entry of `lines`."""
        return np.repeat(np.arange(self.size, dtype=np.int32), np.diff(self.offsets))

    def rows_by_age(self) -> np.ndarray:
        return np.bincount(self.ages)


def _offsets(sources: np.ndarray, size: int) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(np.bincount(sources, minlength=size))])


def _of_orders(baskets: Baskets, first: np.ndarray, stop: np.ndarray, size: int) -> History:
    items = baskets.items
    ages, first, stop = (np.repeat(values, np.diff(baskets.offsets)) for values in (baskets.ages, first, stop))
    weights = np.ones(len(items), np.float32)
    return History(items, ages, weights, first, stop, _offsets(items, size), np.argsort(items, kind="stable"))


class Tally(NamedTuple):
    """How links add up."""

    by_age: np.ndarray  # float64: the factor for each age. A link whose factor is 0 is left out
    as_share: bool = False  # whether to divide by the source's own lines, counted in the same way
    size_power: float = 0.0  # a link from a line with n of them counts n^-size_power
    cap: float = np.inf  # the most weight that one line counts with
    keep: int = 0  # if above 0, each source keeps only this many of its strongest links


def ages_between(history: History, newest: int, oldest: float = np.inf, half_life: float = np.inf) -> np.ndarray:
    """Factors for `Tally.by_age`: 1 at age `newest`, then decaying, and 0 outside [newest, oldest)."""
    age = np.arange(history.ages.max() + 1)
    decayed = np.maximum(0.5 ** (np.maximum(age - newest, 0) / half_life), 1e-6)
    return np.where((age >= newest) & (age < oldest), decayed, 0)


def links_of(history: History, sources: np.ndarray, tally: Tally) -> Adjacency:
    """The links that leave the ascending `sources`, as rows of a graph whose other rows are empty."""
    counts, nodes, weights = _links(history, sources.astype(np.int64), tally)
    offsets = np.zeros(history.size + 1, np.int64)
    offsets[sources + 1] = counts
    return Adjacency(np.cumsum(offsets), nodes, weights)


@kernel
def _links(history: History, sources: np.ndarray, tally: Tally) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    items, ages, size = history.items, history.ages, len(history.offsets) - 1
    sums, last_line, reached = np.zeros(size), np.full(size, -1, np.int64), np.empty(size, np.int32)
    counts, nodes, weights, total = np.zeros(len(sources), np.int64), np.empty(0, np.int32), np.empty(0, np.float32), 0
    for row, source in enumerate(sources):
        count, own = 0, 0.0
        for line in history.lines[history.offsets[source] : history.offsets[source + 1]]:
            own += tally.by_age[ages[line]]
            first, stop = history.first[line], history.stop[line]
            scale = max(stop - first, 1) ** -tally.size_power if tally.size_power else 1.0
            for other in range(first, stop):
                node, factor = items[other], tally.by_age[ages[other]]
                if factor > 0 and node != source and last_line[node] != line:
                    if sums[node] == 0:
                        reached[count] = node
                        count += 1
                    # A share ages with its source's line, as its denominator does.
                    factor = tally.by_age[ages[line]] if tally.as_share else factor
                    sums[node] += scale * factor * min(history.weights[other], tally.cap)
                    last_line[node] = line
        chosen = reached[:count]
        if 0 < tally.keep < count:
            chosen = chosen[largest(sums[chosen].astype(np.float32), tally.keep)]
        if total + len(chosen) > len(nodes):
            room = total + 2 * len(chosen)
            nodes, weights = np.append(nodes, np.empty(room, np.int32)), np.append(weights, np.empty(room, np.float32))
        for node in np.sort(chosen):
            nodes[total], weights[total] = node, sums[node] / own if tally.as_share else sums[node]
            total += 1
        counts[row] = len(chosen)
        for node in reached[:count]:
            sums[node] = 0
    return counts, nodes[:total].copy(), weights[:total].copy()
