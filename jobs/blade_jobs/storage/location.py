"""The storage layer: every file that the pipeline reads or writes is named by a `Location`."""

import glob
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from filelock import FileLock

from blade_jobs.errors import InputError


class FileInfo(NamedTuple):
    location: "Location"
    size: int
    modified: int  # milliseconds since 1970


@dataclass(frozen=True, order=True)
class Location:
    """A file or folder. No operation relies on renaming a folder."""

    path: Path

    @staticmethod
    def parse(text: str) -> "Location":
        if not text:
            raise InputError("a path is empty.")
        if (scheme := re.match(r"(\w+)://", text)) and scheme[1] != "file":
            raise InputError(f"{scheme[0]} paths are not supported.\nUse a local path, or a mounted file system.")
        return Location(Path(os.path.normpath(Path(text.removeprefix("file://")).expanduser().absolute())))

    def __truediv__(self, name: str) -> "Location":
        return Location(self.path / name)

    def __str__(self) -> str:
        return str(self.path)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def uri(self) -> str:
        """The name that Spark knows it by."""
        return f"file://{self.path}"

    def lineage(self) -> list["Location"]:
        """The folders that lead here from the root, then this location."""
        return [*map(Location, reversed(self.path.parents)), self]

    def exists(self) -> bool:
        return self.path.exists()

    def is_folder(self) -> bool:
        return self.path.is_dir()

    def resolved(self) -> "Location":
        """With symbolic links followed."""
        return Location(self.path.resolve())

    def is_inside(self, folder: "Location") -> bool:
        return folder.resolved() in self.resolved().lineage()

    def matches(self) -> list["Location"]:
        """This location if it exists, or else whatever its wildcards match."""
        if self.exists():
            return [self]
        return sorted(Location(Path(found)) for found in glob.glob(str(self), recursive=True))  # noqa: PTH207

    def children(self) -> list["Location"]:
        return sorted(map(Location, self.path.iterdir())) if self.path.is_dir() else []

    @property
    def hidden(self) -> bool:
        """By Hadoop's convention: markers, checksums and unfinished output, but not a `_key=value` partition."""
        return self.name.startswith(".") or (self.name.startswith("_") and "=" not in self.name)

    def files(self) -> list[FileInfo]:
        """This file, or all files below this folder that are not hidden, in name order."""
        if self.path.is_dir():
            return [file for child in self.children() if not child.hidden for file in child.files()]
        status = self.path.stat()
        return [FileInfo(self, status.st_size, status.st_mtime_ns // 1_000_000)]

    def open(self) -> BinaryIO:
        return self.path.open("rb")

    def fetch(self) -> Path:
        """A path on this machine from which the file or folder can be read."""
        return self.path

    @contextmanager
    def create(self) -> Iterator[BinaryIO]:
        """Write a file that appears, or replaces the old one, whole or not at all."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self._draft()
        try:
            with draft.open("wb") as file:
                yield file
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)

    def read_json(self) -> Any:
        with self.open() as file:
            return json.load(file)

    def write_json(self, value: object) -> None:
        """Replace the file in one step that survives a power cut."""
        with self.create() as file:
            file.write(json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        _flush(self.path.parent)

    def copy_to(self, folder: "Location") -> None:
        """Copy the files of this flat folder, if it is there."""
        for file in self.files() if self.exists() else ():
            with file.location.open() as source, (folder / file.location.name).create() as copy:
                shutil.copyfileobj(source, copy)

    def sync(self) -> None:
        """Wait until everything in this folder is on the disk."""
        for path in (*self.path.rglob("*"), self.path, self.path.parent):
            _flush(path)

    def delete(self) -> None:
        """Remove this folder, if it is there."""
        shutil.rmtree(self.path, ignore_errors=True)

    def link_to(self, target: "Location") -> None:
        """Make this a relative symbolic link, in one step."""
        if self.exists() and not self.path.is_symlink():
            raise InputError(f"{self} should be a link to the live run, but is a copy that would go stale.\nRemove it.")
        draft = self._draft()
        draft.symlink_to(target.path.relative_to(self.path.parent))
        draft.replace(self.path)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold this file as a lock. The system releases it if the process dies."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path):
            yield

    def _draft(self) -> Path:
        return self.path.with_name(f".{self.name}.{uuid.uuid4().hex[:8]}")


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
