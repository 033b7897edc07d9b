"""Train the ranker, and the network that scores pairs, on the edges hidden from the views."""

from dataclasses import asdict

import numpy as np

from blade_core.graph.history import Cut
from blade_core.ranking.crowding import with_chance_handicap
from blade_core.ranking.features import FeatureGroup
from blade_core.ranking.pairs import PairExamples, PairGraph, pair_examples, train_pairs
from blade_core.ranking.ranker_training import train_ranker
from blade_core.training import weights_of
from blade_jobs.models.base import choose_device
from blade_jobs.stages.examples import read_examples
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.split import EMBEDDING_VIEW, FEWEST_ITEMS, cuts_of
from blade_jobs.stages.views import embeddings_in, graph_in, hidden_in
from blade_jobs.storage.arrays import Arrays, prefixed, save_arrays

PAIR_EXAMPLES = 50_000


def pair_graph_in(arrays: Arrays) -> PairGraph:
    return PairGraph(graph_in(arrays), embeddings_in(arrays), arrays["profiles"])


def rank(job: Job) -> Notes:
    if job.warm:
        save_arrays(
            job.work / "networks",
            {name: its for name, its in job.warm.weights.items() if name.startswith(("ranker.", "pairs."))},
        )
        return {name: job.warm.metrics[name] for name in ("ranker", "pairs")}
    return {"ranker": fit_ranker(job, "networks"), "pairs": _fit_pairs(job)}


def fit_ranker(job: Job, folder: str, without: FeatureGroup | None = None) -> Notes | None:
    if not job.notes["examples"]["batches"]:
        return None
    examples, settings, from_history = read_examples(job), job.settings, job.learns_from_history
    if job.of_orders and len(np.unique(examples.queries)) < FEWEST_ITEMS:
        return None
    trained = train_ranker(
        examples, job.keys(), settings.ranker, settings.seed, choose_device(settings), without, from_history
    )
    if not trained:
        return None
    ranker = trained.ranker
    if job.of_orders:
        ranker = with_chance_handicap(ranker, examples, settings.orders.popularity_discount)
    save_arrays(job.work / folder, prefixed("ranker", ranker._asdict()))
    history, first_learned = asdict(trained.history), f"{trained.first_learned:016x}"
    return {"examples": len(examples.labels), "history": history, "first_learned": first_learned}


def _fit_pairs(job: Job) -> Notes | None:
    cuts = cuts_of(job)
    if not cuts:
        return None

    def examples_of(cut: Cut) -> PairExamples:
        arrays = job.arrays(cut.name, cut.labels)
        hidden = hidden_in(arrays)
        edges = hidden.edges()
        if cut == EMBEDDING_VIEW:  # the embedding has learned from the others
            edges = edges.take(np.isin(edges.src, arrays["queries"]))
        return pair_examples(pair_graph_in(arrays), edges, hidden, PAIR_EXAMPLES // len(cuts))

    examples = PairExamples(*map(np.concatenate, zip(*map(examples_of, cuts), strict=True)))
    trained = train_pairs(examples, job.settings.seed)
    if not trained:
        return None
    save_arrays(job.work / "networks", prefixed("pairs", weights_of(trained[0])))
    return {"examples": len(examples.edges), "history": asdict(trained[1])}
