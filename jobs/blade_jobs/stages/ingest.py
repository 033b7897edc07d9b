"""Number the ids, and merge repeated edges into weighted links."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from blade_jobs.inputs.edges import EdgeRows
from blade_jobs.stages.job import Job, Notes, at_end
from blade_jobs.stages.split import fold_of
from blade_jobs.storage.tables import count_rows


def number_ids(rows: DataFrame, seed: int) -> DataFrame:
    """A node number for each id in the order of its text, and the key that seeds the node's random choices."""
    ids = rows.select(F.explode(F.array("src", "dst")).alias("item_id")).distinct()
    node = F.row_number().over(Window.orderBy("item_id")) - 1
    return ids.select(node.alias("node"), "item_id", F.xxhash64(F.lit(seed), "item_id").alias("key"))


def merge_links(rows: DataFrame, ids: DataFrame, folds: int) -> DataFrame:
    """One row for each pair of nodes, with its summed weight and its fold."""
    joined = rows.join(at_end(ids, "src", "item_id"), "src", "inner").join(
        at_end(ids, "dst", "item_id"), "dst", "inner"
    )
    fold = fold_of(F.col("src_key"), F.col("dst_key"), folds)
    pairs = joined.select(F.col("src_node").alias("src"), F.col("dst_node").alias("dst"), "weight", fold.alias("fold"))
    # Rounding to 32 bits also removes the traces that the order of addition leaves in a sum.
    merged = pairs.groupBy("src", "dst", "fold").agg(F.sum("weight").cast("float").alias("weight"))
    return merged.select("src", "dst", "weight", "fold")


def ingest(job: Job, edges: EdgeRows) -> Notes:
    job.write("ids", number_ids(edges.rows, job.settings.seed))
    size = count_rows(job.work / "ids")
    job.write("links", merge_links(edges.rows, job.lookup(job.read("ids"), size), job.settings.folds))
    return edges.notes | {"nodes": size, "edges": count_rows(job.work / "links")}
