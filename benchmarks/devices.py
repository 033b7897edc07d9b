"""The parts of a run that PyTorch does, timed on the CPU and on CUDA. It needs neither Spark nor FAISS.

python -m benchmarks.devices EDGES.parquet
"""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from blade_core.evaluation.metrics import ranks_of
from blade_core.graph import Adjacency, Edges, Graph
from blade_core.hashing import draw, rehash
from blade_core.models.blade import Neighborhoods
from blade_core.models.blade_training import train_blade
from blade_core.models.config import BladeConfig
from blade_core.ranking.config import RankerConfig
from blade_core.ranking.examples import label
from blade_core.ranking.features import BY_EMBEDDING, describe
from blade_core.ranking.links import typed_links
from blade_core.ranking.low_rank import low_rank_factors, suits_low_rank
from blade_core.ranking.paths import Walk
from blade_core.ranking.ranker_training import train_ranker
from blade_core.ranking.view import View, most_linked, node_profiles
from blade_core.retrieval.exact import exact_top
from walk_gen.config import DiffusionConfig
from walk_gen.diffusion import diffuse

QUERIES = 10_000  # to train the ranker on, and as many to test it


def measure(edges: Edges, keys: np.ndarray, device: torch.device) -> dict[str, float]:
    """Of eight folds, one trains the embedding, and another trains and tests the ranker."""
    figures: dict[str, float] = {}

    @contextmanager
    def timing(name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        torch.cuda.synchronize()
        figures[f"{name}, s"] = time.perf_counter() - started

    folds, config = edges.hashes(keys) % np.uint64(8), BladeConfig()
    graph = Graph.from_edges(edges.take(folds > 1), keys)
    hidden = Adjacency.from_edges(edges.take(folds == 1), len(keys))
    links, sources = typed_links(graph), np.flatnonzero(hidden.degrees())
    learned, tested = map(np.sort, np.array_split(sources[draw(keys[sources], 2 * QUERIES, salt=0)], 2))
    with timing("diffusion"):
        initial = diffuse(graph, config.dimensions, DiffusionConfig(), device)
    with timing("training the embedding"):
        everyone = Neighborhoods(graph.forward, graph.backward)
        model, _ = train_blade(graph, everyone, initial, edges.take(folds == 0), config, seed=0)
    with timing("embedding every node"):
        embeddings = model.embed(graph, lambda: initial)
    with timing(f"exact search for {2 * QUERIES:,} nodes"):
        nearest = [exact_top(embeddings, queries, BY_EMBEDDING, graph.out, device) for queries in (learned, tested)]
    factors = low_rank_factors(graph, device, suits_low_rank(edges))
    view = View(graph.out, links, embeddings, factors, node_profiles(graph), most_linked(graph))
    examples = label(describe(view, learned, nearest[0], graph.out, Walk.for_graph(graph.size)), hidden, learned)
    with timing("training the ranker"):
        trained = train_ranker(examples, keys, RankerConfig(), 0, device)
    assert trained, "the graph is too small"
    wanted = hidden.edges().take(np.isin(hidden.edges().src, tested))
    lists = {"embeddings": nearest[1][:, :20]}
    lists["ranker"] = trained.ranker.rank(view, None, tested, nearest[1], graph.out, 20).nodes
    for name, nodes in lists.items():
        ranks = ranks_of(nodes, np.searchsorted(tested, wanted.src), wanted.dst)
        figures[f"HitRate@20 of the {name}"] = float(np.isfinite(ranks).mean())
    return figures


def main(path: str) -> None:
    table = pq.read_table(path, columns=["src", "dst"]).group_by(["src", "dst"], use_threads=False).aggregate([])
    ends = pa.concat_arrays([*table["src"].chunks, *table["dst"].chunks]).dictionary_encode()
    src, dst = ends.indices.to_numpy().reshape(2, -1)
    edges = Edges(src, dst, np.ones(len(src), np.float32)).take(src != dst)
    keys = rehash(np.arange(len(ends.dictionary)), 0)
    measure(edges, keys, torch.device("cuda"))  # compiles the kernels, and loads CUDA's
    cpu, cuda = (measure(edges, keys, torch.device(name)) for name in ("cpu", "cuda"))
    print(f"| {len(keys):,} nodes | CPU, {torch.get_num_threads()} threads | {torch.cuda.get_device_name()} |")
    print("|---|---|---|")
    for name in cpu:
        print(f"| {name} | {cpu[name]:.4g} | {cuda[name]:.4g} |")
    print(f"| peak memory of the device, GB | | {torch.cuda.max_memory_allocated() / 1e9:.1f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
