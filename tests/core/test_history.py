from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blade_core.graph.history import Baskets, Cut, History
from blade_core.graph.tally import Tally, counts_of, links_of, pair_sums
from blade_core.graph.votes import as_votes, buyers_of, discount_of
from blade_core.ranking.customers import Customers, shared_customers
from blade_core.ranking.labels import labels_of, shares_of
from blade_core.ranking.past import Past
from blade_core.ranking.windows import hidden_days, window_length
from tests.support import history_of, links_in

SIZE = 7
EVERYONE = np.arange(SIZE)
# Each order is its customer (-1 for a guest), its day and its items.
ORDERS = st.lists(
    st.tuples(st.integers(-1, 2), st.integers(0, 9), st.lists(st.integers(0, SIZE - 1), min_size=1, unique=True)),
    min_size=1,
    max_size=12,
).map(sorted)


def counted(orders, days):
    pairs = Counter()
    for customer, day, items in orders:
        later = [its for who, when, its in orders if days and who == customer >= 0 and day < when <= day + days]
        targets = set().union(*later) if days else items
        pairs.update((u, v) for u in items for v in targets if u != v)
    return pairs


def test_sequences_of_customers_with_large_numbers():
    baskets = Baskets(np.arange(6), np.array([0, 1, 2, 3, 0], np.int32), *np.zeros((3, 5), np.int32))
    customers, days = np.array([7, 7, 2**25 + 7, 2**26 + 7, 2**26 + 7]), np.array([0, 1, 2, 1, 3])
    history = History.of_sequences(baskets, customers, days * 86_400, 5, SIZE)
    assert links_in(counts_of(history, EVERYONE)) == {(0, 1): 1, (3, 0): 1}


def test_shares_worked_by_hand():
    history = history_of([(0, 5, [0, 1]), (1, 7, [0]), (2, 9, [0, 1, 2])], SIZE)
    # With a half-life of 2 days the orders count 1/4, 1/2 and 1.
    decay, sales = history.decay(0, 2), history.sales(0, 2)
    expected = {(0, 1): 1.25 / 1.75, (0, 2): 1 / 1.75, (1, 0): 1, (1, 2): 0.8, (2, 0): 1, (2, 1): 1}
    assert links_in(shares_of(history, EVERYONE, decay, sales, 0, 0)) == pytest.approx(expected)
    assert set(links_in(shares_of(history, EVERYONE, decay, sales, 1, 0))) == {(0, 1), (1, 0), (2, 0)}


def test_pruning_and_labels_discount_a_best_seller():
    """Item 0 is in 90 orders, three of them with item 1. Item 2 is in two, both with item 1."""
    baskets = [[0]] * 87 + [[0, 1]] * 3 + [[1, 2]] * 2
    history = history_of([(customer, 9, items) for customer, items in enumerate(baskets)], SIZE)
    for power, kept in ((0, 0), (0.5, 2)):
        assert set(links_in(shares_of(history, np.array([1]), history.decay(), history.sales(), 1, power))) == {
            (1, kept)
        }
    labels = links_in(labels_of(history, Cut(days=1), 1, np.array([1]), 0.5))
    assert labels == pytest.approx({(1, 0): 3 / 10**0.5, (1, 2): 2 / 1.2**0.5})
    assert discount_of(np.array([0, 30, 990]), 0.5) == pytest.approx([1, 0.5, 0.1])


def test_dated_edges_decay_and_add_up():
    src, dst, ages = np.array([[1, 0, 1], [2, 1, 2], [4, 2, 0]], np.int32)
    history = History.of_edges(src, dst, np.array([8, 3, 1], np.float32), ages, SIZE)
    assert links_in(links_of(history, EVERYONE, Tally.of(history.decay(0, 2)))) == {(0, 1): 1.5, (1, 2): 3}
    assert links_in(counts_of(Cut(days=4).hidden(history, 3), EVERYONE)) == {(0, 1): 3}


@given(ORDERS, st.sampled_from([None, 1, 4]), st.integers(0, 5))
def test_counts_match_a_slow_twin_that_never_sees_the_hidden_days(orders, days, hidden):
    shown = Cut(days=hidden).shown(history_of(orders, SIZE, days))
    assert links_in(counts_of(shown, EVERYONE)) == counted([order for order in orders if order[1] <= 9 - hidden], days)


@given(ORDERS)
def test_bounded_sums_match_a_slow_twin(orders):
    dated, lines = len({day for _, day, _ in orders}) > 1, defaultdict(list)
    for customer, day, items in orders:
        for item in items:
            lines[customer if customer >= 0 else frozenset(items), item].append(day)

    def vote(customer, day, items, item):
        if customer < 0:
            repeats = len(lines[frozenset(items), item])
            share = sum(len(its) for who, _, its in orders if who < 0) / sum(len(its) for _, _, its in orders)
            return (1 + share * np.log(repeats)) / repeats
        days = lines[customer, item]
        return 1 / sum(abs(day - other) <= 3 for other in days) if dated else min(1, 5 / len(days))

    expected = Counter()
    for customer, day, items in orders:
        for u, v in ((u, v) for u in items for v in items if u != v):
            load = sum(1 / (len(its) - 1) for who, _, its in orders if who == customer >= 0 and {u, v} <= set(its))
            expected[u, v] += min(vote(customer, day, items, v), 1 / max(load, 1)) / (len(items) - 1)
    history = as_votes(history_of(orders, SIZE))
    tally = Tally.of(history.decay(), size_power=1, bounded=True)
    assert links_in(links_of(history, EVERYONE, tally)) == pytest.approx(dict(expected), rel=1e-5)


