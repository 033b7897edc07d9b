"""What a command asks of an input table, and what it gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pyspark.sql import DataFrame

from blade_jobs.errors import InputError


@dataclass(frozen=True)
class Wanted:
    """A column to read."""

    role: str  # its name in the pipeline
    name: str  # its name in the user's table, in any letter case
    kind: Literal["id", "number", "time"]
    required: bool = True
    alias: str | None = None  # another name, taken if the first is absent

    def find(self, names: Sequence[str], table: object) -> str | None:
        """This column's spelling among the `names` of `table`."""
        found = [name for name in names if name == self.name]
        found = found or [name for name in names if name.strip().casefold() == self.name.casefold()]
        found = found or [name for name in names if name.strip().casefold() == self.alias]
        if len(found) > 1:
            raise InputError(f"{table} has {len(found)} columns called '{self.name}'.\nRename all but one.")
        if not found and self.required:
            raise InputError(
                f"{table} has no column '{self.name}' (it has {', '.join(names)}).\n"
                f"Name it with --set input.columns.{self.role}=NAME"
            )
        return found[0] if found else None


@dataclass(frozen=True)
class InputTable:
    """The wanted columns that exist, named by role. Ids are text; numbers and times are not parsed yet."""

    name: str
    rows: DataFrame
    id_type: str
    fingerprint: dict[str, Any]
