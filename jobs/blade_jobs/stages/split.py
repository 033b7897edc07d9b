"""Folds. A *view* is the graph without one fold, whose edges are then the labels that a model learns to predict."""

from pyspark.sql import Column
from pyspark.sql import functions as F

EMBEDDING_FOLD = 0


def fold_of(src_key: Column, dst_key: Column, folds: int) -> Column:
    """An edge's fold, from its ids alone. An edge and its reverse fall independently, as unseen edges do."""
    return F.pmod(F.xxhash64(src_key, dst_key), F.lit(folds)).cast("int")
