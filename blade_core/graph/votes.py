"""What an order line counts for, so that no single buyer can move the lists, and what a best seller counts for.

A *buyer* is a customer, or all the guests who ordered exactly the same items. `tally.py` also bounds each pair.
"""

import numpy as np

from blade_core.graph.history import History
from blade_core.hashing import rehash
from blade_core.jit import kernel

# A customer's orders of one item count once a week at most, and as so many in all.
MOST_VOTES, MOST_UNDATED_VOTES = 20, 5
HALF_WEEK = 3  # days
USUAL_BASKET = 10  # no basket of guests counts more often than the shop's 10th commonest does
HEAVIEST_EDGE = 30  # times the median weight
SHARED_ACCOUNT_SHARE = 0.1
SHARED_ACCOUNT_BASKETS = 200
PRIOR_SALES = 10


def buyers_of(customers: np.ndarray, offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Each order's customer, or for a guest (-1), a negative number that identical baskets share.

    Some shops book all their guests to one account. So a customer with a large share of the shop's different baskets
    is taken for guests.
    """
    contents = np.unique(np.add.reduceat(rehash(items, 0), offsets[:-1]), return_inverse=True)[1]
    named = customers >= 0
    owners = np.unique((customers[named].astype(np.int64) << 32) + contents[named]) >> 32
    most = max(SHARED_ACCOUNT_BASKETS, SHARED_ACCOUNT_SHARE * (contents.max() + 1))
    shared = np.flatnonzero(np.bincount(owners) > most)
    return np.where(named & ~np.isin(customers, shared), customers, -1 - contents).astype(np.int32)


def as_votes(history: History) -> History:
    """With bounded weights, in which an ordinary line is 1. They depend on no hidden line."""
    shown = history.weights > 0
    if not history.of_orders:
        unit = np.median(history.weights[shown]) if shown.any() else np.float32(1)
        return history._replace(weights=np.minimum(history.weights / unit, np.float32(HEAVIEST_EDGE)))
    dated, guests = np.ptp(history.ages[shown]) > 0 if shown.any() else False, shown & (history.buyers < 0)
    votes, totals = _weekly_votes(history, dated)
    allowed = np.full(len(shown), MOST_VOTES if dated else MOST_UNDATED_VOTES, np.float32)
    allowed[guests] = _allowed_to_guests(-1 - history.buyers[guests], totals[guests])
    return history._replace(weights=votes * allowed / np.maximum(totals, allowed))


def discount_of(sales: np.ndarray, power: float) -> np.ndarray:
    """What a link to each item is worth: 1 if it has no sales, and less the more it has."""
    return ((1 + sales / PRIOR_SALES) ** -power).astype(np.float32)


def _allowed_to_guests(baskets: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """For each line of a guest. At a bakery many guests order the same, so the bound is taken from the shop itself."""
    lines = np.bincount(baskets)
    orders, allowed = np.zeros(len(lines)), np.ones(len(lines))
    orders[baskets] = repeats
    for kind in (lines == orders, lines > orders):  # baskets of one item, and the others
        commonest = np.sort(orders[kind])[::-1]
        if len(commonest) >= USUAL_BASKET:
            allowed[kind] = max(commonest[USUAL_BASKET - 1], 1)
    return allowed[baskets]


@kernel
def _weekly_votes(history: History, dated: bool) -> tuple[np.ndarray, np.ndarray]:
    """A customer's line shares one vote with those of the same item in its week. Also each buyer's total by item."""
    lines = history.lines[history.weights[history.lines] > 0]
    items, buyers, ages = history.items[lines], history.buyers[lines], history.ages[lines]
    votes, totals = np.zeros((2, len(history.lines)), np.float32)
    start = 0
    while start < len(lines):
        stop, total, older, newer = start, 0.0, start, start
        while stop < len(lines) and items[stop] == items[start] and buyers[stop] == buyers[start]:
            stop += 1
        for at in range(start, stop):
            while ages[older] > ages[at] + HALF_WEEK:
                older += 1
            while newer < stop and ages[newer] >= ages[at] - HALF_WEEK:
                newer += 1
            votes[lines[at]] = 1 / (newer - older) if dated and buyers[at] >= 0 else 1
            total += votes[lines[at]]
        for at in range(start, stop):
            totals[lines[at]] = total
        start = stop
    return votes, totals
