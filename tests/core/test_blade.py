import numpy as np
import pytest
import torch

from blade_core.models.blade import SOURCE, TARGET, Neighborhoods, degree_features, layer_outputs, recursion
from blade_core.models.blade_training import direction_loss, link_loss, train_blade
from blade_core.models.config import BladeConfig
from blade_core.training import fit
from tests.support import edges_of, graph_of, planted_pairs, random_pairs
from walk_gen.config import DiffusionConfig
from walk_gen.diffusion import diffuse

SMALL = BladeConfig(dimensions=64, steps=60, negatives=256)


def trained(device="cpu"):
    pairs = planted_pairs()
    view = graph_of(np.delete(pairs, np.s_[::8], axis=0), 800)
    initial = diffuse(view, SMALL.dimensions, DiffusionConfig(), torch.device(device))
    sample = Neighborhoods(view.forward, view.backward)
    return view, initial, *train_blade(view, sample, initial, edges_of(pairs[::8]), SMALL, seed=0)


def test_recursion_agrees_with_algorithm_1_written_out():
    pairs = random_pairs(9, 20)
    graph, initial = graph_of(pairs, 9), np.random.default_rng(0).normal(size=(9, 4)).astype(np.float32)
    source, target = [initial], [initial]
    for _ in range(3):
        sums = np.zeros((2, 9, 4))
        for u, v in pairs:
            sums[0, u] += target[-1][v] / np.sqrt(np.sum(pairs[:, 1] == v))
            sums[1, v] += source[-1][u] / np.sqrt(np.sum(pairs[:, 0] == u))
        sums /= np.maximum(np.linalg.norm(sums, axis=2, keepdims=True), 1e-12)
        source.append(sums[0])
        target.append(sums[1])
    outputs = recursion(graph, Neighborhoods(graph.forward, graph.backward), torch.from_numpy(initial), 3)
    expected = [initial, source[1], target[2], source[3], target[1], source[2], target[3]]
    np.testing.assert_allclose(torch.stack(list(outputs)), expected, atol=1e-5)


def test_losses():
    # ln(e^2 + (10 / 2) (e^0 + e^1)) - 2
    assert link_loss(torch.tensor([2.0]), torch.tensor([[0.0, 1.0]]), nodes=10) == pytest.approx(1.25734, abs=1e-5)
    # ln(1 + e^(1 - 3)); the mutual edge does not count
    loss = direction_loss(torch.tensor([3.0, 0.0]), torch.tensor([1.0, 9.0]), torch.tensor([True, False]))
    assert loss == pytest.approx(0.12693, abs=1e-5)


def test_fit_keeps_the_best_checkpoint_and_not_the_last():
    network = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(network.weight)
    schedule = torch.optim.lr_scheduler.ConstantLR(torch.optim.SGD(network.parameters(), lr=1), factor=1)
    history = fit(network, schedule, 10, lambda: -network.weight.sum(), lambda: (network.weight.sum() - 3) ** 2)
    assert (history.chosen_step, network.weight.item()) == (3, 3)


def test_training_learns_groups_and_direction():
    view, initial, model, history = trained()
    embeddings = model.embed(view, lambda: initial)
    scores, (src, dst) = embeddings.source @ embeddings.target.T, planted_pairs()[::8].T
    assert min(history.validation_loss) < history.validation_loss[0] - 1
    assert np.mean(scores[src, dst] > scores[dst, src]) > 0.98
    assert np.mean((scores[src] > scores[src, dst, None]).sum(axis=1) < 12) > 0.9

    outputs = torch.stack(list(layer_outputs(view, initial, SMALL.layers)), dim=1)
    for role in (SOURCE, TARGET):
        np.testing.assert_allclose(model(outputs, degree_features(view), role).detach(), embeddings[role], atol=1e-4)
