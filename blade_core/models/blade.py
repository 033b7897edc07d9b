"""The default model: BLADE's dual recursion, with gates that choose each node's mix of layers."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from blade_core.embeddings import Embeddings
from blade_core.graph import Adjacency, Graph
from blade_core.graph.propagation import NeighborSum, inverse_root, normalize_, row_blocks
from blade_core.models.config import BladeConfig

SOURCE, TARGET = 0, 1
BIAS_COLUMNS = 3  # the last columns of an embedding carry popularity and direction, not similarity
DEGREE_FEATURES = 5
GATE_UNITS = 32

Initial = tuple[Tensor, Tensor]  # near and far initial embeddings


class Neighborhoods(NamedTuple):
    """Whom each node listens to, with strengths as weights: all its neighbours, or a sample of them."""

    out: Adjacency
    into: Adjacency


def degree_features(graph: Graph) -> Tensor:
    """What the gates read: log1p of the in-, out- and mutual degree, and whether the first two are zero."""
    degrees = graph.degrees
    return torch.from_numpy(np.hstack([np.log1p(degrees), degrees[:, :2] == 0], dtype=np.float32))


def recursion(graph: Graph, neighborhoods: Neighborhoods, initial: Tensor, layers: int) -> Iterator[Tensor]:
    """Yield `initial`, then the 2 x `layers` outputs of Algorithm 1, one at a time to bound memory.

    A source vector sums the out-neighbours' target vectors and a target vector the in-neighbours' source vectors,
    so the recursion is two alternating chains: source 1, target 2, source 3, and target 1, source 2, target 3.
    Each neighbour counts by its degree^-1/2.
    """
    in_degree, out_degree, _ = graph.degrees.T
    sums = {
        SOURCE: NeighborSum(neighborhoods.out.scaled(columns=inverse_root(in_degree)), initial.device),
        TARGET: NeighborSum(neighborhoods.into.scaled(columns=inverse_root(out_degree)), initial.device),
    }
    yield initial
    for first_role in (SOURCE, TARGET):
        hidden = initial
        for layer in range(layers):
            hidden = normalize_(sums[(first_role + layer) % 2](hidden))
            yield hidden


def layer_outputs(graph: Graph, initial: Initial, layers: int, sample: Neighborhoods | None = None) -> Iterator[Tensor]:
    """What the gates mix: one directed step from the near vectors, and the recursion from the far ones.

    The recursion runs on the `sample` if there is one. The single step, like the diffusion before it, never does.
    """
    near, far = initial
    everyone = Neighborhoods(graph.forward, graph.backward)
    yield from recursion(graph, everyone, near, 1)
    yield from recursion(graph, sample or everyone, far, layers)


class Blade(nn.Module):
    """Turns a node's layer outputs and degrees into its source and target vectors."""

    def __init__(self, config: BladeConfig) -> None:
        super().__init__()
        self.layers = config.layers
        self.outputs = 3 + 1 + 2 * config.layers
        # Per role: a weight for each layer output, a length, and two biases.
        last = nn.Linear(GATE_UNITS, 2 * (self.outputs + 3))
        with torch.no_grad():
            last.weight.mul_(0.1)
            last.bias.fill_(0.3)
        self.gate_network = nn.Sequential(nn.Linear(DEGREE_FEATURES, GATE_UNITS), nn.SiLU(), last)
        self.matrices = nn.Parameter(torch.eye(config.dimensions).repeat(2, 1, 1))

    def gates(self, degrees: Tensor, role: int) -> Tensor:
        return self.gate_network(degrees).chunk(2, dim=1)[role]

    def forward(self, outputs: Tensor, degrees: Tensor, role: int) -> Tensor:
        """Vectors in one role, from (nodes, outputs, dimensions) layer outputs and the nodes' degree features."""
        gates = self.gates(degrees, role)
        return self._finish(torch.bmm(gates[:, None, : self.outputs], outputs)[:, 0], gates, role)

    def _finish(self, mixed: Tensor, gates: Tensor, role: int) -> Tensor:
        length, first, second = gates[:, self.outputs :].split(1, dim=1)
        turned = mixed @ self.matrices[role]
        scale = 2.5 * length.clamp(max=3).exp() / torch.linalg.vector_norm(turned, dim=1, keepdim=True).clamp(min=1e-9)
        one = torch.ones_like(length)
        biases = [one, first, 10 * second] if role == SOURCE else [3 * first, 3 * second, one]
        return torch.cat([turned * scale, *biases], dim=1)

    @torch.no_grad()
    def embed(self, graph: Graph, initial: Callable[[], Initial]) -> Embeddings:
        """Embed every node from all its neighbours. `initial` is made on demand, so that it can be let go early."""
        degrees = degree_features(graph).to(self.matrices.device)
        gates = [torch.cat([self.gates(block, role) for (block,) in row_blocks(degrees)]) for role in (SOURCE, TARGET)]
        mixed = self._mix(graph, initial(), gates)
        vectors = [torch.empty(graph.size, self.matrices.shape[1] + BIAS_COLUMNS) for _ in gates]
        for role in (SOURCE, TARGET):
            for block, its_mix, its_gates in row_blocks(vectors[role], mixed.pop(0), gates[role]):
                block.copy_(self._finish(its_mix.float(), its_gates, role))
        return Embeddings(*(matrix.numpy() for matrix in vectors))

    def _mix(self, graph: Graph, initial: Initial, gates: list[Tensor]) -> list[Tensor]:
        """Each role's gated sum of the layer outputs, each of which is added as it is made."""
        mixed = [torch.zeros_like(initial[0]) for _ in gates]
        for index, output in enumerate(layer_outputs(graph, initial, self.layers)):
            weights = torch.stack([its[:, index] for its in gates], dim=1).to(output.dtype)
            for block, its_weights, *sums in row_blocks(output, weights, *mixed):
                for role, total in enumerate(sums):
                    total.addcmul_(block, its_weights[:, role, None])
        return mixed
