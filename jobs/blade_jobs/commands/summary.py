"""The few lines that end a run."""

from blade_jobs.inputs.edges import describe_dropped
from blade_jobs.storage.runs import Run


def summarize(run: Run, live: bool) -> str:
    counts, retrieval = run.manifest["counts"], run.manifest["metrics"]["retrieval"]
    seconds = sum(run.manifest["stage_seconds"].values())
    if live:
        lines = [f"Published run {run.id}, as of {run.as_of}, in {seconds:.0f} s."]
    else:
        lines = [f"Stored run {run.id}, as of {run.as_of}. The live run is of a later day, and stays live."]
    lines.append(
        f"  graph    {counts['nodes']:,} items and {counts['edges']:,} links, from {counts['input_rows']:,} rows"
    )
    if dropped := describe_dropped(counts["dropped"]):
        lines.append(f"  dropped  {dropped}")
    search = "exact search" if retrieval["search"] == "exact" else f"search recall {retrieval['recall']:.3f}"
    lines.append(
        f"  lists    {counts['recommendations']:,} rows, ordered by {run.manifest['lists']['ordered_by']}, {search}"
    )
    if reason := run.manifest["lists"]["reason"]:
        lines.append(f"           ({reason})")
    lines.append(f"  table    {run.folder / 'recommendations'}")
    return "\n".join(lines)
