"""Everything that runs on CUDA, against the CPU. These need neither Spark nor FAISS: pytest --noconftest runs them."""

import numpy as np
import pytest
import torch

from blade_core.embeddings import Embeddings, score_lists
from blade_core.graph import Adjacency
from blade_core.ranking.config import RankerConfig
from blade_core.ranking.examples import label
from blade_core.ranking.features import describe
from blade_core.ranking.low_rank import low_rank_factors
from blade_core.ranking.paths import Walk
from blade_core.ranking.ranker_training import train_ranker
from blade_core.retrieval.cells import divide
from blade_core.retrieval.exact import exact_top
from tests.core.test_blade import trained
from tests.core.test_ranking import view_of
from tests.support import edges_of, graph_of, planted_pairs, random_pairs
from walk_gen.config import DiffusionConfig
from walk_gen.diffusion import diffuse

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
DEVICES = torch.device("cpu"), torch.device("cuda")
EMBEDDINGS = Embeddings(*np.random.default_rng(0).normal(size=(2, 5001, 19)).astype(np.float32))


@pytest.mark.parametrize(("size", "least_cosine"), [(2000, 0.99999), (120_000, 0.999)], ids=["32 bits", "16 bits"])
def test_diffusion(size, least_cosine):
    graph = graph_of([*random_pairs(size, 8 * size), *((node, node - 1) for node in range(1, size))], size)
    cpu, cuda = (diffuse(graph, 64, DiffusionConfig(), device)[1].float().cpu() for device in DEVICES)
    assert torch.cosine_similarity(cpu, cuda).min() > least_cosine


def test_the_embedding_and_its_training():
    cpu, cuda = (model.embed(view, lambda its=its: its) for view, its, model, _ in map(trained, DEVICES))
    np.testing.assert_allclose(cuda.source @ cuda.target.T, cpu.source @ cpu.target.T, atol=0.1)


def test_low_rank_factors():
    graph = graph_of(random_pairs(500, 5000), 500)
    cpu, cuda = (low_rank_factors(graph, device, wanted=True) for device in DEVICES)
    np.testing.assert_allclose(cuda.source @ cuda.target.T, cpu.source @ cpu.target.T, atol=0.01)


def test_exact_search():
    excluded, queries = graph_of(random_pairs(5001, 200_000)).out, np.arange(5001)
    cpu, cuda = (exact_top(EMBEDDINGS, queries, 30, excluded, device) for device in DEVICES)
    np.testing.assert_allclose(score_lists(EMBEDDINGS, queries, cuda), score_lists(EMBEDDINGS, queries, cpu), atol=1e-4)


def test_cells():
    cpu, cuda = (divide(EMBEDDINGS, 3, graph_of([(0, 5000)]).keys, device)[1] for device in DEVICES)
    assert np.mean(cpu == cuda) > 0.98


def test_the_ranker_learns_alike_and_repeats_itself():
    pairs = planted_pairs(groups=200)
    graph, hidden = graph_of(np.delete(pairs, np.s_[::5], axis=0), 4000), edges_of(pairs[::5])
    queries = np.unique(hidden.src).astype(np.int64)
    nothing = np.full((len(queries), 1), -1, np.int32)
    candidates = describe(view_of(graph), queries, nothing, graph.out, Walk.for_graph(4000))
    examples = label(candidates, Adjacency.from_edges(hidden, 4000), queries)
    cpu, cuda, again = (
        train_ranker(examples, graph.keys, RankerConfig(), 0, device) for device in (*DEVICES, DEVICES[1])
    )
    assert min(cuda.history.validation_loss) < 0.8 * cuda.history.validation_loss[0]
    assert min(cuda.history.validation_loss) == pytest.approx(min(cpu.history.validation_loss), rel=0.02)
    np.testing.assert_array_equal(cuda.ranker.scores(candidates), again.ranker.scores(candidates))
