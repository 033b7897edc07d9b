"""Counting the pairs of a history, for one source at a time."""

from typing import NamedTuple

import numpy as np

from blade_core.graph.arrays import Adjacency, offsets_of, runs_of
from blade_core.graph.history import History
from blade_core.jit import inner_kernel, kernel
from blade_core.selection import largest

LINES_AT_ONCE = 20_000
MOST_SEQUENCES = 3  # one customer adds so many to a pair at most, however much else that customer bought next


class Tally(NamedTuple):
    """How links add up. Each column makes a sum of its own."""

    by_age: np.ndarray  # (ages, columns) float32: the factor for each age
    size_powers: np.ndarray  # float32 per column: a link from a line with n others counts n^-power
    bounded: bool  # whether one customer adds to a pair at most what an order of just those two items does
    ages_by_source: bool  # whether a link is as old as its source's line, and not its target's

    @staticmethod
    def of(by_age: np.ndarray, size_power: float = 0, bounded: bool = False, ages_by_source: bool = False) -> "Tally":
        """With one column."""
        return Tally(by_age.reshape(-1, 1), np.array([size_power], np.float32), bounded, ages_by_source)


class PairSums(NamedTuple):
    """Source i has the rows from `offsets[i]` to before `offsets[i + 1]`: one for each node that it links to."""

    offsets: np.ndarray
    nodes: np.ndarray  # int32, in no order
    sums: np.ndarray  # (rows, columns) float32
    buyers: np.ndarray  # float32: the weight of each customer's first link to it, and of each guest's


def links_of(
    history: History, sources: np.ndarray, tally: Tally, keep: int = 0, worth: np.ndarray | None = None
) -> Adjacency:
    """The links that leave the ascending `sources`, as rows of a graph whose other rows are empty.

    With `keep`, each source keeps only so many: those with the most weight times their target's `worth`.
    """
    slots, counts = np.full(history.size, -1, np.int32), np.zeros(history.size, np.int64)
    worth = np.ones(history.size, np.float32) if worth is None else worth
    nodes, weights = [np.zeros(0, np.int32)], [np.zeros(0, np.float32)]
    lines = history.offsets[sources + 1] - history.offsets[sources]
    for run in runs_of(offsets_of(lines), LINES_AT_ONCE):
        some = sources[run.start : run.stop].astype(np.int64)
        pairs = pair_sums(history, some, tally, slots)
        counts[some], rows = _strongest(pairs, keep, worth)
        nodes.append(pairs.nodes[rows])
        weights.append(pairs.sums[rows, 0])
    return Adjacency(offsets_of(counts), np.concatenate(nodes), np.concatenate(weights))


def counts_of(history: History, sources: np.ndarray) -> Adjacency:
    """Each link's plain sum: for orders, those that hold it."""
    return links_of(history, sources, Tally.of(history.decay()))


