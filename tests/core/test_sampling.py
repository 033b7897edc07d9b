import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blade_core.graph.arrays import runs_of
from blade_core.graph.sampling import sample_links
from tests.support import graph_of, random_pairs


def test_frequencies_match_the_pull():
    """4,000 nodes each draw two of the same three neighbours, whose pulls are 1, 2 and 5."""
    pull, count = np.array([1, 2, 5]), 4000
    graph = graph_of(list(itertools.product(range(3, count + 3), range(3))))
    drawn = sample_links(graph.out, range(graph.size), np.full(graph.size, 2), pull, graph.keys, salt=0)
    assert drawn.src.tolist() == np.repeat(np.arange(3, count + 3), 2).tolist()
    seen = Counter(map(frozenset, drawn.dst.reshape(count, 2).tolist()))
    for a, b in itertools.combinations(range(3), 2):
        expected = sum(pull[x] / 8 * pull[y] / (8 - pull[x]) for x, y in ((a, b), (b, a)))
        assert seen[frozenset((a, b))] / count == pytest.approx(expected, abs=0.025)


@given(seed=st.integers(0, 1000), entries=st.integers(1, 400))
def test_each_node_gets_its_size_however_the_rows_are_divided(seed, entries):
    graph, sizes = graph_of(random_pairs(60, 200, seed), 60), np.random.default_rng(seed).integers(1, 6, 60)

    def drawn(runs):
        parts = (sample_links(graph.out, rows, sizes, graph.degrees[:, 0], graph.keys, salt=1) for rows in runs)
        return [pair for part in parts for pair in zip(part.src.tolist(), part.dst.tolist(), strict=True)]

    whole = drawn([range(60)])
    assert drawn(runs_of(graph.out.offsets, entries)) == whole
    assert len(set(whole)) == len(whole)
    assert graph.out.weights_of(*np.array(whole).T).all()
    assert np.bincount(np.array(whole)[:, 0], minlength=60).tolist() == np.minimum(sizes, graph.out.degrees()).tolist()
