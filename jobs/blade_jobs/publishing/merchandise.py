"""The catalogue and the rules that a run applies, read from the user's files or from a stored run."""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import pyarrow as pa

from blade_jobs.inputs.catalog import Catalog
from blade_jobs.inputs.rules import Rule, Rules
from blade_jobs.inputs.source import table_name
from blade_jobs.settings import Settings
from blade_jobs.storage.location import Location
from blade_jobs.storage.runs import CATALOG_FILE, RULES_FILE, Run
from blade_jobs.storage.tables import read_table, write_table


@dataclass(frozen=True)
class Merchandise:
    catalog: Catalog | None
    rules: Rules | None
    day: date  # on which the rules' dates are judged

    @staticmethod
    def stored(run: Run, day: date | None = None) -> "Merchandise":
        notes, catalog, rules = run.manifest.get("merchandising", {}), None, None
        if notes.get("catalog"):
            rows = read_table(run.folder / CATALOG_FILE).drop_columns("listed_as")
            catalog = Catalog(
                notes["catalog"]["path"], rows, notes["catalog"]["integer_ids"], notes["catalog"]["columns"]
            )
        if notes.get("rules"):
            rules = Rules(notes["rules"]["path"], [Rule(**rule) for rule in (run.folder / RULES_FILE).read_json()])
        return Merchandise(catalog, rules, day or run.rules_day)

    def save(self, folder: Location, listed_as: pa.Array | None) -> None:
        """`listed_as` is the run's id for each row of the catalogue."""
        if self.catalog:
            write_table(folder / CATALOG_FILE, self.catalog.rows.append_column("listed_as", listed_as), 100_000)
        if self.rules:
            (folder / RULES_FILE).write_json([rule._asdict() for rule in self.rules.rows])


class MerchandisePaths(NamedTuple):
    catalog: str | None = None
    rules: str | None = None

    def load(self, settings: Settings, day: date) -> Merchandise:
        catalog = None if self.catalog is None else Catalog.read(self.catalog, settings)
        return Merchandise(catalog, None if self.rules is None else Rules.read(self.rules, settings), day)

    def over(self, run: Run, settings: Settings, day: date) -> tuple[Merchandise, list[str]]:
        """What is not named is read again from where `run` read it. If that is gone, its copy is used, with a note."""
        notes, paths, gone = run.manifest.get("merchandising", {}), self._asdict(), []
        for name, path in self._asdict().items():
            if path is None and notes.get(name):
                old = notes[name]["path"]
                if table_name(old) or Location.parse(old).matches():
                    paths[name] = old
                else:
                    gone.append(name)
        fresh = MerchandisePaths(**paths).load(settings, day)
        stored = Merchandise.stored(run) if gone else fresh
        warnings = [f"{notes[name]['path']} is gone, so the copy in run {run.id} was used" for name in gone]
        return Merchandise(fresh.catalog or stored.catalog, fresh.rules or stored.rules, day), warnings
