"""Train as `blade run` does on one part of the input, and judge the lists on another."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, get_args

import numpy as np
from pyspark.sql import functions as F

from blade_core.embeddings import score_lists
from blade_core.evaluation.baselines import degree_rule
from blade_core.evaluation.related import tune_cosine
from blade_core.graph import Graph
from blade_core.graph.history import WHOLE
from blade_core.ranking.features import FeatureGroup
from blade_core.ranking.pairs import PairNetwork, score_pairs
from blade_jobs.errors import InputError
from blade_jobs.evaluation.judge import HeldOut, K, PairScore, baseline_lists, judge_direction, judge_lists, tune_beta
from blade_jobs.evaluation.splits import Part, Split, given_split, random_split, time_split
from blade_jobs.inputs.parquet_frames import reading
from blade_jobs.inputs.rows import Given, clean_rows, edge_columns
from blade_jobs.inputs.source import open_source
from blade_jobs.models.base import check_runnable
from blade_jobs.progress import Progress
from blade_jobs.settings import Settings
from blade_jobs.stages.job import Job
from blade_jobs.stages.nearest import how_searched
from blade_jobs.stages.rank import fit_ranker, pair_graph_in
from blade_jobs.stages.recommend import candidate_lists, how_ordered, published_known
from blade_jobs.stages.runner import Runner
from blade_jobs.stages.views import Known, excluded_in, folders_of, graph_in, history_in, known_in
from blade_jobs.storage.arrays import save_arrays, section
from blade_jobs.storage.location import Location
from blade_jobs.storage.runs import new_run_id
from blade_jobs.storage.tables import padded, read_table


@contextmanager
def trained_on_part(
    given: Given, test: str | None, part: Part, work: Location, settings: Settings, progress: Progress, last: str
) -> Iterator[tuple[Job, HeldOut, str]]:
    """The stages up to `last` on the training rows, the held-out links, and how they were split. Removes `work`."""
    check_runnable(settings)
    try:
        with reading(), progress.stage("hold out"):
            split = _split(given, test, part, work, settings)
        runner = Runner(settings, work, progress)
        runner.ingest(lambda _: split.train, given.path, None, given.orders)
        runner.run_until(last)
        runner.job.work = work / "evaluation"
        held_out = split.held_out(runner.job)
        if not held_out.placed.any():
            raise InputError(
                "no held-out edge has both its items in the training edges, so there is nothing to measure."
            )
        yield runner.job, held_out, split.description
    finally:
        work.delete()


def _split(given: Given, test: str | None, part: Part, work: Location, settings: Settings) -> Split:
    if test and (part == "valid" or given.orders):
        other = "--orders" if given.orders else "--part, which chooses within BLADE's own split"
        raise InputError(f"--test cannot go with {other}.")
    source = given.open(settings)
    tested = open_source(test, edge_columns(settings.input.columns)[:2], settings.input) if test else None
    table = source.read(work / "input")
    clean = clean_rows(table, settings)
    if tested:
        return given_split(clean, clean_rows(tested.read(work / "test"), settings).rows, tested.name)
    return time_split(table, clean, part, settings) if clean.by_day else random_split(clean, part, settings.seed)


def evaluate(
    given: Given,
    test: str | None,
    part: Part,
    work: Location | None,
    settings: Settings,
    progress: Progress,
    ablate: bool,
) -> dict[str, Any]:
    settings = settings.model_copy(update={"k": K})
    scratch = (work or Location.parse(tempfile.gettempdir())) / f"blade-evaluate-{new_run_id()}"
    with trained_on_part(given, test, part, scratch, settings, progress, "rank") as (job, held_out, description):
        queries, arrays = np.unique(held_out.src[held_out.src >= 0]).astype(np.int64), job.arrays(*folders_of(WHOLE))
        save_arrays(job.work / "tested", {"queries": queries})
        graph, repeats, ids = graph_in(arrays), "history" in job.outputs, job.by_node("item_id")
        known = Graph(graph.keys, known_in(arrays)) if repeats else graph
        protocols: tuple[Known, ...] = ("exclude", "mix")
        with progress.stage("recommend"):
            removed, left_in = (_model_lists(job, protocol) for protocol in protocols)
        with progress.stage("baselines"):
            beta, popular = tune_beta(graph, settings.folds), arrays.get("sales", graph.weight_in())
            removed |= baseline_lists(graph, popular, None, queries, excluded_in(arrays, "exclude"), beta)
            counts = known.out if repeats else None
            left_in |= {"cosine": _cosine_lists(job, queries)} if job.of_orders else {}
            left_in |= baseline_lists(graph, popular, counts, queries, excluded_in(arrays, "mix"), beta)
        if ablate:
            with progress.stage("ablate"):
                removed |= _ablated_lists(job)
        return {
            "protocol": {
                "split": description,
                "input": job.notes["ingest"]["kind"],
                "dated": job.notes["ingest"]["dated"],
                "nodes": graph.size,
                "training_edges": job.notes["split"]["edges"],
                "test_edges": len(held_out.src),
                "unknown_end": int((~held_out.placed).sum()),
                "rp3beta_beta": beta,
                "lists": how_ordered(job),
                "embedding": job.notes["embed"],
                "retrieval": how_searched(job),
            },
            "known_removed": judge_lists(known, held_out.take(~held_out.in_graph(known)), queries, removed, ids),
            "known_left_in": judge_lists(known, held_out, queries, left_in, ids, repeats),
            "direction": _direction(job, known, held_out),
            "settings": settings.model_dump(mode="json"),
        }


def _lists(job: Job, known: Known, *weights: str) -> np.ndarray:
    """The top K of each tested source, by the code that makes published lists."""
    folder = "-".join(["lists", known, *weights])
    lists = candidate_lists(job, known, "tested", *weights)
    job.write(folder, lists.select("node", F.slice("recs", 1, K).alias("recs")))
    return padded(read_table(job.at(folder)).sort_by("node")["recs"], K, -1)


def _model_lists(job: Job, known: Known) -> dict[str, np.ndarray]:
    model = embeddings = _lists(job, known)
    if known == "mix" and "history" in job.outputs and job.settings.known == "keep":
        model = _lists(job, published_known(job), "networks")
    elif job.notes["rank"]["ranker"]:
        model = _lists(job, known, "networks")
    return {"model": model, "embeddings": embeddings}


def _cosine_lists(job: Job, queries: np.ndarray) -> np.ndarray:
    history, window = history_in(job.arrays("history")), job.notes["split"]["window_days"]
    return tune_cosine(history, 0, window, job.keys(), job.settings.orders.popularity_discount).lists(
        history, 0, queries, K
    )


def _ablated_lists(job: Job) -> dict[str, np.ndarray]:
    """The lists of rankers that are each trained without one group of features."""
    names = {group: f"without_{group}" for group in get_args(FeatureGroup)}
    return {name: _lists(job, "exclude", name) for group, name in names.items() if fit_ranker(job, name, group)}


def _direction(job: Job, known: Graph, held_out: HeldOut) -> dict[str, Any]:
    whole = pair_graph_in(job.arrays(WHOLE.name))
    network = PairNetwork.from_weights(section("pairs", job.arrays("networks")))
    methods: dict[str, PairScore] = {
        "model": lambda src, dst: score_pairs(network, whole, src, dst)[1],
        "embeddings": lambda src, dst: score_lists(whole.embeddings, src.astype(np.int64), dst[:, None])[:, 0],
        "degree_rule": partial(degree_rule, whole.graph),
    }
    return judge_direction(known, held_out, methods)
