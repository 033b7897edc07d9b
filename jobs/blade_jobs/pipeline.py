"""A run from start to end: the stages in order, the manifest, and the commit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from blade_jobs import __version__
from blade_jobs.inputs.edges import EdgeRows, clean_edges, edge_columns
from blade_jobs.inputs.files import refuse_overlap
from blade_jobs.inputs.parquet import ParquetInput, reading
from blade_jobs.models.base import trainer_for
from blade_jobs.progress import Progress
from blade_jobs.settings import Settings
from blade_jobs.spark.session import spark_session
from blade_jobs.stages.embed import embed
from blade_jobs.stages.examples import examples
from blade_jobs.stages.graph import graph
from blade_jobs.stages.ingest import ingest
from blade_jobs.stages.job import Job, Notes
from blade_jobs.stages.publish import publish
from blade_jobs.stages.rank import rank
from blade_jobs.stages.recommend import recommend
from blade_jobs.stages.sample import sample
from blade_jobs.stages.search import search
from blade_jobs.storage.location import Location
from blade_jobs.storage.runs import FORMAT_VERSION, Run, Runs, new_run_id


@contextmanager
def open_job(settings: Settings, work: Location, progress: Progress) -> Iterator[Job]:
    """Start Spark. On leaving, stop it and remove the stages' files."""
    trainer_for(settings)
    try:
        with progress.starting(spark_session(progress.log)) as spark:
            spark.conf.set("spark.sql.session.timeZone", settings.input.time_zone)
            yield Job(spark, settings, work)
    finally:
        work.delete()


def build(job: Job, read_edges: Callable[[], EdgeRows], progress: Progress, last_stage: str = "rank") -> None:
    """Run the stages that lead from edges to trained models."""
    stages: dict[str, Callable[[Job], Notes]] = {
        "ingest": lambda job: ingest(job, read_edges()),
        "graph": graph,
        "sample": sample,
        "embed": embed,
        "search": search,
        "examples": examples,
        "rank": rank,
    }
    for name, stage in stages.items():
        with progress.stage(name):
            job.notes[name] = stage(job)
        if name == last_stage:
            return


def run(edges: Location, out: Location, settings: Settings, progress: Progress) -> tuple[Run, bool]:
    """Build a run under `out` and commit it. Returns it, and whether it is now the live one."""
    refuse_overlap(edges, out)
    source = ParquetInput.inspect(edges, edge_columns(settings.input.columns))
    runs, run_id = Runs(out), new_run_id()
    runs.prepare()
    folder = runs.folder(run_id)
    try:
        with open_job(settings, runs.work(run_id), progress) as job, reading():
            build(job, lambda: clean_edges(source.read(job.spark), settings), progress)
            with progress.stage("recommend"):
                job.notes["recommend"] = recommend(job)
            with progress.stage("publish"):
                job.notes["publish"] = publish(job, folder)
                folder.sync()
        finished = Run(folder, _manifest(job, run_id, progress))
        (folder / "manifest.json").write_json(finished.manifest)
    except BaseException:
        folder.delete()
        raise
    return finished, runs.commit(finished)


def _manifest(job: Job, run_id: str, progress: Progress) -> dict[str, Any]:
    read, published = job.notes["ingest"], job.notes["publish"]
    return {
        "format_version": FORMAT_VERSION,
        "blade_version": __version__,
        "run_id": run_id,
        "as_of": read["as_of"],
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "settings": job.settings.model_dump(mode="json"),
        "input": {key: read[key] for key in ("path", "fingerprint", "dated")} | {"id_type": published["id_type"]},
        "alpha": job.notes["graph"]["alpha"],
        "counts": {
            "input_rows": read["rows"],
            "dropped": read["dropped"],
            "merged_repeats": read["rows"] - sum(read["dropped"].values()) - read["edges"],
            "nodes": read["nodes"],
            "edges": read["edges"],
            "sampled_neighbors": job.notes["sample"]["rows"],
            "recommendations": published["rows"],
        },
        "metrics": {"embedding": job.notes["embed"], "retrieval": job.notes["search"]} | job.notes["rank"],
        "lists": job.notes["recommend"],
        "stage_seconds": progress.seconds,
    }
