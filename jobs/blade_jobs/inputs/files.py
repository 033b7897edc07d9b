"""Finding the files behind a path that a user gave."""

import hashlib
from contextlib import suppress
from typing import Any

from blade_jobs.errors import InputError
from blade_jobs.storage.location import FileInfo, Location


def find_files(path: Location) -> list[FileInfo]:
    """The data files of a file, folder, glob or partitioned tree."""
    found = path.matches()
    if not found:
        raise InputError(f"{path} does not exist.")
    # A wildcard reaches neither markers nor the unfinished output of a writer.
    depth = next(len(step.lineage()) for step in reversed(path.lineage()) if not step.steps or step.exists())
    found = [match for match in found if not any(step.hidden for step in match.lineage()[depth:])]
    try:
        listed = sorted((file for match in found for file in match.files()), reverse=True)
        files = sorted({file.location.resolved(): file for file in listed}.values())  # once, whatever links lead to it
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}.") from None
    if not files:
        raise InputError(f"{path} is empty: it holds no data files.")
    if files[0].location.hidden:
        raise InputError(f"Spark skips files whose names start with _ or a dot, as {path} does.\nRename it.")
    for folder in sorted({folder for file in files for folder in file.location.lineage()[:-1]}):
        with suppress(PermissionError):  # credentials often end above the input's own folder
            _refuse_table_format(folder)
    return files


def _refuse_table_format(folder: Location) -> None:
    logs = {"Delta": "_delta_log", "Hudi": ".hoodie"}
    formats = [name for name, log in logs.items() if (folder / log).exists()]
    if (folder / "metadata").exists() and (folder / "metadata" / "*.metadata.json").matches():
        formats.append("Iceberg")
    if formats:
        raise InputError(
            f"{folder} is a {formats[0]} table, and reading its files directly would bring deleted rows back.\n"
            "Give its name in Spark's catalogue, as in table:shop.orders, or export it to plain Parquet."
        )


def refuse_overlap(path: Location, out: Location) -> None:
    """Output among the input would be read as input the next time."""
    reached = path.matches() + ((path.lineage()[-2].matches()) if "**" in str(path) else [])
    if any(out.is_inside(folder) for folder in reached):
        raise InputError(f"{out} is inside the input {path}, which it would replace or join.\nWrite somewhere else.")


def fingerprint(files: list[FileInfo]) -> dict[str, Any]:
    """Changes whenever a file is added, removed or rewritten."""
    listing = "\n".join(f"{file.location} {file.size} {file.modified}" for file in files)
    digest = hashlib.sha256(listing.encode(errors="surrogateescape")).hexdigest()
    return {"files": len(files), "bytes": sum(file.size for file in files), "listing_sha256": digest}
