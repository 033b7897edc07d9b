"""What dates add to the ranker: candidates and features from how often, and how lately, a pair occurred."""

from typing import NamedTuple

import numpy as np

from blade_core.graph import Adjacency
from blade_core.graph.arrays import find
from blade_core.graph.history import History
from blade_core.jit import inner_kernel, kernel
from blade_core.ranking.features import Candidates, describe, squash
from blade_core.ranking.paths import Walk
from blade_core.ranking.view import POPULAR, View
from blade_core.selection import largest

HALF_LIVES = (0.15, 0.5, 2.0, 6.0, np.inf)  # in windows: about 2, 7, 30 and 90 days, and no decay
SCALES = len(HALF_LIVES)
MONTH = 2  # the scale by which candidates are chosen
BY_COUNTS = 60
SMALL_BASKET = 12
HEAVIEST_LINE = 30  # times the median weight
FLOOR = np.float32(0.02)

# A pair's sums. The first three have a column for each scale.
COUNT, PER_LINE, IN_SMALL = 0, SCALES, 2 * SCALES
PAIR_SUMS = 3 * SCALES
# An item's activity.
AS_TARGET, LINKS_IN, AS_SOURCE = 0, SCALES, 2 * SCALES
SINCE_LAST, SINCE_FIRST = 3 * SCALES, 3 * SCALES + 1
ACTIVITY_COLUMNS = SINCE_FIRST + 1
# A candidate's columns: the sums' logarithms, the counts as shares of the query's best, and its activity as a target.
SHARES = PAIR_SUMS
ACTIVITY = SHARES + SCALES
CANDIDATE_COLUMNS = ACTIVITY + 2 * SCALES + 2


class Recency(NamedTuple):
    """How one view sees a history."""

    by_age: np.ndarray  # (ages, SCALES) float32: what a line counts for; 0 for the days hidden from the view
    unit: np.ndarray  # one float32: the median weight of a line
    activity: np.ndarray  # (nodes, ACTIVITY_COLUMNS) float32 logarithms
    trending: np.ndarray  # the nodes most linked to of late


class Past(NamedTuple):
    history: History
    recency: Recency


def recency_of(history: History, hidden_days: int, window: int) -> Recency:
    age = np.arange(history.ages.max() + 1)[:, None] - hidden_days
    decayed = np.maximum(0.5 ** (np.maximum(age, 0) / (window * np.array(HALF_LIVES))), 1e-12)
    by_age = np.where(age >= 0, decayed, 0).astype(np.float32)
    unit = np.median(history.weights[history.ages >= hidden_days], keepdims=True)
    activity = _activity(history, by_age, unit[0])
    activity[:, SINCE_LAST:] = (activity[:, SINCE_LAST:] - hidden_days + 1) / window
    trending = np.argsort(-activity[:, AS_TARGET + 1], kind="stable")[:POPULAR].astype(np.int32)
    return Recency(by_age, unit, np.log2(activity + FLOOR), trending)


def describe_any(
    view: View, past: Past | None, queries: np.ndarray, nearest: np.ndarray, excluded: Adjacency, walk: Walk
) -> Candidates:
    """As `describe`, and with a `past`, with more candidates and more columns."""
    if past is None:
        return describe(view, queries, nearest, excluded, walk)
    offsets, nodes, sums = _pair_sums(past, queries, walk.slots)
    offered = _offer(offsets, nodes, sums, queries, nearest, excluded)
    plain = describe(view._replace(popular=past.recency.trending), queries, offered, excluded, walk)
    features = _features(offsets, nodes, sums, plain.nodes, past.recency.activity, walk.slots)
    own = past.recency.activity[queries]
    return Candidates(plain.nodes, np.hstack([plain.features, features]), np.hstack([plain.query_features, own]))


@inner_kernel
def _seen_stop(history: History, by_age: np.ndarray, line: int) -> int:
    """Where the lines that `line` links to end, without those of the hidden days."""
    stop = history.stop[line]
    while stop > history.first[line] and by_age[history.ages[stop - 1], 0] == 0:
        stop -= 1
    return stop


