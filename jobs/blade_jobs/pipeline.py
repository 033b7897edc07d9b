"""`blade run` from start to end: the stages, the manifest, and the release."""

from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple

from blade_jobs.errors import InputError
from blade_jobs.inputs.files import refuse_overlap
from blade_jobs.inputs.rows import Given, clean_rows
from blade_jobs.models.base import check_runnable
from blade_jobs.progress import Progress
from blade_jobs.publishing.assortment import Assortment
from blade_jobs.publishing.gates import enforce, input_refusals
from blade_jobs.publishing.merchandise import MerchandisePaths
from blade_jobs.publishing.release import Released, release
from blade_jobs.settings import Settings
from blade_jobs.stages.export import export
from blade_jobs.stages.job import Job
from blade_jobs.stages.plan import PUBLISH, STAGES
from blade_jobs.stages.runner import Runner
from blade_jobs.storage.location import Location
from blade_jobs.storage.runs import Runs


class Span(NamedTuple):
    """The stages that one command may run."""

    first: str = "ingest"
    last: str = PUBLISH

    def check(self) -> None:
        names = [*STAGES, PUBLISH]
        for name in self:
            if name not in names:
                raise InputError(f"there is no stage '{name}'.\nThe stages are {', '.join(names)}.")
        if names.index(self.first) > names.index(self.last):
            raise InputError(f"--from {self.first} comes after --until {self.last}.")


def run(
    given: Given, runs: Runs, paths: MerchandisePaths, settings: Settings, span: Span, force: bool, progress: Progress
) -> Released | None:
    """Returns nothing if the span stops short of publishing."""
    span.check()
    check_runnable(settings)
    refuse_overlap(Location.parse(given.path), runs.root)
    source, day = given.open(settings), settings.as_of or settings.input.today()
    merchandise = paths.load(settings, day)  # so that a wrong rule is refused now, and not after an hour
    runs.prepare()
    with runs.building():
        runner = Runner(settings, runs.work, progress, span.first)
        job = runner.job
        runner.checkpoints.clear_unfinished()
        try:
            runner.ingest(
                lambda scratch: clean_rows(source.read(scratch), settings),
                source.name,
                source.fingerprint,
                given.orders,
            )
            ids = job.by_node("item_id")
            Assortment.of(ids, job.notes["ingest"]["id_type"], merchandise)
            enforce(input_refusals(_input_facts(job), ids, runs.live_if_any(), settings), force)
            runner.run_until("recommend" if span.last == PUBLISH else span.last)
        finally:
            if span.last != PUBLISH:
                runner.checkpoints.hold(runner.folders)
        if span.last != PUBLISH:
            return None
        with runs.publishing():
            # Read again, since stock and rules may have changed, and been refreshed, while the model trained.
            merchandise = paths.load(settings, settings.as_of or settings.input.today())
            manifest = _manifest(runner)
            released = release(runs, lambda folder: export(job, folder), manifest, merchandise, progress, force=force)
        runner.checkpoints.keep_only(runner.folders)
    return released


def _input_facts(job: Job) -> dict[str, Any]:
    """The part of the manifest that is known once the input is read."""
    read = job.notes["ingest"]
    after_newest = date.fromisoformat(read["newest"]) + timedelta(days=1) if read["dated"] else None
    described = ("path", "kind", "fingerprint", "id_type", "dated", "oldest", "newest", "longest_pause_days")
    counts = {"input_rows": read["rows"], "dropped": read["dropped"], "nodes": read["nodes"]}
    return {
        "as_of": (job.settings.as_of or after_newest or datetime.now(UTC).date()).isoformat(),
        "input": {key: read.get(key) for key in described},
        "counts": counts | ({"orders": read["orders"]} if "orders" in read else {}),
    }


def _manifest(runner: Runner) -> dict[str, Any]:
    notes, facts = runner.job.notes, _input_facts(runner.job)
    read, split = notes["ingest"], notes["split"]
    usable = read["rows"] - sum(read["dropped"].values())
    facts["counts"] |= {
        "merged_repeats": read["orders"]["repeated_lines"] if "orders" in read else usable - split["edges"],
        "edges": split["edges"],
        "sampled_neighbors": notes["sample"]["rows"],
    }
    return facts | {
        "made_by": "run",
        "model_key": runner.key,
        "settings": runner.job.settings.model_dump(mode="json"),
        "alpha": notes["graph"]["alpha"],
        "recency": {key: split[key] for key in ("window_days", "half_life_days")},
        "metrics": {"embedding": notes["embed"], "retrieval": notes["search"], "quality": notes["check"] or None}
        | notes["rank"],
        "lists": notes["recommend"],
        "stage_seconds": {name: stage.seconds for name, stage in runner.finished.items()},
        "skipped_stages": runner.skipped,
    }
