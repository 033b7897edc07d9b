"""The runs under an output folder, and the pointer that names the live one."""

import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from blade_jobs.errors import InputError
from blade_jobs.storage.location import Location

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Run:
    """A complete run. Its manifest is written last, and nothing in its folder changes afterwards."""

    folder: Location
    manifest: dict[str, Any]

    @staticmethod
    def open(folder: Location) -> "Run":
        manifest = _read(folder / "manifest.json", "format_version", "run_id", "as_of")
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} has format {manifest['format_version']}, from a later release.\nUpgrade BLADE.")
        return Run(folder, manifest)

    @property
    def id(self) -> str:
        return str(self.manifest["run_id"])

    @property
    def as_of(self) -> str:
        return str(self.manifest["as_of"])


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{uuid.uuid4().hex[:6]}"


@dataclass(frozen=True)
class Runs:
    """An output folder."""

    root: Location

    def folder(self, run_id: str) -> Location:
        return self.root / "runs" / run_id

    def work(self, run_id: str) -> Location:
        return self.root / "work" / run_id

    def prepare(self) -> None:
        """Check that the folder can be written, and repair the `current` link after a crash."""
        try:
            with (self.root / ".lock").lock():
                self._link()
        except OSError as error:
            raise InputError(f"cannot write to {self.root}: {error.strerror}.") from None

    def live_id(self) -> str | None:
        pointer = self._pointer()
        return pointer["run_id"] if pointer else None

    def live(self) -> Run:
        run_id = self.live_id()
        if run_id is None:
            raise InputError(f"{self.root} has no published run.\nMake one with `blade run --out {self.root}`.")
        return Run.open(self.folder(run_id))

    def commit(self, run: Run) -> bool:
        """Make `run` the live one, unless the live one is of a later day. Replacing the pointer is the commit."""
        with (self.root / ".lock").lock():
            pointer = self._pointer()
            if pointer and pointer["as_of"] > run.as_of:
                return False
            (self.root / "current.json").write_json({"run_id": run.id, "as_of": run.as_of, "path": f"runs/{run.id}"})
            self._link()
        return True

    def _pointer(self) -> dict[str, Any] | None:
        file = self.root / "current.json"
        return _read(file, "run_id", "as_of") if file.exists() else None

    def _link(self) -> None:
        if run_id := self.live_id():
            (self.root / "current").link_to(self.folder(run_id))


def _read(file: Location, *keys: str) -> dict[str, Any]:
    try:
        record = file.read_json()
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {file}: {error}") from None
    if not isinstance(record, dict) or not all(key in record for key in keys):
        raise InputError(f"{file} was not written by BLADE: it needs {', '.join(keys)}.")
    return record
