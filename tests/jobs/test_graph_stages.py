import itertools
from collections import Counter

import pytest
from pyspark.sql import functions as F

from blade_jobs.settings import SamplingSettings
from blade_jobs.stages.graph import PowerLaw, degrees, fit_power_law, neighborhood_size, with_edge_scores
from blade_jobs.stages.sample import sample_neighbors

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
def test_sample_frequencies_match_edge_scores(spark, outgoing):
    """4,000 nodes each draw two of the same three neighbours, whose degrees are 1, 2 and 5."""
    weights, count = {0: 1, 1: 2, 2: 5}, 4000
    near, far = ("src", "dst") if outgoing else ("dst", "src")
    links = spark.range(3, count + 3).toDF(near).crossJoin(spark.range(3).toDF(far)).withColumn("weight", F.lit(1.0))
    rows = [(node, weights.get(node, 3), weights.get(node, 3), 2) for node in range(count + 3)]
    nodes = spark.createDataFrame(rows, "node long, in_degree int, out_degree int, neighborhood_size int")
    sample = sample_neighbors(links, nodes.withColumn("key", F.xxhash64("node")), 50)
    drawn = sample.groupBy("node", "outgoing").agg(F.collect_set("neighbor").alias("set")).collect()

    assert {len(row.set) for row in drawn} == {2}
    seen = Counter(frozenset(row.set) for row in drawn if row.outgoing == outgoing)
    for a, b in itertools.combinations(weights, 2):
        expected = sum(weights[x] / 8 * weights[y] / (8 - weights[x]) for x, y in ((a, b), (b, a)))
        assert seen[frozenset((a, b))] / count == pytest.approx(expected, abs=0.025)


def test_a_hub_is_cut_down_before_the_shuffle(spark):
    links = spark.range(1, 100, numPartitions=2).select(F.col("id").alias("src"), F.lit(0).alias("dst"))
    nodes = F.broadcast(sized_nodes(links).withColumn("key", F.xxhash64("node")))
    sample = sample_neighbors(links.withColumn("weight", F.lit(1.0)), nodes, 50)
    assert "row_number(), 50, Partial" in sample._jdf.queryExecution().executedPlan().toString()
