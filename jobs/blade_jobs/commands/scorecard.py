"""An evaluation as tables for a person."""

from collections.abc import Mapping, Sequence
from typing import Any

from blade_core.evaluation.metrics import CUTOFFS
from blade_jobs.commands.terminal import printable
from blade_jobs.evaluation.judge import LOW_DEGREE

METRICS = {"hit_rate": "HitRate", "mrr": "MRR", "ndcg": "NDCG", "recall": "Recall"}
SPREAD = {"coverage": "coverage", "head_share": "top 1% share", "gini": "Gini"}
SLICES = {
    "repeat": "repeat pairs",
    "new": "new pairs",
    "low_degree": f"out-degree < {LOW_DEGREE}",
    "high_degree": f"out-degree >= {LOW_DEGREE}",
    "reverse_in_training": "reverse known",
    "no_reverse": "reverse not known",
}
PROTOCOLS = {
    "known_removed": "Known links removed from the lists",
    "known_left_in": "The paper's protocol: plain score order, known links left in",
}
REPEAT_PROTOCOLS = {"known_left_in": "All pairs", "known_removed": "New pairs, with known links removed from the lists"}


def scorecard(result: Mapping[str, Any]) -> str:
    protocol = result["protocol"]
    parts = [
        f"Split: {protocol['split']}.\n"
        f"Trained on {protocol['training_edges']:,} edges, and ranked against all {protocol['nodes']:,} items.\n"
        f"Of {protocol['test_edges']:,} held-out edges, {protocol['unknown_end']:,} have an item that training lacks, "
        "and count as misses.\n"
        "HitRate and MRR are means over edges; NDCG and recall over sources. +- gives a 95% interval."
    ]
    orders = protocol["input"] == "orders"
    if orders:
        discount = result["settings"]["orders"]["popularity_discount"]
        parts[0] += (
            "\nAn edge is a pair of items. In HitRate and MRR each order line counts once, shared among its pairs,\n"
            f"and best sellers count less (orders.popularity_discount is {discount:g})."
        )
    for key, title in (REPEAT_PROTOCOLS if protocol["dated"] or orders else PROTOCOLS).items():
        parts.append(f"== {title} ({result[key]['edges']:,} edges)")
        parts += _list_tables(result[key]) if result[key]["edges"] else []
    direction = result["direction"]
    parts.append(f"== Link direction ({direction['edges']:,} one-way edges between known items)")
    if direction["edges"]:
        parts.append(_table(["", "AUC"], [[name, f"{value:.4f}"] for name, value in direction["auc"].items()]))
    return "\n\n".join(parts)


def _list_tables(figures: Mapping[str, Any]) -> list[str]:
    methods = figures["methods"].values()
    rows = [
        [f"{label}@{k}", *(_estimate(method[f"{name}@{k}"]) for method in methods)]
        for name, label in METRICS.items()
        for k in CUTOFFS
    ]
    rows += [[label, *(f"{method[name]:.3f}" for method in methods)] for name, label in SPREAD.items()]
    for name, label in SLICES.items():
        if count := figures["slice_edges"].get(name):
            rows.append([f"{label}: {count:,} edges", *[""] * len(methods)])
            for metric in ("hit_rate", "mrr"):
                values = (_estimate(method["slices"][name][f"{metric}@20"]) for method in methods)
                rows.append([f"  {METRICS[metric]}@20", *values])
    crowding = [
        [name, ", ".join(f"{printable(its['item_id'])} {its['share']:.0%}" for its in method["most_listed"])]
        for name, method in figures["methods"].items()
    ]
    return [_table(["", *figures["methods"]], rows), _table(["", "Most listed, as shares of the top tens"], crowding)]


def _estimate(estimate: Mapping[str, Any]) -> str:
    if estimate["low"] is None:
        return f"{estimate['value']:.4f}"
    margin = max(estimate["high"] - estimate["value"], estimate["value"] - estimate["low"])
    return f"{estimate['value']:.4f} +-{margin:.3f}"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Never wrapped or cut, so that no digit is lost in a narrow terminal or a log."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows))
