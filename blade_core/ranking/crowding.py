"""Keeping a staple out of the lists that it has nothing to do with.

Bananas are bought with razor blades, but no more often than with anything else. So a pair loses score as far as chance
explains its orders. How much is chosen for each shop: no more than it takes for no item to crowd the lists.
"""

import numpy as np

from blade_core.lists import TOP, Lists
from blade_core.ranking.examples import Examples
from blade_core.ranking.features import Candidates
from blade_core.ranking.ranker import Ranker
from blade_core.ranking.recency import handicaps

MOST_SHARE = 0.15  # of the top tens, for any one item
TIMES_EVEN_SHARE = 4  # in a small shop, each item is in many lists
STRENGTHS = np.linspace(0.5, 10, 39)  # times the discount's power
LISTS = 2000


def with_chance_handicap(ranker: Ranker, examples: Examples, discount_power: float) -> Ranker:
    rows = np.arange(0, len(examples.nodes), 1 + len(examples.nodes) // LISTS)
    nodes = examples.nodes[rows]
    candidates = Candidates(
        nodes, examples.features[rows][nodes >= 0].astype(np.float32), examples.query_features[rows]
    )
    scores, allowed = ranker.scores(candidates), max(MOST_SHARE, TIMES_EVEN_SHARE * TOP / len(np.unique(nodes)))

    def crowding(strength: float) -> float:
        lowered = scores.copy()
        lowered[nodes >= 0] -= handicaps(candidates.features, strength)
        tops = Lists.new(nodes, lowered, TOP).nodes
        return max(np.bincount(tops[tops >= 0]).max() / len(tops), allowed)

    return ranker._replace(chance_handicap=np.array([min(STRENGTHS * discount_power, key=crowding)], np.float32))
