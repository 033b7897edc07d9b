"""Other tools, each from Parquet edges to the top 20 new links of every node in Parquet.

They are not among BLADE's dependencies: pip install -r benchmarks/requirements.txt
"""

import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import typer
from scipy.sparse import csr_array, csr_matrix

K = 20
RECALL = 0.95
QUERIES_AT_ONCE = 20_000

Search = Callable[[np.ndarray], np.ndarray]  # from nodes to their best nodes, which may be known links, padded with -1


@dataclass
class Share:
    """A part of some work, and the time that the rest would take at the same pace."""

    share: float
    undone_seconds: float = 0

    @contextmanager
    def of(self, units: int) -> Iterator[int]:
        done, started = max(1, round(self.share * units)), time.perf_counter()
        yield done
        self.undone_seconds = (time.perf_counter() - started) * (units / done - 1)


@dataclass
class Sentences:
    """gensim refuses a generator, though one epoch reads it only once."""

    walks: Iterator[list[int]]

    def __iter__(self) -> Iterator[list[int]]:
        return self.walks


def first_new(links: csr_array, queries: np.ndarray, found: np.ndarray) -> np.ndarray:
    rows = np.repeat(queries, found.shape[1])
    wrong = (found < 0) | (found == queries[:, None]) | (links[rows, found.ravel()].reshape(found.shape) > 0)
    order = np.argsort(wrong, axis=1, kind="stable")[:, :K]
    return np.take_along_axis(np.where(wrong, -1, found), order, axis=1)


def faiss_search(links: csr_array, source: np.ndarray, target: np.ndarray) -> Search:
    """IVF with the fewest probes that reach the recall, or exact search where that is the faster."""
    import faiss

    degrees, exact = np.diff(links.indptr), faiss.IndexFlatIP(target.shape[1])
    exact.add(target)

    def search(index: Any, queries: np.ndarray) -> np.ndarray:
        depths, lists = K + 2 ** np.ceil(np.log2(degrees[queries] + 8)).astype(int), np.empty((len(queries), K), int)
        for depth in np.unique(depths):
            its = queries[depths == depth]
            lists[depths == depth] = first_new(links, its, index.search(source[its], int(depth))[1])
        return lists

    cells = int(2 * math.sqrt(len(target)))
    index = faiss.index_factory(target.shape[1], f"IVF{cells},Flat", faiss.METRIC_INNER_PRODUCT)
    index.cp.max_points_per_centroid, index.cp.spherical = 40, True
    index.train(target)
    index.add(target)
    sample = np.random.default_rng(0).permutation(np.flatnonzero(degrees))[:500]
    truth, index.nprobe = search(exact, sample), 4
    while index.nprobe < cells / 8:
        if (search(index, sample)[:, :, None] == truth[:, None, :]).any(axis=1).mean() >= RECALL:
            return lambda queries: search(index, queries)
        index.nprobe += index.nprobe // 2
    return lambda queries: search(exact, queries)


def implicit_als(links: csr_array, _: Share, alpha: float, regularization: float) -> Search:
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):  # as its documentation asks
        model = AlternatingLeastSquares(128, regularization, alpha, iterations=15, random_state=0, use_gpu=False)
        model.fit(csr_matrix(links), show_progress=False)
    return faiss_search(links, model.user_factors, model.item_factors)


def node2vec(links: csr_array, training: Share, count: int, length: int) -> Search:
    """gensim on undirected walks, which BLADE's own kernels make."""
    import faiss
    from gensim.models import Word2Vec

    from blade_core.graph import Adjacency, Graph
    from blade_core.hashing import rehash
    from walk_gen.config import Node2VecConfig
    from walk_gen.walks import all_walks

    graph = Graph(rehash(np.arange(links.shape[0]), 0), Adjacency.from_matrix(links))
    walks = np.vstack(list(all_walks(graph, Node2VecConfig(count=count, length=length, directed=False, p=1, q=1))))
    model = Word2Vec(vector_size=128, window=5, min_count=0, sg=1, alpha=0.05, workers=os.cpu_count())
    model.build_vocab_from_freq(dict(enumerate(np.bincount(walks.ravel() + 1)[1:].tolist())))
    with training.of(len(walks)) as done:
        sentences = (walks[row].tolist() for row in np.random.default_rng(0).permutation(len(walks))[:done])
        model.train(Sentences(sentences), total_examples=done, epochs=1)
    vectors = model.wv.vectors[[model.wv.key_to_index[node] for node in range(graph.size)]]
    faiss.normalize_L2(vectors)
    return faiss_search(links, vectors, vectors)


