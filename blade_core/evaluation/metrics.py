"""Quality of lists and of link direction."""

from typing import NamedTuple

import numpy as np

CUTOFFS = (5, 10, 20)
Z_95 = 1.959964
HEAD_SHARE = 0.01
MOST_LISTED = 5


class Estimate(NamedTuple):
    """A value and its 95% confidence interval. The interval is None when one source is all there is."""

    value: float
    low: float | None
    high: float | None


def ranks_of(lists: np.ndarray, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The rank, from 1, of each target in its row of `lists`; infinite for a miss, or a row or target of -1."""
    ranks = np.full(len(rows), np.inf)
    valid = np.flatnonzero((rows >= 0) & (targets >= 0))
    for slot in range(lists.shape[1]):
        ranks[valid[lists[rows[valid], slot] == targets[valid]]] = slot + 1
    return ranks


def ratio_error(numerators: np.ndarray, denominators: np.ndarray) -> float:
    """The standard error of sum / sum over two or more independent units, by the delta method."""
    residuals, count = numerators - numerators.sum() / denominators.sum() * denominators, len(numerators)
    return float(np.sqrt(count / (count - 1) * np.sum(residuals**2)) / denominators.sum())


def ratio(numerators: np.ndarray, denominators: np.ndarray) -> Estimate:
    """sum / sum over independent units, with its interval."""
    value = float(numerators.sum() / denominators.sum())
    if len(numerators) < 2:
        return Estimate(value, None, None)
    error = ratio_error(numerators, denominators)
    return Estimate(value, max(0.0, float(value - Z_95 * error)), min(1.0, float(value + Z_95 * error)))


def ranking_metrics(
    ranks: np.ndarray, sources: np.ndarray, cutoffs: tuple[int, ...] = CUTOFFS, weights: np.ndarray | None = None
) -> dict[str, Estimate]:
    """HitRate and MRR as means over test edges by their `weights`, and recall and NDCG as means over their sources.

    The edges of one source share a list, so the intervals treat sources as the independent units.
    """
    _, source, edges = np.unique(sources, return_inverse=True, return_counts=True)
    figures, each = {}, np.ones(len(edges))
    weights = np.ones(len(ranks)) if weights is None else weights
    totals = np.bincount(source, weights)
    for k in cutoffs:
        hit = ranks <= k
        hits = np.bincount(source, hit)
        ideal = np.cumsum(1 / np.log2(np.arange(2, k + 2)))[np.minimum(edges, k) - 1]
        figures[f"hit_rate@{k}"] = ratio(np.bincount(source, hit * weights), totals)
        figures[f"mrr@{k}"] = ratio(np.bincount(source, hit * weights / ranks), totals)
        figures[f"ndcg@{k}"] = ratio(np.bincount(source, hit / np.log2(ranks + 1)) / ideal, each)
        figures[f"recall@{k}"] = ratio(hits / edges, each)
    return figures


def spread(lists: np.ndarray, in_degree: np.ndarray) -> dict[str, float]:
    """The share of nodes that some list holds, the share of slots that the most linked 1% take, and the Gini index."""
    size = len(in_degree)
    slots = np.bincount(lists[lists >= 0], minlength=size)
    total = max(int(slots.sum()), 1)
    head = np.argsort(-in_degree, kind="stable")[: max(1, round(HEAD_SHARE * size))]
    gini = np.sort(slots) @ (2.0 * np.arange(1, size + 1) - size - 1) / (size * total)
    return {"coverage": float(np.mean(slots > 0)), "head_share": float(slots[head].sum() / total), "gini": float(gini)}


def most_listed(lists_holding: np.ndarray, lists: int) -> list[tuple[int, float]]:
    """The nodes that the most lists hold, each with its share of the `lists`."""
    nodes = np.argsort(-lists_holding, kind="stable")[:MOST_LISTED]
    return [(int(node), float(lists_holding[node] / lists)) for node in nodes if lists_holding[node]]


def auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    """The chance that a positive outscores a negative, a tie counting as half."""
    ordered = np.sort(negatives)
    beaten = np.searchsorted(ordered, positives, "left") + np.searchsorted(ordered, positives, "right")
    return float(beaten.mean() / (2 * len(ordered)))
