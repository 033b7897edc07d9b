"""Degrees, the power-law exponent, neighbourhood sizes and edge scores (BLADE, Algorithm 2, lines 1 to 9)."""

import math
from dataclasses import dataclass

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from blade_core.graph.history import WHOLE, Cut
from blade_jobs.settings import SamplingSettings
from blade_jobs.spark.frames import at_end
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.links import links_in


@dataclass(frozen=True)
class PowerLaw:
    """The fit to the in-degrees of 1 or more. `alpha` is None when they are all equal, and its estimate infinite."""

    alpha: float | None
    lowest: int
    highest: int


def degrees(links: DataFrame) -> DataFrame:
    """The in- and out-degree of every node that has a link."""
    ends = links.select(F.posexplode(F.array("src", "dst")).alias("is_dst", "node"))
    counted = ends.groupBy("node").agg(F.sum("is_dst").alias("in_degree"), F.count("*").alias("degree"))
    out_degree = F.col("degree") - F.col("in_degree")
    return counted.select("node", F.col("in_degree").cast("int"), out_degree.cast("int").alias("out_degree"))


def fit_power_law(nodes: DataFrame) -> PowerLaw:
    """The maximum-likelihood exponent (BLADE, equation 3)."""
    counts = {row[0]: row[1] for row in nodes.filter(F.col("in_degree") > 0).groupBy("in_degree").count().collect()}
    lowest, highest = min(counts, default=0), max(counts, default=0)
    if lowest == highest:
        return PowerLaw(None, lowest, highest)
    spread = math.fsum(count * math.log(degree / lowest) for degree, count in counts.items())
    return PowerLaw(1 + sum(counts.values()) / spread, lowest, highest)


def neighborhood_size(law: PowerLaw, sampling: SamplingSettings) -> Column:
    """in-degree^-alpha, min-max-scaled. No in-links, or equal degrees throughout, give the largest size."""
    if law.alpha is None:
        return F.lit(sampling.largest)
    # Relative to the lowest degree, so that a steep law cannot underflow to 0 / 0.
    power = F.pow(F.greatest(F.col("in_degree") / law.lowest, F.lit(1.0)), -law.alpha)
    least = (law.highest / law.lowest) ** -law.alpha
    share = (power - least) / (1 - least)
    return F.round(sampling.smallest + (sampling.largest - sampling.smallest) * share).cast("int")


def with_edge_scores(links: DataFrame, nodes: DataFrame) -> DataFrame:
    """Add both ends' columns, and score each edge by out-degree(src) x in-degree(dst) (BLADE, equation 4)."""
    joined = links.join(at_end(nodes, "src"), "src", "inner").join(at_end(nodes, "dst"), "dst", "inner")
    return joined.withColumn("edge_score", F.col("src_out_degree").cast("long") * F.col("dst_in_degree"))


def write_nodes(job: Job, name: str, links: DataFrame) -> PowerLaw:
    """Write the degrees and neighbourhood sizes of the graph that `links` make."""
    nodes = degrees(links)
    if job.of_orders:  # an item that was only sold alone has no link
        nodes = job.read("ids").select("node").join(nodes, "node", "left").fillna(0)
    nodes = nodes.cache()
    law = fit_power_law(nodes)
    job.write(name, nodes.withColumn("neighborhood_size", neighborhood_size(law, job.settings.sampling)))
    nodes.unpersist()
    return law


def neighborhood_sizes(job: Job, cut: Cut) -> np.ndarray:
    """Each node's size in a view, from that view's own degrees."""
    name = "nodes" if cut == WHOLE else f"nodes-{cut.name}"
    if not job.at(name).exists():
        write_nodes(job, name, links_in(job, cut))
    node, size = job.columns(name, "node", "neighborhood_size")
    sizes = np.zeros(job.size, np.int32)
    sizes[node] = size
    return sizes


def graph(job: Job) -> Notes:
    links = job.read("links")
    law = write_nodes(job, "nodes", links)
    scored = with_edge_scores(links, job.lookup(job.read("nodes"), job.size))
    job.write("edges", scored.select("src", "dst", "weight", "edge_score"))
    return {"alpha": law.alpha}
