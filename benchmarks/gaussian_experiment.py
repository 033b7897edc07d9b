"""The Gaussian paper's experiment: tell held-out edges from non-edges, by logistic regression on pair features."""

from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from blade_core.graph import Edges, Graph
from blade_core.hashing import rehash
from blade_core.models.gaussian import kl_pairs, train_gaussians
from blade_jobs.settings import Settings
from walk_gen.walks import all_walks
from walk_gen.word2vec import skip_gram

VALIDATION_SHARE = 0.15
HADAMARD_SETTINGS = ("word2vec.window=5", "word2vec.rate=0.025")  # these walks are many, so gensim's own rate suits


class Labelled(NamedTuple):
    """Pairs of nodes. The first half are edges, and the second half are not."""

    src: np.ndarray
    dst: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        return np.arange(len(self.src)) < len(self.src) // 2


def split(edges: np.ndarray, part: str, seed: int) -> tuple[Graph, Labelled, Labelled]:
    """Half the edges train and half test, each with as many non-edges. `valid` is cut from the training half."""
    ids, numbered = np.unique(edges, return_inverse=True)
    size, rng = len(ids), np.random.default_rng(seed)
    positives = rng.permutation(numbered.reshape(-1, 2) @ [size, 1])
    others = np.setdiff1d(rng.integers(size * size, size=4 * len(positives)), positives)
    negatives = rng.permutation(others[others // size != others % size])[: len(positives)]
    if len(negatives) < len(positives):
        raise ValueError("the graph is too dense to have as many non-edges as edges")
    half = len(positives) // 2
    cut = half if part == "test" else round(half * (1 - VALIDATION_SHARE))
    train, test = (
        Labelled(*np.divmod(np.concatenate([positives[rows], negatives[rows]]), size))
        for rows in (slice(cut), slice(cut, None if part == "test" else half))
    )
    known = Edges(train.src[:cut].astype(np.int32), train.dst[:cut].astype(np.int32), np.ones(cut, np.float32))
    return Graph.from_edges(known, rehash(np.arange(size), seed)), train, test


def neighbor_indices(graph: Graph, pairs: Labelled) -> dict[str, np.ndarray]:
    """The three classic indices, over neighbours in either direction."""
    both, degree = graph.undirected.matrix().sign(), graph.undirected.degrees()
    common = both[pairs.src].multiply(both[pairs.dst])
    count = common.sum(axis=1)
    return {
        "Resource allocation": common @ (1 / np.maximum(degree, 1)),
        "Adamic-Adar": common @ (1 / np.log(np.maximum(degree, 2))),
        "Jaccard": count / np.maximum(degree[pairs.src] + degree[pairs.dst] - count, 1),
    }


def node2vec(graph: Graph, settings: Settings) -> np.ndarray:
    """Skip-gram on undirected walks, since the Hadamard product has no direction."""
    corpus = partial(all_walks, graph, settings.node2vec.model_copy(update={"directed": False}))
    return skip_gram(corpus, graph.keys, settings.gaussian.dimensions, settings.word2vec, settings.seed)


def classify(
    train: np.ndarray, train_labels: np.ndarray, test: np.ndarray, test_labels: np.ndarray
) -> tuple[float, float]:
    """Micro-F1 and AUC."""
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(train, train_labels)
    odds = model.decision_function(test)
    return float(f1_score(test_labels, odds > 0, average="micro")), float(roc_auc_score(test_labels, odds))


def experiment(edges: np.ndarray, settings: Settings, part: str) -> dict[str, tuple[float, float]]:
    graph, train, test = split(edges, part, settings.seed)
    vectors = node2vec(graph, settings)
    gaussians = train_gaussians(
        partial(all_walks, graph, settings.node2vec), graph.keys, settings.gaussian, settings.seed
    )

    def features(pairs: Labelled) -> dict[str, np.ndarray]:
        hadamard, divergences = vectors[pairs.src] * vectors[pairs.dst], kl_pairs(gaussians, *pairs)
        indices = {name: values[:, None] for name, values in neighbor_indices(graph, pairs).items()}
        return indices | {
            "Hadamard": hadamard,
            "KL vector": divergences,
            "Hadamard + KL": np.hstack([hadamard, divergences]),
        }

    learned, tested = features(train), features(test)
    return {name: classify(learned[name], train.labels, tested[name], test.labels) for name in learned}
