"""Drawing each node's neighbours without replacement (BLADE, Algorithm 2, line 12)."""

import numpy as np

from blade_core.graph.arrays import Adjacency, Edges
from blade_core.hashing import rehash, to_uniform


def sample_links(
    links: Adjacency, rows: range, sizes: np.ndarray, pull: np.ndarray, keys: np.ndarray, salt: int
) -> Edges:
    """For each node of `rows`, as many links as its entry of `sizes`, in proportion to the neighbours' `pull`.

    Each link waits an exponential time with that rate, and the first to arrive are taken. A node's own degree is a
    factor of all its edge scores, so with the neighbours' degrees as `pull` this draws by edge score.
    """
    edges = links.edges(rows)
    waits = (-np.log(to_uniform(rehash(edges.hashes(keys), salt))) / pull[edges.dst]).astype(np.float32)
    order = np.argsort((edges.src.astype(np.int64) << 32) + waits.view(np.int32))
    places = np.arange(links.offsets[rows.start], links.offsets[rows.stop]) - links.offsets[edges.src]
    return edges.take(order[places < sizes[edges.src]])
