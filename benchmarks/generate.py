"""Large inputs for timing: a year of order lines, and a graph with two hubs added."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import typer

DEPARTMENT = 200  # items
NEW_YEAR = 1_735_689_600

app = typer.Typer(add_completion=False)


def _named(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


@app.command()
def orders(to: Path, lines: int = 20_000_000, items: int = 100_000) -> None:
    """Baskets of 4 lines on average. Four lines in five come from the basket's department, best sellers most often."""
    rng = np.random.default_rng(0)
    order = np.cumsum(rng.random(lines) < 0.25)
    count, departments = order[-1] + 1, items // DEPARTMENT
    home = (departments * rng.random(count) ** 2).astype(int)[order]
    department = np.where(rng.random(lines) < 0.8, home, rng.integers(departments, size=lines))
    item = department * DEPARTMENT + (DEPARTMENT * rng.random(lines) ** 3).astype(int)
    time = np.sort(rng.integers(NEW_YEAR, NEW_YEAR + 365 * 86_400, count))[order]
    columns = {"order": order, "item": _named("SKU", rng.permutation(items)).take(item)}
    columns |= {"time": time.astype("datetime64[s]"), "customer": rng.integers(count // 5, size=count)[order]}
    pq.write_table(pa.table(columns), to)


@app.command()
def hubs(edges: Path, to: Path, in_links: int = 1_000_000, out_links: int = 100_000) -> None:
    """Add a node that so many link to, new nodes making up the number, and one that links to so many."""
    table = pq.read_table(edges, columns=["src", "dst"]).cast(pa.schema({"src": pa.string(), "dst": pa.string()}))
    ids = pc.unique(table["src"])
    everyone = pa.concat_arrays([ids, _named("leaf", np.arange(max(in_links, out_links)))])
    inward = pa.table({"src": everyone[:in_links], "dst": pa.repeat("in-hub", in_links)})
    outward = pa.table({"src": pa.repeat("out-hub", out_links), "dst": everyone[:out_links]})
    pq.write_table(pa.concat_tables([table, inward, outward]), to)


if __name__ == "__main__":
    app()