@kernel
def _strongest(pairs: PairSums, keep: int, worth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many rows each source keeps, and those rows by source and then node."""
    counts, kept, total = np.zeros(len(pairs.offsets) - 1, np.int64), np.empty(pairs.offsets[-1], np.int64), 0
    for source in range(len(counts)):
        rows = np.arange(pairs.offsets[source], pairs.offsets[source + 1])
        if 0 < keep < len(rows):
            rows = rows[largest(pairs.sums[rows, 0] * worth[pairs.nodes[rows]], keep)]
        kept[total : total + len(rows)] = rows[np.argsort(pairs.nodes[rows])]
        counts[source] = len(rows)
        total += len(rows)
    return counts, kept[:total]


class _Scratch(NamedTuple):
    slots: np.ndarray  # per node: its row in the sums, or -1
    last_line: np.ndarray  # per row: the source's line that last added to it
    load: np.ndarray  # per row: how much the buyer at hand would add to it, in orders of two items
    factors: np.ndarray  # per column


@kernel
def pair_sums(history: History, sources: np.ndarray, tally: Tally, slots: np.ndarray) -> PairSums:
    """`slots` holds -1 for each node, before and after."""
    room, columns = 0, len(tally.size_powers)
    for source in sources:
        lines = history.lines[history.offsets[source] : history.offsets[source + 1]]
        room += min(len(slots), np.sum(history.stop[lines] - history.first[lines]))
    offsets, nodes = np.zeros(len(sources) + 1, np.int64), np.empty(room, np.int32)
    pairs = PairSums(offsets, nodes, np.empty((room, columns), np.float32), np.empty(room, np.float32))
    scratch = _Scratch(slots, np.empty(room, np.int64), np.empty(room, np.float32), np.empty(columns, np.float32))
    used = 0
    for row, source in enumerate(sources):
        start, end = history.offsets[source], history.offsets[source + 1]
        while start < end:
            stop = _end_of_buyer(history, start, end)
            used = _reach(history, source, start, stop, pairs, scratch, used)
            _add(history, source, start, stop, tally, pairs, scratch)
            start = stop
        for slot in range(offsets[row], used):
            slots[nodes[slot]] = -1
        offsets[row + 1] = used
    return pairs


@inner_kernel
def _end_of_buyer(history: History, start: int, end: int) -> int:
    """Where one customer's entries of `history.lines` stop. A guest's line, like an edge, stands alone."""
    stop = start + 1
    if len(history.buyers) and history.buyers[history.lines[start]] >= 0:
        while stop < end and history.buyers[history.lines[stop]] == history.buyers[history.lines[start]]:
            stop += 1
    return stop


@inner_kernel
def _others(history: History, line: int) -> tuple[int, int, np.float32]:
    """The lines that `line` links to, without the newest if those are hidden, and the size of its order."""
    first, stop = history.first[line], history.stop[line]
    while stop > first and history.weights[stop - 1] == 0:
        stop -= 1
    return first, stop, np.float32(max(stop - first - 1, 1))


@inner_kernel
def _reach(history: History, source: int, start: int, stop: int, pairs: PairSums, scratch: _Scratch, used: int) -> int:
    """Give a row to each target of one buyer's lines, and work out its load. Returns the rows in use."""
    slots, last_line, load, _ = scratch
    for at in range(start, stop):
        first, last, size = _others(history, history.lines[at])
        size = size if first <= history.lines[at] else min(size, np.float32(MOST_SEQUENCES))
        for other in range(first, last):
            node = history.items[other]
            if node == source or history.weights[other] == 0:
                continue
            if slots[node] < 0:
                slots[node], pairs.nodes[used], last_line[used], pairs.buyers[used] = used, node, -1, 0
                for column in range(pairs.sums.shape[1]):
                    pairs.sums[used, column] = 0
                used += 1
            slot = slots[node]
            if last_line[slot] < start:
                load[slot] = 0
                pairs.buyers[slot] += history.weights[other]
            if last_line[slot] != at:
                last_line[slot] = at
                load[slot] += 1 / size
    return used


@inner_kernel
def _add(
    history: History, source: int, start: int, stop: int, tally: Tally, pairs: PairSums, scratch: _Scratch
) -> None:
    slots, last_line, load, factors = scratch
    for at in range(start, stop):
        line, factors_age = history.lines[at], -1
        first, last, size = _others(history, line)
        for other in range(first, last):
            slot, weight = slots[history.items[other]], history.weights[other]
            if history.items[other] == source or weight == 0 or last_line[slot] == -2 - at:
                continue
            last_line[slot] = -2 - at  # a later purchase of the same item adds nothing more
            age = history.ages[line if tally.ages_by_source else other]
            if age != factors_age:
                _set_factors(tally, age, size, factors)
                factors_age = age
            if tally.bounded and load[slot] > 1:
                weight = min(weight, 1 / load[slot])
            for column in range(len(factors)):
                pairs.sums[slot, column] += weight * factors[column]


@inner_kernel
def _set_factors(tally: Tally, age: int, size: np.float32, factors: np.ndarray) -> None:
    power, by_size = np.float32(0), np.float32(1)
    for column in range(len(factors)):
        if tally.size_powers[column] != power:
            power = tally.size_powers[column]
            by_size = size**-power
        factors[column] = tally.by_age[age, column] * by_size
