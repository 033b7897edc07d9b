"""One item's list, read without Spark."""

import pyarrow as pa
import pyarrow.compute as pc
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from blade_jobs.errors import InputError
from blade_jobs.storage.runs import Run
from blade_jobs.storage.tables import read_table

SUGGESTIONS = 3


def printable(value: object) -> Text:
    """Users' text with no markup read into it, and no control characters for the terminal to obey."""
    return Text("".join(char if char.isprintable() else repr(char)[1:-1] for char in str(value)))


def find_item(run: Run, item: str) -> pa.Scalar:
    """The id whose text is `item`."""
    ids = read_table(run.folder / "nodes", ["item_id"])["item_id"]
    text = ids.cast(pa.string())
    position = pc.index(text, item).as_py()
    if position < 0:
        similar = text.filter(pc.match_substring(text, item, ignore_case=True))[:SUGGESTIONS].to_pylist()
        hint = f"\nDid you mean {' or '.join(map(repr, similar))}?" if similar else ""
        raise InputError(f"run {run.id} has no item {item!r}.{hint}")
    return ids[position]


def show(run: Run, item: str, limit: int | None) -> None:
    rows = read_table(run.folder / "recommendations", filters=pc.field("item_id") == find_item(run, item))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for name in ("rank", "item", "score", "why"):
        table.add_column(name, justify="right" if name in ("rank", "score") else "left", overflow="fold")
    for row in rows.sort_by("rank").to_pylist()[:limit]:
        why = f"known link, weight {row['support']:g}" if row["known"] else "predicted"
        table.add_row(str(row["rank"]), printable(row["rec_id"]), f"{row['score']:.2f}", why)
    console = Console()
    console.print(printable(item), style="bold")
    console.print(table if len(rows) else "No rows: it already links to every other item.")
