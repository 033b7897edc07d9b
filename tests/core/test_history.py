from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blade_core.graph.history import Baskets, History, Tally, ages_between, links_of
from blade_core.ranking import recency
from blade_core.ranking.recency import Past, recency_of
from blade_core.ranking.windows import hidden_days, window_length

SIZE = 7
# Each order is its customer (-1 for a guest), its day and its items.
ORDERS = st.lists(
    st.tuples(st.integers(-1, 2), st.integers(0, 9), st.lists(st.integers(0, SIZE - 1), min_size=1, unique=True)),
    min_size=1,
    max_size=12,
).map(sorted)


def history_of(orders, days=None):
    customers, day, items = zip(*orders, strict=True)
    offsets, ages = np.cumsum([0, *map(len, items)]), (9 - np.array(day)).astype(np.int32)
    baskets = Baskets(offsets, np.concatenate(items).astype(np.int32), ages)
    if days is None:
        return History.of_baskets(baskets, SIZE)
    return History.of_sequences(baskets, np.array(customers), np.array(day) * 86_400, days, SIZE)


def links(history, tally):
    src, dst, weight = links_of(history, np.arange(SIZE), tally).edges()
    return dict(zip(zip(src.tolist(), dst.tolist(), strict=True), weight.tolist(), strict=True))


def counted(orders, days):
    pairs = Counter()
    for customer, day, items in orders:
        later = [its for who, when, its in orders if days and who == customer >= 0 and day < when <= day + days]
        targets = set().union(*later) if days else items
        pairs.update((u, v) for u in items for v in targets if u != v)
    return pairs


def test_sequences_of_customers_with_large_numbers():
    orders = [(7, 0, [0]), (7, 1, [1]), (2**25 + 7, 2, [2]), (2**26 + 7, 1, [3]), (2**26 + 7, 3, [0])]
    history = history_of(orders, days=5)
    assert links(history, Tally(ages_between(history, 0))) == {(0, 1): 1, (3, 0): 1}


def test_shares_worked_by_hand():
    history = history_of([(0, 5, [0, 1]), (0, 7, [0]), (0, 9, [0, 1, 2])])
    # With a half-life of 2 days the orders count 1/4, 1/2 and 1.
    decayed = ages_between(history, 0, half_life=2)
    expected = {(0, 1): 1.25 / 1.75, (0, 2): 1 / 1.75, (1, 0): 1, (1, 2): 0.8, (2, 0): 1, (2, 1): 1}
    assert links(history, Tally(decayed, as_share=True)) == pytest.approx(expected)
    assert set(links(history, Tally(decayed, as_share=True, keep=1))) == {(0, 1), (1, 0), (2, 0)}


def test_dated_edges_decay_and_add_up():
    src, dst, ages = np.array([[1, 0, 1], [2, 1, 2], [4, 2, 0]], np.int32)
    history = History.of_edges(src, dst, np.array([8, 3, 1], np.float32), ages, SIZE)
    assert links(history, Tally(ages_between(history, 0, half_life=2))) == {(0, 1): 1.5, (1, 2): 3}
    assert links(history, Tally(ages_between(history, 1, 4))) == {(0, 1): 3}


@given(ORDERS, st.sampled_from([None, 1, 4]), st.integers(0, 5))
def test_counts_match_a_slow_twin_that_never_sees_the_hidden_days(orders, days, hidden):
    history, expected = history_of(orders, days), counted([order for order in orders if order[1] <= 9 - hidden], days)
    assert links(history, Tally(ages_between(history, hidden))) == expected
    if expected:
        past, slots = Past(history, recency_of(history, hidden, 3)), np.full(SIZE, -1, np.int32)
        offsets, nodes, sums = recency._pair_sums(past, np.arange(SIZE), slots)
        pairs = zip(np.repeat(np.arange(SIZE), np.diff(offsets)), nodes, sums[:, recency.SCALES - 1], strict=False)
        assert {(u, v): count for u, v, count in pairs if count} == expected


@given(ORDERS, st.sampled_from([None, 4]))
def test_hidden_days_change_no_feature(orders, days):
    orders = sorted([*orders, (0, 0, list(range(SIZE)))])
    seen = [order for order in orders if order[1] <= 5]
    features = []
    for history in (history_of(orders, days), history_of(seen, days)):
        past = Past(history, recency_of(history, 4, 3))
        offsets, _, sums = recency._pair_sums(past, np.arange(SIZE), np.full(SIZE, -1, np.int32))
        features.append(np.concatenate([past.recency.activity.ravel(), sums[: offsets[-1]].ravel()]))
    assert np.array_equal(*features)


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
