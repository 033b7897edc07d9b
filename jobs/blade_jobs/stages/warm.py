"""A warm start: tonight's graph with the live run's networks, in place of training new ones.

Their weights belong to no node, and each node's starting vector follows from its id, so they fit a later graph as is.
"""

from datetime import date

from blade_jobs.stages.job import Job, Notes, Warm
from blade_jobs.stages.plan import stage_key
from blade_jobs.storage.arrays import load_arrays
from blade_jobs.storage.runs import Run


def recipe_of(job: Job) -> str:
    """Equal for runs whose networks read the same features."""
    kind = [job.notes["ingest"]["dated"], job.notes["split"]["window_days"]]
    return stage_key("rank", job.settings, kind, job.of_orders)


def warm_start(job: Job, as_of: str, live: Run | None) -> Warm | None:
    """None unless the live networks are young enough, were trained as tonight's would be, and saw no later day."""
    origin: Notes | None = live.manifest.get("networks") if live else None
    if not live or not origin or job.settings.model != "blade" or origin["recipe"] != recipe_of(job):
        return None
    age, metrics = (date.fromisoformat(as_of) - date.fromisoformat(origin["as_of"])).days, live.manifest["metrics"]
    trained = metrics["embedding"]["trained"] and (metrics["ranker"] or not job.settings.ranker.enabled)
    if not trained or not 0 <= age < job.settings.warm_start_days:
        return None
    stored = load_arrays(live.folder / "model")
    weights = {name: array.copy() for name, array in stored.items() if name.startswith(("blade.", "ranker.", "pairs."))}
    return Warm(weights, metrics, origin)
