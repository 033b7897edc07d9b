"""Train as `blade run` does on one part of the edges, and judge the lists on another."""

import tempfile
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F

from blade_core.embeddings import score_lists
from blade_core.evaluation.baselines import degree_rule
from blade_core.graph import Adjacency
from blade_core.ranking.features import FeatureGroup
from blade_core.ranking.pairs import PairNetwork, score_pairs
from blade_jobs.errors import InputError
from blade_jobs.evaluation.judge import HeldOut, K, PairScore, baseline_lists, judge_direction, judge_lists, tune_beta
from blade_jobs.evaluation.splits import Part, Split, given_split, random_split, time_split
from blade_jobs.inputs.edges import EdgeRows, clean_edges, edge_columns
from blade_jobs.inputs.parquet import ParquetInput, reading
from blade_jobs.pipeline import build, open_job
from blade_jobs.progress import Progress
from blade_jobs.settings import Settings
from blade_jobs.stages.job import Job, at_end
from blade_jobs.stages.rank import fit_ranker, pair_graph_in
from blade_jobs.stages.recommend import Known, candidate_lists, how_ordered
from blade_jobs.stages.views import WHOLE, graph_in
from blade_jobs.storage.arrays import save_arrays, section
from blade_jobs.storage.location import Location
from blade_jobs.storage.runs import new_run_id
from blade_jobs.storage.tables import read_table


def evaluate(
    edges: Location,
    test: Location | None,
    part: Part,
    work: Location | None,
    settings: Settings,
    progress: Progress,
    ablate: bool,
) -> dict[str, Any]:
    if test and part == "valid":
        raise InputError("--part chooses within BLADE's own split, so it cannot go with --test.")
    settings = settings.model_copy(update={"k": K})
    wanted = edge_columns(settings.input.columns)
    source, test_source = ParquetInput.inspect(edges, wanted), ParquetInput.inspect(test, wanted[:2]) if test else None
    scratch = (work or Location.parse(tempfile.gettempdir())) / f"blade-evaluate-{new_run_id()}"

    with open_job(settings, scratch, progress) as job, reading():
        with progress.stage("split"):
            cleaned = clean_edges(source.read(job.spark), settings)
            split = _split(job, cleaned, test_source, part)
        build(job, lambda: replace(cleaned, rows=split.train), progress)
        held_out = held_out_edges(job, split)
        queries = np.unique(held_out.src[held_out.src >= 0]).astype(np.int64)
        save_arrays(job.work / "tested", {"queries": queries})
        graph = graph_in(job.arrays(WHOLE))
        with progress.stage("recommend"):
            removed, left_in = (_model_lists(job, known) for known in ("exclude", "mix"))
        with progress.stage("baselines"):
            beta = tune_beta(graph, settings.folds)
            removed |= baseline_lists(graph, queries, graph.out, beta)
            left_in |= baseline_lists(graph, queries, Adjacency.empty(graph.size), beta)
        if ablate:
            with progress.stage("ablate"):
                removed |= _ablated_lists(job)
        return {
            "protocol": {
                "split": split.description,
                "nodes": graph.size,
                "training_edges": job.notes["ingest"]["edges"],
                "test_edges": len(held_out.src),
                "unknown_end": int((~held_out.placed).sum()),
                "rp3beta_beta": beta,
                "lists": how_ordered(job),
                "embedding": job.notes["embed"],
                "retrieval": job.notes["search"],
            },
            "known_removed": judge_lists(graph, held_out.take(~held_out.in_graph(graph)), queries, removed),
            "known_left_in": judge_lists(graph, held_out, queries, left_in),
            "direction": _direction(job, held_out),
            "settings": settings.model_dump(mode="json"),
        }


def _split(job: Job, cleaned: EdgeRows, test: ParquetInput | None, part: Part) -> Split:
    if test:
        return given_split(cleaned.rows, clean_edges(test.read(job.spark), job.settings).rows, test.name)
    return (
        time_split(cleaned.rows, part)
        if cleaned.notes["dated"]
        else random_split(cleaned.rows, part, job.settings.seed)
    )


def held_out_edges(job: Job, split: Split) -> HeldOut:
    ids = job.lookup(job.read("ids").select("item_id", "node"), job.size)
    reverses = split.unseen.select(F.col("dst").alias("src"), F.col("src").alias("dst"), F.lit(True).alias("reversed"))
    rows = split.held_out.distinct().join(reverses.distinct(), ["src", "dst"], "left")
    for end in ("src", "dst"):
        rows = rows.join(at_end(ids, end, "item_id"), end, "left")
    nodes = (F.coalesce(f"{end}_node", F.lit(-1)).alias(end) for end in ("src", "dst"))
    job.write(
        "held_out",
        rows.select(*nodes, F.xxhash64("src").alias("source"), F.col("reversed").isNotNull().alias("reversed")),
    )
    held_out = HeldOut(*job.columns("held_out", "src", "dst", "source", "reversed"))
    if not held_out.placed.any():
        raise InputError("no held-out edge has both its items in the training edges, so there is nothing to measure.")
    return held_out


def _lists(job: Job, known: Known, weights: str | None) -> np.ndarray:
    """The top K of each tested source, by the code that makes published lists."""
    folder = f"lists-{known}-{weights}"
    job.write(
        folder, candidate_lists(job, known, weights, "tested").select("node", F.slice("recs", 1, K).alias("recs"))
    )
    recs: pa.ChunkedArray = read_table(job.work / folder).sort_by("node")["recs"]
    lists = np.full((len(recs), K), -1, np.int32)
    lists[np.arange(K) < pc.list_value_length(recs).to_numpy()[:, None]] = pc.list_flatten(recs).to_numpy()
    return lists


def _model_lists(job: Job, known: Known) -> dict[str, np.ndarray]:
    embeddings = _lists(job, known, None)
    return {
        "model": _lists(job, known, "model") if job.notes["rank"]["ranker"] else embeddings,
        "embeddings": embeddings,
    }


def _ablated_lists(job: Job) -> dict[str, np.ndarray]:
    """The lists of rankers that are each trained without one group of features."""
    names = {group: f"without_{group}" for group in get_args(FeatureGroup)}
    return {name: _lists(job, "exclude", name) for group, name in names.items() if fit_ranker(job, name, group)}


def _direction(job: Job, held_out: HeldOut) -> dict[str, Any]:
    whole, network = pair_graph_in(job.arrays(WHOLE)), PairNetwork.from_weights(section("pairs", job.arrays("model")))
    methods: dict[str, PairScore] = {
        "model": lambda src, dst: score_pairs(network, whole, src, dst)[1],
        "embeddings": lambda src, dst: score_lists(whole.embeddings, src.astype(np.int64), dst[:, None])[:, 0],
        "degree_rule": partial(degree_rule, whole.graph),
    }
    return judge_direction(whole.graph, held_out, methods)
