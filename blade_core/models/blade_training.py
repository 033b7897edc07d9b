"""Training the default model on edges that are hidden from its input."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from blade_core.graph import Adjacency, Edges, Graph
from blade_core.hashing import draw
from blade_core.models.blade import SOURCE, TARGET, Blade, Initial, Neighborhoods, degree_features, layer_outputs
from blade_core.models.config import BladeConfig
from blade_core.training import FEWEST_HIDDEN_EDGES, History, batches, fit, seeded

MOST_HIDDEN_EDGES = 100_000
MOST_NEGATIVES = 50_000
VALIDATION_SHARE = 0.1
MOST_VALIDATION_EDGES = 4096


def link_loss(positive: Tensor, negatives: Tensor, nodes: int) -> Tensor:
    """Softmax loss over all `nodes`, estimated from (edges,) positive and (edges, sampled) negative scores."""
    others = torch.logsumexp(negatives, dim=1) + math.log(nodes / negatives.shape[1])
    return softplus(others - positive).mean()


def direction_loss(forward: Tensor, reverse: Tensor, one_way: Tensor) -> Tensor:
    """The mean of softplus(reverse - forward) over the one-way edges."""
    return (softplus(reverse - forward) * one_way).sum() / one_way.sum().clamp(min=1)


def train_blade(
    view: Graph, sample: Neighborhoods, initial: Initial, hidden: Edges, config: BladeConfig, seed: int
) -> tuple[Blade, History | None]:
    """Fit the model to the `hidden` edges, which `view`, its `sample` and `initial` must not have seen.

    With too few hidden edges the model keeps its starting weights, and there is no history.
    """
    device = initial[0].device
    with seeded(seed):
        model = Blade(config).to(device)
    if len(hidden.src) < FEWEST_HIDDEN_EDGES:
        return model, None

    edges = hidden.take(draw(hidden.hashes(view.keys), MOST_HIDDEN_EDGES, salt=0))
    reverse_weights = view.out.weights_of(edges.dst, edges.src)
    reverse_weights += Adjacency.from_edges(hidden, view.size).weights_of(edges.dst, edges.src)
    one_way = torch.from_numpy(reverse_weights == 0).to(device)

    # The recursion has no weights, so it runs once, and only the rows that training reads are kept.
    wanted = [edges.src, edges.dst, draw(view.keys, MOST_NEGATIVES, salt=1)]
    nodes, rows = np.unique(np.concatenate(wanted), return_inverse=True)
    src, dst, pool = torch.from_numpy(rows).to(device).split([len(part) for part in wanted])
    kept = torch.from_numpy(nodes).to(device)
    degrees = degree_features(view).to(device)[kept]
    outputs = initial[0].new_empty(len(nodes), model.outputs, config.dimensions)
    for index, output in enumerate(layer_outputs(view, initial, config.layers, sample)):
        outputs[:, index] = output[kept]

    def vectors(members: Tensor, role: int) -> Tensor:
        return model(outputs.index_select(0, members).float(), degrees[members], role)

    def loss(batch: Tensor, negatives: Tensor) -> Tensor:
        ends = torch.cat([src[batch], dst[batch]])
        src_source, dst_source = vectors(ends, SOURCE).chunk(2)
        src_target, dst_target = vectors(ends, TARGET).chunk(2)
        forward, reverse = (src_source * dst_target).sum(dim=1), (dst_source * src_target).sum(dim=1)
        against = src_source @ vectors(negatives, TARGET).T
        against = against.masked_fill(src[batch, None] == negatives, -1e4)  # a node is never its own candidate
        direction = direction_loss(forward, reverse, one_way[batch])
        return link_loss(forward, against, view.size) + config.direction_weight * direction

    held_out = min(math.ceil(VALIDATION_SHARE * len(src)), MOST_VALIDATION_EDGES)
    rng = np.random.default_rng(seed)
    edge_batches = batches(len(src) - held_out, config.batch_size, rng)
    negative_batches = batches(len(pool), config.negatives, rng)
    optimizer = torch.optim.Adam(
        [
            {"params": model.gate_network.parameters(), "lr": config.gate_rate},
            {"params": [model.matrices], "lr": config.matrix_rate},
        ]
    )
    history = fit(
        model,
        torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, max(config.steps, 1)),
        config.steps,
        lambda: loss(held_out + next(edge_batches), pool[next(negative_batches)]),
        lambda: loss(torch.arange(held_out), pool[: 4 * config.negatives]),
    )
    return model, history
