"""Train the ranker, and the network that scores pairs, on the edges hidden from the views."""

from dataclasses import asdict

import numpy as np

from blade_core.ranking.features import FeatureGroup
from blade_core.ranking.pairs import PairExamples, PairGraph, pair_examples, train_pairs
from blade_core.ranking.ranker_training import train_ranker
from blade_core.training import weights_of
from blade_jobs.models.base import choose_device
from blade_jobs.stages.examples import read_examples
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.split import cuts_of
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
    examples, settings, dated = read_examples(job), job.settings, bool(job.notes["split"]["window_days"])
    trained = train_ranker(
        examples, job.keys(), settings.ranker, settings.seed, choose_device(settings), without, dated
    )
    if not trained:
        return None
    save_arrays(job.work / folder, prefixed("ranker", trained.ranker._asdict()))
    history, first_learned = asdict(trained.history), f"{trained.first_learned:016x}"
    return {"examples": len(examples.labels), "history": history, "first_learned": first_learned}


def _fit_pairs(job: Job) -> Notes | None:
    views = [job.arrays(cut.name, cut.labels) for cut in cuts_of(job)]
    if not views:
        return None
    parts = [pair_examples(pair_graph_in(view), hidden_in(view).edges(), PAIR_EXAMPLES // len(views)) for view in views]
    examples = PairExamples(*map(np.concatenate, zip(*parts, strict=True)))
    trained = train_pairs(examples, job.settings.seed)
    if not trained:
        return None
    save_arrays(job.work / "networks", prefixed("pairs", weights_of(trained[0])))
    return {"examples": len(examples.edges), "history": asdict(trained[1])}
