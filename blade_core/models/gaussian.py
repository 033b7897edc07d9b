"""Gaussian embeddings (Rahaman and Hosein, 2017): each node is a normal distribution, and a link is a small KL."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from blade_core.embeddings import Embeddings
from blade_core.hashing import next_uniform, random_uniform, rehash
from blade_core.jit import kernel
from blade_core.models.config import GaussianConfig

FIRST_SPREAD = 0.05
MEAN, VARIANCE = 0, 1


class Gaussians(NamedTuple):
    """(nodes, dimensions) float32 matrices. A spherical Gaussian repeats its one variance."""

    mean: np.ndarray
    variance: np.ndarray

    def embeddings(self) -> Embeddings:
        """Vectors whose dot product is the energy -KL(u || v). All but their first `dimensions` are bias columns."""
        mean, variance = self
        log_volume, one = np.log(variance).sum(axis=1, keepdims=True), np.ones((len(mean), 1), np.float32)
        distance = (mean**2 / variance).sum(axis=1, keepdims=True)
        # Both sides are written as departures from variance 1, which keeps large terms from cancelling.
        moment = variance + mean**2 - 1
        own = (log_volume - moment.sum(axis=1, keepdims=True)) / 2
        its = -(distance + log_volume + (1 / variance - 1).sum(axis=1, keepdims=True)) / 2
        return Embeddings(
            np.hstack([mean, moment, own, one]), np.hstack([mean / variance, (1 - 1 / variance) / 2, one, its])
        )


class Rule(NamedTuple):
    """A `GaussianConfig` as the kernels take it."""

    window: int
    margin: float
    rate: float
    longest_mean: float
    highest_variance: float
    spherical: bool


@kernel
def kl(gaussians: Gaussians, u: int, v: int) -> float:
    """KL(u || v). The paper's equation 2 is misprinted: it needs the means' difference, and determinants."""
    mean, variance = gaussians
    total, volume = np.float32(0), 0.0
    for start in range(0, mean.shape[1], 64):
        product = 1.0  # one logarithm for 64 dimensions; within the variances' bounds it cannot overflow
        for at in range(start, min(start + 64, mean.shape[1])):
            precision, gap = np.float32(1) / variance[v, at], mean[u, at] - mean[v, at]
            total += (variance[u, at] + gap * gap) * precision - np.float32(1)
            product *= variance[u, at] * precision
        volume += math.log(product)
    return (float(total) - volume) / 2


@kernel
def kl_pairs(gaussians: Gaussians, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
    """The paper's equation 3: a row of KL(u || v) and KL(v || u) for each pair."""
    divergences = np.empty((len(src), 2), np.float32)
    for row in range(len(src)):
        divergences[row, 0] = max(kl(gaussians, src[row], dst[row]), 0)
        divergences[row, 1] = max(kl(gaussians, dst[row], src[row]), 0)
    return divergences


@kernel
def add_kl_gradient(gaussians: Gaussians, u: int, v: int, sign: float, of_u: np.ndarray, of_v: np.ndarray) -> None:
    """Add `sign` x the gradient of KL(u || v) to each node's (2, dimensions) rows, for its mean and log-variance."""
    mean, variance = gaussians
    one, whole, half = np.float32(1), np.float32(sign), np.float32(sign / 2)
    for at in range(mean.shape[1]):
        precision, gap = one / variance[v, at], mean[u, at] - mean[v, at]
        of_u[MEAN, at] += whole * gap * precision
        of_v[MEAN, at] -= whole * gap * precision
        of_u[VARIANCE, at] += half * (variance[u, at] * precision - one)
        of_v[VARIANCE, at] += half * (one - (variance[u, at] + gap * gap) * precision)


@kernel
def _descend(gaussians: Gaussians, node: int, gradient: np.ndarray, squares: np.ndarray, rule: Rule) -> None:
    """One AdaGrad step, with a rate for the node's mean and one for its variance, and then the bounds."""
    mean, variance = gaussians
    width = mean.shape[1]
    if rule.spherical:
        gradient[VARIANCE] = gradient[VARIANCE].mean()
    for part in (MEAN, VARIANCE):
        total = np.float32(0)
        for at in range(width):
            total += gradient[part, at] ** 2
        squares[node, part] += total
    mean_rate, variance_rate = (
        np.float32(rule.rate / math.sqrt(squares[node, MEAN])),
        np.float32(rule.rate / math.sqrt(squares[node, VARIANCE])),
    )
    length, one, highest = np.float32(0), np.float32(1), np.float32(rule.highest_variance)
    for at in range(width):
        mean[node, at] -= mean_rate * gradient[MEAN, at]
        length += mean[node, at] ** 2
        change = variance_rate * gradient[VARIANCE, at]
        # exp(-change), to first order
        factor = (one + max(-change, np.float32(0))) / (one + max(change, np.float32(0)))
        variance[node, at] = min(max(variance[node, at] * factor, one / highest), highest)
    if length > rule.longest_mean**2:
        mean[node] *= np.float32(rule.longest_mean / math.sqrt(length))


@kernel
def _learn(gaussians: Gaussians, squares: np.ndarray, walks: np.ndarray, rule: Rule, state: np.ndarray) -> None:
    """The margin loss max(0, margin + KL(u || v) - KL(u || other)), for each v that soon follows u."""
    size, width = gaussians.mean.shape
    gradients = np.empty((3, 2, width), np.float32)
    of_u, of_v, of_other = gradients[0], gradients[1], gradients[2]
    for walk in walks:
        for place, u in enumerate(walk):
            for v in walk[place + 1 : place + 1 + rule.window]:
                other = int(next_uniform(state, 0) * size)
                distinct = v >= 0 and u != v and u != other and v != other
                if not distinct or rule.margin + kl(gaussians, u, v) <= kl(gaussians, u, other):
                    continue
                gradients[:] = 0
                add_kl_gradient(gaussians, u, v, 1.0, of_u, of_v)
                add_kl_gradient(gaussians, u, other, -1.0, of_u, of_other)
                _descend(gaussians, u, of_u, squares, rule)
                _descend(gaussians, v, of_v, squares, rule)
                _descend(gaussians, other, of_other, squares, rule)


def train_gaussians(
    corpus: Callable[[], Iterator[np.ndarray]], keys: np.ndarray, config: GaussianConfig, seed: int
) -> Gaussians:
    """Learn from batches of walks as they stream by."""
    mean = min(FIRST_SPREAD, config.longest_mean / math.sqrt(config.dimensions)) * (
        2 * random_uniform(keys, config.dimensions, salt=15) - 1
    )
    gaussians, squares = Gaussians(mean, np.ones_like(mean)), np.ones((len(keys), 2), np.float32)
    bounds = config.longest_mean, math.exp(config.log_variance_bound)
    rule = Rule(config.window, config.margin, config.rate, *bounds, config.covariance == "spherical")
    state = rehash(np.array([seed]), 16)
    for _ in range(config.epochs):
        for walks in corpus():
            _learn(gaussians, squares, walks, rule, state)
    return gaussians
