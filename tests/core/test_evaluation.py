import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blade_core.evaluation import baselines
from blade_core.evaluation.metrics import auc, ranking_metrics, ranks_of, spread
from blade_core.graph import Adjacency
from tests.support import graph_of, random_pairs


def test_metrics_worked_by_hand():
    lists = np.array([[5, 6, 7], [8, 9, -1]])
    ranks = ranks_of(lists, np.array([0, 0, 1, 1, -1]), np.array([5, 7, 9, -1, 5]))
    assert ranks.tolist() == [1, 3, 2, np.inf, np.inf]
    figures = {name: found.value for name, found in ranking_metrics(ranks, np.array([0, 0, 1, 1, 2]), (3,)).items()}
    # NDCG: (1 + 1/2) / 1.6309 for the first source, 0.6309 / 1.6309 for the second, and 0.
    expected = {"hit_rate@3": 3 / 5, "mrr@3": 11 / 30, "recall@3": 1 / 2, "ndcg@3": 0.43552}
    assert figures == pytest.approx(expected, abs=1e-5)


def test_intervals_hold_the_truth_when_a_sources_edges_go_together():
    rng, sources = np.random.default_rng(0), np.repeat(np.arange(200), 10)
    trials = (np.where(rng.random(200) < 0.3, 1, np.inf)[sources] for _ in range(400))
    found = [ranking_metrics(ranks, sources, (5,))["hit_rate@5"] for ranks in trials]
    assert np.mean([low <= 0.3 <= high for _, low, high in found]) == pytest.approx(0.95, abs=0.03)


def test_spread():
    figures = spread(np.array([[0, 1], [0, -1], [0, -1]]), in_degree=np.array([9, 1, 1, 1]))
    assert figures == {"coverage": 0.5, "head_share": 0.75, "gini": 0.625}


@given(*[st.lists(st.integers(0, 5), min_size=1, max_size=12)] * 2)
def test_auc_counts_every_pair(positives, negatives):
    expected = np.mean([(p > n) + (p == n) / 2 for p in positives for n in negatives])
    assert auc(np.array(positives), np.array(negatives)) == pytest.approx(expected)


@given(seed=st.integers(0, 1000), exclude=st.booleans())
def test_baselines_agree_with_dense_algebra(seed, exclude):
    graph = graph_of(random_pairs(20, 70, seed), 20)
    links = graph.out.matrix().toarray()
    both = np.maximum(links, links.T)
    out_degree, in_degree, degree = (np.maximum(matrix.sum(axis=1), 1) for matrix in (links, links.T, both))
    similar = (links.T / in_degree[:, None]) @ (links / out_degree[:, None]) / in_degree**0.4 * (1 - np.eye(20))
    arguments = graph, np.arange(20), 5, graph.out if exclude else Adjacency.empty(20)
    for scores, lists in (
        (links @ similar, baselines.rp3beta(*arguments, beta=0.4)),
        (both / degree @ both + 1000 * links.T, baselines.resource_allocation(*arguments)),
        (np.tile(links.sum(axis=0), (20, 1)), baselines.popularity(graph.weight_in(), *arguments[1:])),
        (links, baselines.most_counted(graph.out, *arguments[1:])),
    ):
        allowed = scores * (1 - np.eye(20)) * (1 - exclude * links)
        found = np.where(lists >= 0, np.take_along_axis(allowed, lists, axis=1), 0)
        np.testing.assert_allclose(found, -np.sort(-allowed)[:, :5], rtol=1e-5)
