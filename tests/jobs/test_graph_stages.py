from collections import Counter

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from blade_jobs.settings import SamplingSettings
from blade_jobs.stages.graph import PowerLaw, degrees, fit_power_law, neighborhood_size, with_edge_scores
from tests.support import write_edges

# In-degrees 4, 2, 1, 1, 0.
PAIRS = [(1, 0), (2, 0), (3, 0), (4, 0), (0, 1), (4, 1), (4, 2), (2, 3)]


def sized_nodes(links):
    nodes = degrees(links)
    return nodes.withColumn("neighborhood_size", neighborhood_size(fit_power_law(nodes), SamplingSettings()))


def test_values_worked_by_hand(spark):
    links = spark.createDataFrame(PAIRS, "src int, dst int")
    # alpha = 1 + 4 / (ln 4 + ln 2) = 2.92359. Then 2^-alpha = 0.13180 and 4^-alpha = 0.01737,
    # so in-degree 2 gets 5 + 45 x (0.13180 - 0.01737) / (1 - 0.01737) = 10.24.
    assert fit_power_law(degrees(links)) == PowerLaw(pytest.approx(2.92359, abs=1e-5), 1, 4)
    nodes = sized_nodes(links)
    assert sorted(nodes.collect()) == [(0, 4, 1, 5), (1, 2, 1, 10), (2, 1, 2, 50), (3, 1, 1, 50), (4, 0, 3, 50)]
    scores = {(row.src, row.dst): row.edge_score for row in with_edge_scores(links, nodes).collect()}
    assert [scores[pair] for pair in PAIRS] == [4, 8, 4, 12, 2, 6, 3, 2]


def test_equal_degrees_have_no_alpha_and_the_largest_size(spark):
    links = spark.createDataFrame([(0, 1), (1, 2), (2, 0)], "src int, dst int")
    assert fit_power_law(degrees(links)).alpha is None
    assert [row.neighborhood_size for row in sized_nodes(links).collect()] == [50] * 3


def test_a_steep_law_does_not_underflow(spark):
    size = neighborhood_size(PowerLaw(5000.0, 1000, 1001), SamplingSettings())
    assert spark.createDataFrame([(1000,), (1001,)], "in_degree int").select(size).collect() == [(50,), (5,)]


@pytest.mark.parametrize("outgoing", [True, False])
def test_the_stored_sample_follows_the_edge_scores(blade, tmp_path, outgoing):
    """1,500 nodes each draw one of the same two neighbours, one of which has 3,000 more links."""
    pairs = [(node, hub) for node in range(2, 4502) for hub in (0, 1) if node < 1502 or hub]
    edges = write_edges(tmp_path / "edges.parquet", pairs if outgoing else [pair[::-1] for pair in pairs])
    sizes = ["--set=sampling.smallest=1", "--set=sampling.largest=1"]
    blade("run", "--edges", edges, "--out", tmp_path / "out", "--until=sample", *sizes)
    ids, links, sample = (pq.read_table(*tmp_path.glob(f"out/work/*/{name}")) for name in ("ids", "links", "sample"))
    near, far = ("src", "dst") if outgoing else ("dst", "src")
    view = links.filter(pc.field("fold") != 0)
    choices = Counter(view[near].to_pylist())
    drawn = sample.filter(pc.field("outgoing") == outgoing).to_pylist()

    assert sorted(row["node"] for row in drawn) == sorted(choices)
    assert {(row["node"], row["neighbor"]) for row in drawn} <= {(row[near], row[far]) for row in view.to_pylist()}
    (larger,) = ids.filter(pc.field("item_id") == "1")["node"].to_pylist()
    assert np.mean([row["neighbor"] == larger for row in drawn if choices[row["node"]] == 2]) == pytest.approx(
        0.75, abs=0.04
    )
