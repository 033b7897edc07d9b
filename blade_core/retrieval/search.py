"""FAISS search for each query's best targets, leaving out the query itself and the links it already has."""

from dataclasses import dataclass, replace

import faiss
import numpy as np

from blade_core.embeddings import Embeddings, score_lists
from blade_core.graph import Adjacency
from blade_core.graph.arrays import first_allowed

FEWEST_PROBES = 6
RESULTS_AT_ONCE = 4_000_000
ROWS_AT_ONCE = 65_536
LANES = 16
LARGE_CELL = 250  # nodes. With cells this large, half as many probes may do

# FAISS multiplies matrices only from this many query numbers on, and is otherwise six times slower.
faiss.cvar.distance_compute_blas_threshold = 4000


def _padded(vectors: np.ndarray) -> np.ndarray:
    """With columns of zeros. At other widths FAISS may scan without vector instructions, which is ten times slower."""
    return np.pad(vectors, ((0, 0), (0, -vectors.shape[1] % LANES)))


def build_index(target: np.ndarray, cells: np.ndarray, count: int) -> faiss.Index:
    """An inverted index of 16-bit `target` rows, in `count` cells and the hubs'. `Searcher` chooses among them."""
    width, metric = _padded(target[:0]).shape[1], faiss.METRIC_INNER_PRODUCT
    unused = faiss.IndexFlatIP(width)
    unused.add(np.zeros((count + 1, width), np.float32))
    # 8 bits would be faster, but cannot order the near-copies that a web graph is full of.
    index = faiss.IndexIVFScalarQuantizer(unused, width, count + 1, faiss.ScalarQuantizer.QT_fp16, metric, False)
    index.is_trained = True
    for start in range(0, len(target), ROWS_AT_ONCE):
        rows, its_cells = _padded(target[start : start + ROWS_AT_ONCE]), cells[start : start + ROWS_AT_ONCE]
        index.add_core(len(rows), faiss.swig_ptr(rows), None, faiss.swig_ptr(its_cells))
    return index


@dataclass(frozen=True)
class Searcher:
    """Exact search, or with an `index`, a search of the `probes` cells whose `centres` are nearest to the query."""

    embeddings: Embeddings
    excluded: Adjacency
    index: faiss.Index | None = None
    centres: np.ndarray | None = None
    probes: int = 0

    def exact(self) -> "Searcher":
        return Searcher(self.embeddings, self.excluded)

    def top(self, queries: np.ndarray, k: int) -> np.ndarray:
        """(queries, k) nodes, roughly best first. A row ends in -1 only where the graph has no more candidates."""
        size, excluded = len(self.embeddings.target), self.excluded
        unwanted = 1 + excluded.offsets[queries + 1] - excluded.offsets[queries]
        # Ask for enough to outlast the filter. Queries that need about as many are searched together.
        depths = np.minimum(k + 2 ** np.ceil(np.log2(np.maximum(unwanted, 8))).astype(np.int64), size)
        best = np.full((len(queries), k), -1, np.int32)
        for depth in np.unique(depths):
            group = np.flatnonzero(depths == depth)
            for rows in np.array_split(group, min(len(group), 1 + len(group) * depth // RESULTS_AT_ONCE)):
                found = self._search(self.embeddings.source[queries[rows]], int(depth))
                best[rows] = first_allowed(found, queries[rows], excluded, k)
        if self.index is not None:
            short = np.flatnonzero((best >= 0).sum(axis=1) < np.minimum(k, size - unwanted))
            best[short] = self.exact().top(queries[short], k)
        return best

    def _search(self, vectors: np.ndarray, depth: int) -> np.ndarray:
        if self.index is None or self.centres is None:
            return faiss.knn(vectors, self.embeddings.target, depth, faiss.METRIC_INNER_PRODUCT)[1]
        # A deep search belongs to a hub, whose nearest cells are full of its known links.
        cell_size = len(self.embeddings.target) / len(self.centres)
        probes = min(len(self.centres), self.probes + int(2 * depth / cell_size))
        directions = np.ascontiguousarray(vectors[:, : self.centres.shape[1]])
        nearest = faiss.knn(directions, self.centres, probes, faiss.METRIC_INNER_PRODUCT)[1]
        cells = np.column_stack([nearest, np.full(len(vectors), len(self.centres))])
        self.index.nprobe = probes + 1
        return self.index.search_preassigned(_padded(vectors), depth, cells, np.zeros(cells.shape, np.float32))[1]

    def calibrated(self, queries: np.ndarray, k: int, depth: int, goal: float) -> tuple["Searcher", float]:
        """The cheapest searcher whose top `depth` hold `goal` of the exact top k of `queries`, and its recall."""
        truth = self.exact().top(queries, k)
        large = self.centres is not None and len(self.embeddings.target) > LARGE_CELL * len(self.centres)
        probes = FEWEST_PROBES // 2 if large else FEWEST_PROBES
        while self.centres is not None and probes < len(self.centres) / 4:
            searcher = replace(self, probes=probes)
            reached = recall(self.embeddings, queries, searcher.top(queries, depth), truth)
            if reached >= goal:
                return searcher, reached
            probes += probes // 2
        return self.exact(), 1.0  # past a quarter of the cells, exact search is the faster


def recall(embeddings: Embeddings, queries: np.ndarray, found: np.ndarray, truth: np.ndarray) -> float:
    """The share of the `truth` lists that `found` holds. A node that ties with a list's last one is as good."""
    floor = np.where(truth >= 0, score_lists(embeddings, queries, truth), np.inf).min(axis=1, keepdims=True)
    hits = (found >= 0) & (score_lists(embeddings, queries, found) >= floor - 1e-5)
    wanted = (truth >= 0).sum(axis=1)
    return float(np.minimum(hits.sum(axis=1), wanted).sum() / wanted.sum()) if wanted.any() else 1.0