def rp3beta(links: csr_array, _: Share, alpha: float, beta: float) -> Search:
    import similaripy

    matrix = csr_matrix(links)
    similar = similaripy.rp3beta(matrix.T, alpha=alpha, beta=beta, k=100, verbose=False, format_output="csr")

    def search(queries: np.ndarray) -> np.ndarray:
        rows = matrix[queries]
        scores = similaripy.dot_product(rows, similar, k=K + 1, filter_cols=rows, verbose=False, format_output="csr")
        scores, found = scores.tocoo(), np.full((len(queries), K + 1), -1)
        order = np.lexsort([-scores.data, scores.row])
        row = scores.row[order]
        found[row, np.arange(len(row)) - np.searchsorted(row, row)] = scores.col[order]
        return first_new(links, queries, found)

    return search


def spark_als(links: csr_array, training: Share, alpha: float, regularization: float) -> Search:
    """MLlib cannot filter, so it lists 100 items, and a source with very many links may get a short list.

    Each block of items passes on its own best 100, so the blocks are five times the usual size.
    """
    from pyspark.ml.recommendation import ALS
    from pyspark.sql import SparkSession
    from pyspark.sql import functions as F

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "OPENBLAS_NUM_THREADS": "1"}  # one BLAS thread for each task
    settings = {"spark.driver.memory": "8g", "spark.ui.enabled": False, "spark.sql.shuffle.partitions": 8}
    spark: Any = SparkSession.builder.config(map=settings).getOrCreate()  # type: ignore[arg-type]
    blas = spark._jvm.dev.ludovic.netlib.blas.BLAS.getInstance().getClass().getName()
    assert "JNI" in blas, "install a native BLAS, as with `apt-get install libopenblas0`"
    edges = spark.createDataFrame(pa.table(dict(zip(("user", "item"), links.nonzero(), strict=True))))
    blocks = {"numUserBlocks": os.cpu_count() or 1, "numItemBlocks": os.cpu_count() or 1}
    als = ALS(rank=128, implicitPrefs=True, alpha=alpha, regParam=regularization, seed=0, **blocks)  # type: ignore[arg-type]
    with training.of(als.getMaxIter()) as iterations:
        model = als.setMaxIter(iterations).fit(edges.withColumn("rating", F.lit(1.0)))
    model.setBlockSize(5 * model.getBlockSize())

    def search(queries: np.ndarray) -> np.ndarray:
        if len(queries) == links.shape[0]:
            lists = model.recommendForAllUsers(5 * K)
        else:
            lists = model.recommendForUserSubset(spark.createDataFrame(pa.table({"user": queries})), 5 * K)
        table, found = lists.select("user", "recommendations.item").toArrow(), np.full((len(queries), 5 * K), -1)
        found[np.searchsorted(queries, table["user"])] = pc.list_flatten(table["item"]).to_numpy().reshape(-1, 5 * K)
        return first_new(links, queries, found)

    return search


METHODS: dict[str, Callable[..., Search]] = {
    method.__name__: method for method in (spark_als, implicit_als, node2vec, rp3beta)
}


def main(method: str, settings: str, edges: Path, to: Path, most_lists: int = 10**9, training: float = 1) -> None:
    """`settings` is JSON. The seconds that any work left undone would take are stored beside `to`."""
    table = pq.read_table(edges)
    ends = pa.concat_arrays([*table["src"].chunks, *table["dst"].chunks]).dictionary_encode()
    ids, pairs = ends.dictionary, ends.indices.to_numpy().reshape(2, -1)
    links = csr_array((np.ones(len(table), np.float32), tuple(pairs)), shape=(len(ids), len(ids)))
    trained, listed = Share(training), Share(min(1, most_lists / len(ids)))
    print("train: started", file=sys.stderr, flush=True)
    search = METHODS[method](links, trained, **json.loads(settings))

    print("search: started", file=sys.stderr, flush=True)
    with listed.of(len(ids)) as count:
        queries = np.sort(np.random.default_rng(0).permutation(len(ids))[:count])
        # Those two prepare their whole model again for each call.
        parts = 1 if method in ("spark_als", "rp3beta") else -(-count // QUERIES_AT_ONCE)
        lists = np.vstack([search(part) for part in np.array_split(queries, parts)])
        rows, places = np.nonzero(lists >= 0)
        columns = {"item_id": ids.take(queries[rows]), "rank": places + 1, "rec_id": ids.take(lists[rows, places])}
        pq.write_table(pa.table(columns), to)
    if count < len(ids):
        pq.write_table(pa.table({"src": ids.take(queries)}), to.with_suffix(".sample"))
    undone = {"training": trained.undone_seconds, "search": listed.undone_seconds}
    to.with_suffix(".json").write_text(json.dumps(undone))


if __name__ == "__main__":
    typer.run(main)
