"""Printing users' text, and tables of it."""

import sys
from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def printable(value: object) -> str:
    """With no control characters for the terminal to obey."""
    return "".join(char if char.isprintable() or char == "\xa0" else repr(char)[1:-1] for char in str(value))


def print_table(rows: Sequence[Mapping[str, object]], right: Sequence[str] = ()) -> None:
    """A column with no values is left out. Only a terminal wraps lines."""
    names = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for name in names:
        table.add_column(name, justify="right" if name in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if row[name] is None else printable(row[name])) for name in names))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)
