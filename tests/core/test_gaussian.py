from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import MultivariateNormal, kl_divergence

from blade_core.evaluation.metrics import auc
from blade_core.models.config import GaussianConfig
from blade_core.models.gaussian import Gaussians, add_kl_gradient, kl_pairs, train_gaussians
from tests.support import graph_of, planted_pairs
from walk_gen.config import Node2VecConfig
from walk_gen.walks import all_walks

FIRST, SECOND = np.array([0]), np.array([1])


def test_kl_worked_by_hand():
    gaussians = Gaussians(np.array([[1, 0], [3, 0]], np.float32), np.array([[1, 1], [4, 1]], np.float32))
    # (1/4 + 4/4 - 1 + ln 4) / 2, and (4 + 4 - 1 - ln 4) / 2
    np.testing.assert_allclose(kl_pairs(gaussians, FIRST, SECOND), [[0.818147, 2.806853]], rtol=1e-6)


@given(seed=st.integers(0, 1000), width=st.sampled_from([1, 3, 64, 150]))
def test_kl_its_gradient_and_its_dot_product_agree_with_torch(seed, width):
    parameters = torch.tensor(np.random.default_rng(seed).normal(size=(2, 2, width)), requires_grad=True)
    u, v = (MultivariateNormal(mean, log_variance.exp().diag()) for mean, log_variance in parameters)
    expected = [kl_divergence(u, v).item(), kl_divergence(v, u).item()]
    gaussians = Gaussians(
        *(part.detach().float().contiguous().numpy() for part in (parameters[:, 0], parameters[:, 1].exp()))
    )
    np.testing.assert_allclose(kl_pairs(gaussians, FIRST, SECOND)[0], expected, rtol=1e-4, atol=1e-5)

    source, target = gaussians.embeddings()
    np.testing.assert_allclose([-source[0] @ target[1], -source[1] @ target[0]], expected, rtol=1e-4, atol=1e-4)

    gradients = np.zeros((2, 2, width), np.float32)
    add_kl_gradient(gaussians, 0, 1, 1.0, *gradients)
    np.testing.assert_allclose(gradients, torch.autograd.grad(kl_divergence(u, v), parameters)[0], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("covariance", ["diagonal", "spherical"])
def test_training_learns_the_groups_within_its_bounds(covariance):
    pairs = planted_pairs()
    graph, (src, dst) = graph_of(np.delete(pairs, np.s_[::8], axis=0), 800), pairs[::8].T
    config = GaussianConfig(dimensions=16, covariance=covariance, longest_mean=1.2, log_variance_bound=0.2, epochs=3)
    gaussians = train_gaussians(partial(all_walks, graph, Node2VecConfig()), graph.keys, config, seed=0)
    forward = kl_pairs(gaussians, src, dst)[:, 0]
    assert auc(-forward, -kl_pairs(gaussians, src, (dst + 20) % 800)[:, 0]) > 0.95
    assert np.linalg.norm(gaussians.mean, axis=1).max() == pytest.approx(1.2)
    assert np.abs(np.log(gaussians.variance)).max() == pytest.approx(0.2, abs=1e-5)
    assert (np.ptp(gaussians.variance, axis=1).max() < 1e-4) == (covariance == "spherical")
