from collections import Counter

import numpy as np
import pytest
import torch

pytest.importorskip("dgl")

from blade_core.models.config import PaperConfig
from blade_core.models.paper import PaperBlade, message_graph, sample_edges
from blade_core.models.paper_training import asymmetric_loss, negative_targets, train_paper
from blade_core.training import BestCheckpoint
from tests.support import edges_of, graph_of, planted_pairs, random_pairs
from walk_gen.noise import random_initial


def test_the_forward_pass_worked_by_hand():
    graph, config = graph_of([(0, 1), (0, 2), (1, 2)]), PaperConfig(dimensions=8, layers=2)
    model, initial = PaperBlade(config), torch.zeros(3, 8)
    initial[:, :2] = torch.tensor([[3.0, 4.0], [1.0, -2.0], [2.0, 1.0]])
    model.convolutions[1].weight.data[:2, :2] = torch.tensor([[1.0, 0.0], [-1.0, 2.0]])
    source, target = model(message_graph(graph.out.edges(), 3, config), initial, torch.arange(3))
    # Layer 1: sources (1, 0), (2, 1) / sqrt 5 and 0; targets 0, (0.6, 0.8) and (2, 1) / sqrt 5.
    # Layer 2: source 0 sums (1.4944, 1.2472), which W takes to (0.2472, 2.4944). Target 2 sums (1.8944, 0.4472).
    np.testing.assert_allclose(source.detach()[:, :2], [[0.09862, 0.99513], [0.44721, 0.89443], [0, 0]], atol=1e-5)
    np.testing.assert_allclose(target.detach()[:, :2], [[0, 0], [1, 0], [0.85065, 0.52573]], atol=1e-5)


def test_each_loss_term_worked_by_hand():
    forward, reverse, negative = torch.tensor([1.0, 0.0]), torch.tensor([0.5, 0.9]), torch.tensor([0.25])
    loss = asymmetric_loss(forward, reverse, negative, one_way=torch.tensor([True, False]))
    # -ln sigmoid of 1 and 0, of 0.75, of 1, and of 0.5
    assert [float(term) for term in loss] == pytest.approx([0.31326 + 0.69315, 0.38687, 0.31326, 0.47408], abs=1e-5)


@pytest.mark.parametrize("layer", ["blade", "gat", "gcn"])
def test_mini_batches_agree_with_layer_wise_inference(layer, monkeypatch):
    monkeypatch.setattr("blade_core.models.paper.NODES_AT_ONCE", 70)
    graph, config = graph_of(random_pairs(200, 500), 200), PaperConfig(dimensions=8, layer=layer)
    model, initial = PaperBlade(config), random_initial("normal", graph.keys, 8)
    messages, nodes = message_graph(graph.out.edges(), 200, config), torch.tensor([150, 3, 77])
    everyone = model.infer(messages, initial)
    for batch, whole in zip(model(messages, initial, nodes), everyone, strict=True):
        np.testing.assert_allclose(batch.detach(), whole[nodes], atol=1e-6)
    assert torch.equal(*everyone) == (layer == "gcn")


@pytest.mark.parametrize(("sampling", "expected"), [("biased", [1 / 6, 2 / 6, 3 / 6]), ("uniform", [1 / 3] * 3)])
def test_each_draw_is_fresh_and_follows_the_edge_scores(sampling, expected):
    graph = graph_of([(0, 1), (0, 2), (0, 3), (4, 2), (4, 3), (5, 3)])
    config, sizes = PaperConfig(sampling=sampling), np.array([1, 9, 9, 9, 9, 9])
    draws = [sample_edges(graph, sizes, config, draw) for draw in range(3000)]
    assert {tuple(edges.src) for edges in draws} == {(0, 4, 4, 5)}
    seen = Counter(edges.dst[0] for edges in draws)
    assert [seen[node] / 3000 for node in (1, 2, 3)] == pytest.approx(expected, abs=0.025)


@pytest.mark.parametrize(("neighborhood", "count"), [("adaptive", 5), ("fixed", 10), ("all", 30)])
def test_neighborhood_sizes(neighborhood, count):
    star = graph_of([(0, leaf) for leaf in range(1, 31)])
    assert len(sample_edges(star, np.full(31, 5), PaperConfig(neighborhood=neighborhood), 0).src) == count


def test_negatives_are_uniform_over_the_non_edges():
    graph = graph_of([(0, 1), (1, 0), (1, 2), (1, 3)])
    targets = negative_targets(graph, np.repeat([0, 1], 2000), np.random.default_rng(0))
    assert set(targets[:2000]) - {-1} == {2, 3}
    assert np.mean(targets[:2000] == 2) == pytest.approx(0.5, abs=0.04)
    assert set(targets[2000:]) == {-1}


def test_training_keeps_the_best_epoch_and_stops_when_it_gains_no_more():
    pairs, config = planted_pairs(), PaperConfig(dimensions=16, rate=0.02, batch_size=500, patience=2)
    view = graph_of(np.delete(pairs, np.s_[::8], axis=0), 800)
    initial = random_initial("uniform", view.keys, 16)
    model, history, seconds = train_paper(view, np.full(800, 50), initial, edges_of(pairs[::8]), config, seed=0)
    assert len(set(history.validation_loss)) > 1
    assert history.chosen_step == len(seconds) - 2
    assert torch.equal(model.convolutions[0].weight, torch.eye(16)) == (history.chosen_step == 0)


def test_a_gain_within_the_noise_keeps_the_earlier_epoch():
    best = BestCheckpoint(torch.nn.Linear(1, 1))
    for epoch, loss in enumerate([0.9, 0.8, 0.795, 0.81]):
        best.record(epoch, loss, noise=0.01)
    assert best.restore().chosen_step == 1