@kernel
def _activity(history: History, by_age: np.ndarray, unit: float) -> np.ndarray:
    activity = np.zeros((len(history.offsets) - 1, ACTIVITY_COLUMNS))
    activity[:, SINCE_LAST] = len(by_age)
    links_in = np.zeros(len(history.items) + 1, np.int64)  # as steps from one line's count to the next
    for line in range(len(history.items)):
        links_in[history.first[line]] += 1
        links_in[history.stop[line]] -= 1
    links_in = np.cumsum(links_in)
    for source in range(len(activity)):
        for line in history.lines[history.offsets[source] : history.offsets[source + 1]]:
            age, target = history.ages[line], history.items[line]
            if by_age[age, 0] == 0:
                continue
            for scale in range(SCALES):
                weight = by_age[age, scale] * min(history.weights[line] / unit, HEAVIEST_LINE)
                activity[source, AS_SOURCE + scale] += weight
                activity[target, AS_TARGET + scale] += weight
                activity[target, LINKS_IN + scale] += weight * links_in[line]
            for node in (np.int64(source), np.int64(target)):
                activity[node, SINCE_LAST] = min(activity[node, SINCE_LAST], age)
                activity[node, SINCE_FIRST] = max(activity[node, SINCE_FIRST], age)
    activity[:, SINCE_FIRST] = np.maximum(activity[:, SINCE_FIRST], activity[:, SINCE_LAST])
    return activity.astype(np.float32)


@kernel
def _pair_sums(past: Past, queries: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every node that each query ever linked to, with its sums. `slots` holds -1 for each node, before and after."""
    history, by_age = past.history, past.recency.by_age
    room = 0
    for query in queries:
        lines = history.lines[history.offsets[query] : history.offsets[query + 1]]
        room += min(len(slots), np.sum(history.stop[lines] - history.first[lines]))
    nodes, last_line, sums = np.empty(room, np.int32), np.empty(room, np.int64), np.empty((room, PAIR_SUMS), np.float32)
    offsets, used = np.zeros(len(queries) + 1, np.int64), 0
    for row, query in enumerate(queries):
        for line in history.lines[history.offsets[query] : history.offsets[query + 1]]:
            first, stop = history.first[line], _seen_stop(history, by_age, line)
            per_line, small = np.float32(1 / max(stop - first - 1, 1)), np.float32(stop - first <= SMALL_BASKET)
            for other in range(first, stop):
                node = history.items[other]
                if slots[node] < 0:
                    slots[node], nodes[used], last_line[used] = used, node, -1
                    sums[used] = 0
                    used += 1
                slot = slots[node]
                if node != query and last_line[slot] != line:
                    last_line[slot] = line
                    weight = min(history.weights[other] / past.recency.unit[0], np.float32(HEAVIEST_LINE))
                    for scale in range(SCALES):
                        value = weight * by_age[history.ages[other], scale]
                        sums[slot, COUNT + scale] += value
                        sums[slot, PER_LINE + scale] += value * per_line
                        sums[slot, IN_SMALL + scale] += value * small
        for slot in range(offsets[row], used):
            slots[nodes[slot]] = -1
        offsets[row + 1] = used
    return offsets, nodes, sums


@kernel
def _offer(
    offsets: np.ndarray,
    nodes: np.ndarray,
    sums: np.ndarray,
    queries: np.ndarray,
    nearest: np.ndarray,
    excluded: Adjacency,
) -> np.ndarray:
    """Each query's best nodes by recent counts, and then the others among its `nearest`."""
    offered = np.full((len(queries), BY_COUNTS + nearest.shape[1]), -1, np.int32)
    for row, query in enumerate(queries):
        start, stop = offsets[row], offsets[row + 1]
        order = sums[start:stop, COUNT + MONTH] + np.float32(10) * sums[start:stop, PER_LINE + MONTH]
        for at in range(len(order)):
            order[at] *= find(excluded, query, nodes[start + at]) < 0
        best = nodes[start + largest(order, BY_COUNTS)]
        offered[row, : len(best)] = best
        for place, node in enumerate(nearest[row]):
            if node not in best:
                offered[row, BY_COUNTS + place] = node
    return offered


@kernel
def _features(
    offsets: np.ndarray,
    nodes: np.ndarray,
    sums: np.ndarray,
    chosen: np.ndarray,
    activity: np.ndarray,
    slots: np.ndarray,
) -> np.ndarray:
    features, total = np.zeros((int(np.sum(chosen >= 0)), CANDIDATE_COLUMNS), np.float32), 0
    for row in range(len(chosen)):
        best = np.full(SCALES, FLOOR)
        for slot in range(offsets[row], offsets[row + 1]):
            slots[nodes[slot]] = slot
            for scale in range(SCALES):
                best[scale] = max(best[scale], sums[slot, COUNT + scale])
        for node in chosen[row][chosen[row] >= 0]:
            for column in range(PAIR_SUMS):
                value = sums[slots[node], column] if slots[node] >= 0 else np.float32(0)
                features[total, column] = squash(value, FLOOR)
                if column < SCALES:
                    features[total, SHARES + column] = value / best[column]
            for column in range(AS_SOURCE):
                features[total, ACTIVITY + column] = activity[node, column]
            features[total, -2], features[total, -1] = activity[node, SINCE_LAST], activity[node, SINCE_FIRST]
            total += 1
        for slot in range(offsets[row], offsets[row + 1]):
            slots[nodes[slot]] = -1
    return features