@pytest.mark.parametrize(("days", "sales"), [([9] * 1000, 5), (list(range(-400, 10)), 20), ([2] * 500 + [9] * 500, 2)])
def test_one_customer_adds_one_order_to_a_pair_and_little_to_sales(days, sales):
    history = as_votes(history_of([(0, day, [0, 1]) for day in days], SIZE))
    assert history.sales()[:2] == pytest.approx([sales, sales], rel=1e-4)
    links = links_of(history, EVERYONE, Tally.of(history.decay(), bounded=True))
    assert links.weights == pytest.approx([1, 1], rel=1e-4)


def test_one_customer_adds_few_sequences_to_a_pair():
    history = as_votes(history_of([(0, 0, [0])] * 200 + [(0, 1, [1, 2, 3, 4, 5, 6])], SIZE, days=5))
    links = links_of(history, EVERYONE, Tally.of(history.decay(), bounded=True))
    assert links.weights == pytest.approx([3] * 6, rel=1e-4)


def test_guests_baskets_keep_their_order_and_count_fully_while_they_are_usual():
    orders = [(-1, 9, [item, 20]) for item in range(12) for _ in range(1100 if item == 0 else 20 - item)]
    expected = [11 * (1 + np.log(100)), 11 * (1 + np.log(19 / 11)), 11, 9]
    assert as_votes(history_of(orders, 21)).sales()[[0, 1, 9, 11]] == pytest.approx(expected, rel=1e-4)


def test_a_burst_of_guests_counts_once_a_week_however_many_baskets_it_has():
    steady = [(-1, day, [item, 20]) for item in range(10) for day in range(-90, 10)]
    burst = [(-1, day, [item, 20]) for item in range(10, 20) for day in (2, 9) for _ in range(500)]
    assert as_votes(history_of(steady + burst, 21)).sales()[[0, 10]] == pytest.approx([100, 2], rel=1e-4)


def test_an_account_that_guests_share_is_no_customer_but_cannot_push_an_item():
    """Account 0 has 300 baskets like those of 300 other customers, and 300 more with the item 99."""
    baskets = np.random.default_rng(0).permuted(np.tile(np.arange(50, dtype=np.int32), (900, 1)), axis=1)[:, :3]
    baskets[300:600, 0] = 99
    customers = np.concatenate([np.zeros(600, int), np.arange(1, 301)])
    buyers = buyers_of(customers, 3 * np.arange(901), baskets.ravel()).reshape(900, 3)
    assert np.array_equal(buyers[:600] >= 0, baskets[:600] == 99)
    assert (buyers[600:] == customers[600:, None]).all()


def test_shared_customers_worked_by_hand():
    history = history_of([(0, 1, [0]), (0, 9, [1, 2]), (1, 9, [0, 1]), (-1, 9, [0, 3])], SIZE)
    customers, slots = Customers.of(history, history.decay()), np.full(SIZE, -1, np.int32)
    assert shared_customers(customers, 0, np.array([3, 2, 1]), slots) == pytest.approx([0, 1 / 23, 1 / 23 + 1 / 22])
    assert (slots == -1).all()


@given(ORDERS, st.sampled_from([(None, Cut(days=4)), (4, Cut(days=4)), (None, Cut(fold=1))]))
def test_hidden_orders_change_no_feature(orders, case):
    days, cut = case
    orders = sorted([*orders, (0, 0, list(range(SIZE))), (1, 2, [0, 1])])
    seen = [order for order in orders if (order[1] <= 5 if cut.days else order[1] % 2 == 0)]
    features = []
    for history in (history_of(orders, SIZE, days), history_of(seen, SIZE, days)):
        past, slots = Past.of(as_votes(cut.shown(history)), cut.days, 3, 0.5), np.full(SIZE, -1, np.int32)
        pairs = pair_sums(past.votes, EVERYONE, past.tally(), slots)
        rows = np.lexsort([pairs.nodes[: pairs.offsets[-1]], np.repeat(EVERYONE, np.diff(pairs.offsets))])
        shared = shared_customers(past.customers, 0, EVERYONE, slots)
        features.append(np.concatenate([*past.recency[1:], pairs.sums[rows], pairs.buyers[rows], shared], axis=None))
    np.testing.assert_allclose(*features, rtol=1e-5)


@pytest.mark.parametrize(
    ("rows_by_age", "window", "views"),
    [
        ([1000] * 365, 14, [14, 28, 42]),
        ([1000] * 20, 5, [5, 10]),  # a short history
        ([1] * 2000, 60, [60, 120, 180]),  # sparse
        ([5000], 0, []),
        ([5000, 10, 10], 0, []),
    ],
)
def test_windows(rows_by_age, window, views):
    assert window_length(np.array(rows_by_age), 14) == window
    assert hidden_days(np.array(rows_by_age), window, 3) == views
