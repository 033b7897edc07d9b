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
# A basket of guests counts once a week too, and once more for each week that it is seen in beyond these.
BURST_WEEKS = 2
SHORTEST_FOR_BURSTS = 56  # days. In a shorter history, every basket is seen in few weeks
USUAL_BASKET = 10  # beyond the count of the shop's 10th commonest, a basket of guests counts by the logarithm
# An account with more than this share and number of the shop's different baskets is shared by guests.
SHARED_ACCOUNT_SHARE, SHARED_ACCOUNT_BASKETS = 0.1, 200
# Not for an item whose share of the account's orders is above so many times that of other orders, plus so much.
LOPSIDED_TIMES, LOPSIDED_MARGIN = 3, 0.05
HEAVIEST_EDGE = 30  # times the median weight
PRIOR_SALES = 10


def buyers_of(customers: np.ndarray, offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Each line's customer, or for a guest, a negative number that identical baskets share.

    `customers` is per order, and -1 for a guest. Some shops book all their guests to one account, whose lines are then
    guests' too. An item that mostly that account buys is left with it, so that it cannot be pushed in varied baskets.
    """
    contents = np.unique(np.add.reduceat(rehash(items, 0), offsets[:-1]), return_inverse=True)[1]
    named, sizes = customers >= 0, np.diff(offsets)
    owners = np.unique((customers[named].astype(np.int64) << 32) + contents[named]) >> 32
    most = max(SHARED_ACCOUNT_BASKETS, SHARED_ACCOUNT_SHARE * (contents.max() + 1))
    buyers, as_guest = (np.repeat(its.astype(np.int32), sizes) for its in (customers, -1 - contents))
    guests, sales = buyers < 0, np.bincount(items)
    for account in np.flatnonzero(np.bincount(owners) > most):
        its_lines, its_orders = buyers == account, np.sum(customers == account)
        its_sales, other_orders = np.bincount(items[its_lines], minlength=len(sales)), len(customers) - its_orders
        usual = (sales - its_sales) / other_orders if other_orders >= SHARED_ACCOUNT_BASKETS else 1
        lopsided = its_sales / its_orders > LOPSIDED_TIMES * usual + LOPSIDED_MARGIN
        guests |= its_lines & ~lopsided[items]
    return np.where(guests, as_guest, buyers)


def as_votes(history: History) -> History:
    """With bounded weights, in which an ordinary line is 1. They depend on no hidden line."""
    shown = history.weights > 0
    if not shown.any():
        return history
    if not history.of_orders:
        unit = np.median(history.weights[shown])
        return history._replace(weights=np.minimum(history.weights / unit, np.float32(HEAVIEST_EDGE)))
    days, guests = int(np.ptp(history.ages[shown])), shown & (history.buyers < 0)
    votes, totals = _weekly_votes(history, days > 0, days >= SHORTEST_FOR_BURSTS)
    allowed = np.full(len(shown), MOST_VOTES if days else MOST_UNDATED_VOTES, np.float32)
    baskets, share = -1 - history.buyers[guests], guests.sum() / shown.sum()
    allowed[guests] = _allowed_to_guests(baskets, totals[guests], votes[guests], share)
    return history._replace(weights=votes * allowed / np.maximum(totals, allowed))


def discount_of(sales: np.ndarray, power: float) -> np.ndarray:
    """What a link to each item is worth: 1 if it has no sales, and less the more it has."""
    return ((1 + sales / PRIOR_SALES) ** -power).astype(np.float32)


def _allowed_to_guests(baskets: np.ndarray, totals: np.ndarray, votes: np.ndarray, guests_share: float) -> np.ndarray:
    """For each line of a guest. At a bakery many guests order the same, so what is usual is taken from the shop.

    The fewer of its lines are guests', the more its real patterns show through customers, and the less is allowed.
    """
    lines = np.bincount(baskets, votes)
    orders, usual = np.zeros(len(lines)), np.ones(len(lines))
    orders[baskets] = totals
    alone = lines < 1.5 * orders
    for kind in (alone, ~alone):  # baskets of one item, and the others
        commonest = np.sort(orders[kind])[::-1]
        if len(commonest) >= USUAL_BASKET:
            usual[kind] = max(commonest[USUAL_BASKET - 1], 1)
    return (usual * (1 + guests_share * np.log(np.maximum(orders / usual, 1))))[baskets]


@kernel
def _weekly_votes(history: History, of_customers: bool, of_guests: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each line's vote, which it shares with its buyer's lines of the same item and week, and that buyer's total."""
    lines = history.lines[history.weights[history.lines] > 0]
    items, buyers, ages = history.items[lines], history.buyers[lines], history.ages[lines]
    votes, totals = np.zeros((2, len(history.lines)), np.float32)
    start = 0
    while start < len(lines):
        stop, weeks, total, older, newer = start, 0.0, 0.0, start, start
        while stop < len(lines) and items[stop] == items[start] and buyers[stop] == buyers[start]:
            stop += 1
        for at in range(start, stop):
            while ages[older] > ages[at] + HALF_WEEK:
                older += 1
            while newer < stop and ages[newer] >= ages[at] - HALF_WEEK:
                newer += 1
            votes[lines[at]] = 1 / (newer - older)
            weeks += 1 / (newer - older)
        if buyers[start] >= 0:
            weekly = 1.0 if of_customers else float(stop - start)
        else:
            weekly = max(1.0, weeks - BURST_WEEKS) if of_guests else float(stop - start)
        for at in range(start, stop):
            votes[lines[at]] = min(votes[lines[at]] * weekly, 1)
            total += votes[lines[at]]
        for at in range(start, stop):
            totals[lines[at]] = total
        start = stop
    return votes, totals
