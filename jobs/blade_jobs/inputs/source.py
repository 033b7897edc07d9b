"""From what a user typed after --edges, --orders, --catalog or --pairs to the reader for it."""

import re
from collections.abc import Sequence

from blade_jobs.errors import InputError
from blade_jobs.inputs.files import find_files
from blade_jobs.inputs.parquet import ParquetInput
from blade_jobs.inputs.partitions import DateRange
from blade_jobs.inputs.table import Source, Wanted
from blade_jobs.inputs.text import TextInput
from blade_jobs.settings import InputSettings
from blade_jobs.storage.location import FileInfo, Location

FILE_ENDINGS = {"parquet", "pq", "csv", "tsv", "txt", "gz", "bz2", "zst", "zip", "xls", "xlsx", "json"}


def table_name(given: str) -> str | None:
    """The table in Spark's catalogue that is meant: after `table:`, or a dotted name that is no file's."""
    if given.startswith("table:"):
        return given.removeprefix("table:")
    dotted = re.fullmatch(r"\w+(\.\w+){1,2}", given) and given.rpartition(".")[2].lower() not in FILE_ENDINGS
    return given if dotted and not Location.parse(given).exists() else None


def open_source(given: str, wanted: Sequence[Wanted], settings: InputSettings, days: DateRange | None = None) -> Source:
    if name := table_name(given):
        from blade_jobs.inputs.named import NamedTable

        return NamedTable.inspect(name, wanted, days)
    path = Location.parse(given)
    files = find_files(path)
    if days and not (files := [file for file in files if days.may_hold(file.location)]):
        raise InputError(f"{path} has no date partition {days}.")
    if is_parquet(files):
        return ParquetInput.inspect(path, files, wanted)
    return TextInput.inspect(path, files, wanted, settings)


def is_parquet(files: list[FileInfo]) -> bool:
    """By any file's name, or else by how the first begins."""
    if any(file.location.name.endswith((".parquet", ".pq")) for file in files):
        return True
    file = files[0].location
    try:
        with file.open() as source:
            return source.read(4) == b"PAR1"
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"cannot read {file}: {error.strerror}.") from None
