"""A run's stored candidates, arranged by the catalogue and the rules, as the rows of its published table."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blade_core.evaluation.metrics import most_listed
from blade_core.graph import Adjacency
from blade_core.lists import TOP, Lists
from blade_core.merchandising.arrange import Arranged, arrange
from blade_core.merchandising.codes import LINES_PER_FILE, Bar, Placed
from blade_core.merchandising.kinship import Kinship
from blade_core.merchandising.leaders import lead_with_evidence
from blade_core.merchandising.offers import Offers, offers_to
from blade_core.merchandising.shelf import Shelf, build_shelf
from blade_core.threads import in_threads
from blade_jobs.errors import GateError
from blade_jobs.inputs.ids import typed_ids
from blade_jobs.publishing.assortment import Assortment
from blade_jobs.publishing.merchandise import Merchandise
from blade_jobs.settings import candidate_depth
from blade_jobs.storage.arrays import load_arrays, section
from blade_jobs.storage.candidates import read_candidates
from blade_jobs.storage.runs import Run
from blade_jobs.storage.tables import part, table_writer

ROWS_PER_GROUP = 200_000
GROUPS_PER_FILE = 10
SOURCES = ("model", "known", "pin", "fallback")
MODEL, KNOWN, PIN, FALLBACK = range(4)
WRITING = {"use_dictionary": ["rank", "source", "support", "as_of", "run_id"], "write_statistics": ["item_id", "rank"]}


class Rows(NamedTuple):
    recommendations: pa.Table
    placements: pa.Table  # for the rows that a rule or a fallback placed
    recs: np.ndarray
    sources: np.ndarray


@dataclass(frozen=True)
class Lister:
    run: Run
    assortment: Assortment
    ids: pa.Array  # in their published type
    shelf: Shelf
    known: Adjacency
    sales: np.ndarray
    candidates: Lists
    kinship: Kinship | None  # for orders

    @staticmethod
    def of(run: Run, merchandise: Merchandise, with_candidates_of: str | None = None) -> "Lister":
        """`run` needs only its model's part. To ask about one item, name it, and less is loaded."""
        nodes, arrays = run.item_ids(), load_arrays(run.folder / "model")
        id_type, settings = run.manifest["input"]["id_type"], run.manifest["settings"]
        assortment = Assortment.of(
            nodes.cast(pa.string()), "string" if nodes.type == pa.string() else id_type, merchandise
        )
        if section("known", arrays):
            known, sold = Adjacency(**section("known", arrays)), arrays["sales"]
        else:
            edges = run.edges()
            known, sold = Adjacency.from_edges(edges, len(nodes)), np.bincount(edges.dst, edges.weight, len(nodes))
        unsold = np.full(len(assortment.ids) - len(nodes), -1)
        sales, appeal = (np.concatenate([values, unsold]) for values in (sold, arrays.get("appeal", sold)))
        excluded = known if settings["known"] == "exclude" else Adjacency.empty(0)
        arranged_by = assortment.barred, assortment.family, assortment.category, appeal, assortment.rules
        shelf = build_shelf(*arranged_by, excluded, run.k)
        ids = nodes if len(nodes) == len(sales) else typed_ids(assortment.ids, id_type)
        evidence, only = arrays.get("evidence"), None
        borrows = evidence is not None and max(assortment.family.max(), assortment.category.max()) >= 0
        if with_candidates_of is not None and not borrows:
            only = pc.index(assortment.ids, with_candidates_of).as_py()
        candidates = read_candidates(run.folder / "candidates", len(nodes), candidate_depth(run.k), only)
        kinship = None if evidence is None else Kinship.of(candidates, evidence, assortment.category)
        return Lister(run, assortment, ids, shelf, known, sales, candidates, kinship)

    @property
    def nodes(self) -> int:
        """How many of the items are in the graph. They come first."""
        return len(self.candidates.nodes)

    def offers(self, items: np.ndarray) -> Offers:
        offers = offers_to(self.shelf, self.candidates, self.kinship, items)
        if self.kinship:
            lead_with_evidence(self.shelf, self.kinship.lifts, self.known, items.astype(np.int64), offers)
        return offers

    def rows(self, items: np.ndarray) -> Rows:
        offers = self.offers(items)
        lists = arrange(self.shelf, self.candidates.nodes, offers, items, self.run.k)
        present, size = lists.nodes >= 0, self.nodes
        owners, ranks = np.broadcast_arrays(items[:, None], np.arange(1, self.run.k + 1, dtype=np.int32))
        in_graph = present & (owners < size) & (lists.nodes < size)
        support = np.zeros(present.shape, np.float32)
        support[in_graph] = self.known.weights_of(owners[in_graph], lists.nodes[in_graph])
        sources = np.where(lists.slots >= 0, support > 0, PIN + (lists.placed != Placed.PINNED))
        scores = self._scores(offers, lists, sources)
        _check_invariants(self.shelf, items, lists, scores)

        recs, sources, support, run = lists.nodes[present], sources[present], support[present], self.run
        columns = {
            "item_id": self.ids.take(owners[present]),
            "rank": ranks[present],
            "rec_id": self.ids.take(recs),
            "score": scores[present],
            "source": pa.array(SOURCES).take(sources),
            "known": support > 0,
            "support": support,
            "as_of": pa.repeat(date.fromisoformat(run.as_of), len(recs)),
            "run_id": pa.repeat(run.id, len(recs)),
        }
        special = present & (lists.placed != Placed.MODEL)
        placed, detail = lists.placed[special], lists.detail[special]
        placements = {
            "item_id": self.ids.take(owners[special]),
            "rank": ranks[special],
            "placed": placed.astype(np.int8),
            "rule_file": pa.array(detail // LINES_PER_FILE, mask=placed > Placed.PINNED),
            "rule_line": pa.array(detail % LINES_PER_FILE, mask=placed > Placed.PINNED),
            "lender_id": self.ids.take(pa.array(detail, mask=(placed <= Placed.PINNED) | (detail < 0))),
        }
        return Rows(pa.table(columns), pa.table(placements), recs, sources)

    def _scores(self, offers: Offers, lists: Arranged, sources: np.ndarray) -> np.ndarray:
        """The model's scores, or 1 / rank for the other rows. They fall along the rows of each source."""
        places = np.arange(self.run.k)
        own = np.take_along_axis(offers.scores, lists.slots, axis=1)
        scores = np.where(lists.slots >= 0, own, 1 / (places + 1)).astype(np.float32)
        moved = np.isin(lists.placed, (Placed.BOOSTED, Placed.BURIED, Placed.STANDS_IN)).any(axis=1)
        for source in (MODEL, KNOWN):
            its = (sources[moved] == source) & (lists.slots[moved] >= 0)
            falling, block = -np.sort(np.where(its, -scores[moved], np.inf), axis=1), scores[moved]
            block[its] = falling[places < its.sum(axis=1, keepdims=True)]
            scores[moved] = block
        return scores

    def write(self) -> dict[str, Any]:
        """Write `recommendations/` and `placements/`, and return figures about them."""
        step, empty, folder = 1 + ROWS_PER_GROUP // self.run.k, self.rows(np.arange(0)), self.run.folder
        recommended, in_tops, lock = np.zeros(len(self.ids), np.bool_), np.zeros(len(self.ids), np.int32), Lock()
        order = pc.sort_indices(self.ids).to_numpy().astype(np.int64)  # so that readers can skip to one item's rows

        def write_file(items: slice) -> Counter[str]:
            number, counts = items.start // (step * GROUPS_PER_FILE), Counter[str]()
            with (
                table_writer(
                    part(folder / "recommendations", number), empty.recommendations.schema, **WRITING
                ) as write,
                table_writer(part(folder / "placements", number), empty.placements.schema) as write_placements,
            ):
                for start in range(items.start, items.stop, step):
                    rows = self.rows(order[items][start - items.start :][:step])
                    write(rows.recommendations)
                    write_placements(rows.placements)
                    recommended[rows.recs] = True
                    with lock:
                        np.add.at(in_tops, rows.recs[rows.recommendations["rank"].to_numpy() <= TOP], np.int32(1))
                    counts.update(dict(zip(SOURCES, np.bincount(rows.sources, minlength=4).tolist(), strict=True)))
                    counts["full"] += pc.sum(pc.equal(rows.recommendations["rank"], self.run.k)).as_py() or 0
            return counts

        counts = sum(in_threads(write_file, len(self.ids), step * GROUPS_PER_FILE), Counter[str]())
        return {
            "items": len(self.ids),
            "short_lists": len(self.ids) - counts["full"],
            "recommendable": int(np.sum(self.shelf.barred == Bar.NONE)),
            "recommended": int(recommended.sum()),
            "rows_by_source": {source: counts[source] for source in SOURCES},
            "most_listed": [
                {"item_id": self.assortment.ids[item].as_py(), "share": share}
                for item, share in most_listed(in_tops, len(self.ids))
            ],
        }


def _check_invariants(shelf: Shelf, items: np.ndarray, lists: Arranged, scores: np.ndarray) -> None:
    """By other means than those that made the lists. No flag overrides this."""
    nodes, present = lists.nodes, lists.nodes >= 0

    def repeats(values: np.ndarray) -> np.ndarray:
        ordered = np.sort(values, axis=1)
        return (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)

    faults = {
        "a score that is not finite": ~np.isfinite(scores),
        "its own item": nodes == items[:, None],
        "a repeat": repeats(nodes),
        "an item that is unavailable or not in the catalogue": present & (shelf.barred[nodes] != Bar.NONE),
    }
    if len(shelf.families.members):
        unpinned = present & (lists.placed != Placed.PINNED)
        faults["two variants of one product"] = repeats(np.where(unpinned, shelf.family[nodes], -1))
    if len(shelf.blocks.keys):
        codes = len(shelf.blocks.targeted)

        def covering(some: np.ndarray) -> np.ndarray:
            category = np.where(shelf.category[some] >= 0, len(shelf.category) + shelf.category[some], some)
            return np.stack([some, category, np.full_like(some, codes - 1)], axis=1).astype(np.int64)

        targeted = shelf.blocks.targeted
        rows, places = np.nonzero(present & (targeted[nodes] | targeted[len(shelf.category) + shelf.category[nodes]]))
        keys = covering(items[rows])[:, :, None] * codes + covering(nodes[rows, places])[:, None, :]
        faults["a blocked item"] = np.isin(keys, shelf.blocks.keys)
    for fault, found in faults.items():
        if found.any():
            raise GateError(f"a list holds {fault}, so nothing was published. The live run stays.")
