"""The adaptive, biased neighbour sample of the training view (BLADE, Algorithm 2, line 12)."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from blade_jobs.stages.graph import with_edge_scores, write_nodes
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.split import EMBEDDING_VIEW, links_in
from blade_jobs.storage.tables import count_rows


def sample_neighbors(links: DataFrame, nodes: DataFrame, largest: int) -> DataFrame:
    """For each node and direction, `neighborhood_size` neighbours without replacement, in proportion to edge score.

    Each edge waits an exponential time with its score as the rate, and the first to arrive are taken.
    """
    sides = [
        F.struct(
            F.col(near).alias("node"),
            F.lit(near == "src").alias("outgoing"),
            F.col(far).alias("neighbor"),
            F.col(f"{near}_neighborhood_size").alias("size"),
            F.xxhash64(f"{near}_key", f"{far}_key", F.lit(near)).alias("bits"),
        )
        for near, far in (("src", "dst"), ("dst", "src"))
    ]
    rows = with_edge_scores(links, nodes).select(F.inline(F.array(*sides)), "weight", "edge_score")
    uniform = (F.shiftrightunsigned("bits", 12) + 0.5) / 2.0**52
    rows = rows.withColumn("wait", -F.log(uniform) / F.col("edge_score")).drop("bits", "edge_score")
    place = F.row_number().over(Window.partitionBy("node", "outgoing").orderBy("wait", "neighbor"))
    # Spark applies a constant limit before the shuffle too, so each task passes on at most `largest` of a hub's rows.
    first = rows.withColumn("place", place).filter(F.col("place") <= largest).filter(F.col("place") <= F.col("size"))
    return first.select("node", "outgoing", "neighbor", "weight")


def sample(job: Job) -> Notes:
    if job.settings.model != "blade" or job.warm:
        return {"rows": 0}  # the others draw their own neighbourhoods or walks, and a warm start trains nothing
    view = links_in(job, EMBEDDING_VIEW)
    write_nodes(job, "view_nodes", view)
    nodes = job.read("view_nodes").join(job.read("ids").select("node", "key"), "node", "inner")
    job.write("sample", sample_neighbors(view, job.lookup(nodes, job.size), job.settings.sampling.largest))
    return {"rows": count_rows(job.at("sample"))}
