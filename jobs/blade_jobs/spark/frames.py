"""Shapes of DataFrame work that several stages share."""

from pyspark.sql import DataFrame, GroupedData
from pyspark.sql import functions as F

ROWS_PER_PARTITION = 400_000


def grouped(rows: DataFrame, count: int, *keys: str) -> GroupedData:
    """For `count` rows that are mostly in small groups, which merging before the shuffle would only slow down."""
    parts = max(rows.sparkSession.sparkContext.defaultParallelism, count // ROWS_PER_PARTITION)
    return rows.repartition(parts, *keys).groupBy(*keys)


def at_end(per_node: DataFrame, end: str, key: str = "node") -> DataFrame:
    """Rename a per-node table for joining to one `end` of the edges: `key` to src, in_degree to src_in_degree."""
    return per_node.select([F.col(name).alias(end if name == key else f"{end}_{name}") for name in per_node.columns])
