"""The checks between a finished model and the live table. Each gives its refusal in words, with the figures."""

from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from blade_jobs.errors import GateError
from blade_jobs.settings import Settings
from blade_jobs.storage.runs import Run

Manifest = dict[str, Any]
Refusals = dict[str, str]  # by gate

TINY_ROWS = 100  # an input this small swings too much to be judged
NOISE_ERRORS = 3
LEAST_SHORTFALL = 0.05  # of the baseline's figure
FEWEST_CHECKED_ITEMS = 30
LEAST_KEPT = 0.5
COMPARABLE_DAYS = 14  # after a longer pause, tastes may well have moved


def enforce(refusals: Refusals, force: bool) -> None:
    if refusals and not force:
        lines = [f"  {gate}: {reason}." for gate, reason in refusals.items()]
        raise GateError("\n".join(["nothing was published, because:", *lines, "If that is expected, add --force."]))


def usable_rows(manifest: Manifest) -> int:
    return int(manifest["counts"]["input_rows"] - sum(manifest["counts"]["dropped"].values()))


def _to_replace(manifest: Manifest, live: Run | None) -> Run | None:
    """The run to compare with. A backfill replaces none."""
    return live if live and live.as_of <= manifest["as_of"] and usable_rows(live.manifest) >= TINY_ROWS else None


def input_refusals(manifest: Manifest, ids: pa.Array, live: Run | None, settings: Settings) -> Refusals:
    refusals, limits, read, rows = {}, settings.gates, manifest["input"], usable_rows(manifest)
    if read["dated"] and rows >= TINY_ROWS:
        pause = (date.fromisoformat(manifest["as_of"]) - date.fromisoformat(read["newest"])).days - 1
        allowed = max(limits.stale_days, read["longest_pause_days"])
        if pause > allowed:
            refusals["stale input"] = (
                f"the newest row is of {read['newest']}, which leaves {pause} empty days before "
                f"{manifest['as_of']}; {allowed} are allowed"
            )
    if live := _to_replace(manifest, live):
        before, old = usable_rows(live.manifest), live.item_ids().cast(pa.string())
        if rows < limits.volume * before:
            refusals["volume"] = (
                f"the input has {rows:,} usable rows, {rows / before:.0%} of the live run's {before:,}; "
                f"{limits.volume:.0%} are needed"
            )
        kept = pc.sum(pc.is_in(old, ids.cast(pa.string()))).as_py()
        if kept < limits.coverage * len(old):
            refusals["coverage"] = (
                f"the input has {kept:,} of the live run's {len(old):,} items ({kept / len(old):.0%}); "
                f"{limits.coverage:.0%} are needed"
            )
    return refusals


def shortfall(manifest: Manifest) -> tuple[str, float, float] | None:
    """The baseline that the lists trail by more than noise, if any: its name, the gap, and that noise."""
    quality = manifest["metrics"].get("quality")
    if not quality or quality["items"] < FEWEST_CHECKED_ITEMS:
        return None
    methods = dict(quality["methods"])
    ours = methods.pop("model")["found"]
    if not manifest["settings"]["ranker"]["enabled"]:  # whoever chose that gave up some quality for speed
        methods.pop("rp3beta")
    gaps = [
        (name, its["found"] - ours, max(NOISE_ERRORS * its["error"], LEAST_SHORTFALL * its["found"]))
        for name, its in methods.items()
    ]
    return max((gap for gap in gaps if gap[1] > gap[2]), key=lambda gap: gap[1], default=None)


def describe_shortfall(manifest: Manifest, name: str, noise: float) -> str:
    quality = manifest["metrics"]["quality"]
    ours, theirs = (quality["methods"][method]["found"] for method in ("model", name))
    return (
        f"the top {quality['k']} find {ours:.1%} of the held-out links, and the baseline {name} {theirs:.1%}; "
        f"noise explains {100 * noise:.1f} points"
    )


def quality_refusals(manifest: Manifest, live: Run | None) -> Refusals:
    """Only a run that is worse than the live one in this is refused, since keeping that would not help otherwise."""
    gap = shortfall(manifest)
    if not gap or not (live := _to_replace(manifest, live)):
        return {}
    name, size, noise = gap
    measured = live.manifest["metrics"].get("quality") or live.manifest.get("networks", {}).get("quality")
    before = measured["methods"] if measured else {}
    accepted = max(before[name]["found"] - before["model"]["found"], 0) if name in before else 0
    return {"quality": describe_shortfall(manifest, name, noise)} if size > accepted + noise else {}


def table_refusals(manifest: Manifest, live: Run | None, settings: Settings) -> Refusals:
    """A catalogue that was cut short or no longer fits the input, and lists that ran dry."""
    if not (live := _to_replace(manifest, live)):
        return {}
    refusals, least, both = {}, settings.gates.coverage, (manifest, live.manifest)
    catalog, before = (its.get("merchandising", {}).get("catalog") for its in both)
    if catalog and before:
        now, then = (1 - its["merchandising"]["catalog"]["missing_from_it"] / its["counts"]["nodes"] for its in both)
        if now < least * then:
            refusals["catalogue"] = f"it has {now:.0%} of the input's items, where the live run's had {then:.0%}"
    now, then = map(_fullness, both)
    if now < least * then:
        refusals["short lists"] = f"{now:.0%} of the lists' places are filled, where the live run has {then:.0%}"
    return refusals


def _fullness(manifest: Manifest) -> float:
    items = manifest.get("coverage", {}).get("items", manifest["counts"]["nodes"])
    return float(manifest["counts"]["recommendations"] / items / min(manifest["settings"]["k"], items - 1))


def upheaval_refusals(manifest: Manifest, live: Run | None) -> Refusals:
    """The last net, for a mistake that no other gate knows: the best sellers' lists are mostly new, for no reason."""
    if not (live := _to_replace(manifest, live)) or (kept := manifest["changes"]["best_sellers_kept"]) is None:
        return {}
    days = (date.fromisoformat(manifest["as_of"]) - date.fromisoformat(live.as_of)).days
    if kept >= LEAST_KEPT or days > COMPARABLE_DAYS or _choices(manifest) != _choices(live.manifest):
        return {}
    return {"upheaval": f"only {kept:.0%} of the best sellers' top tens would stay, with the same settings and version"}


def _choices(manifest: Manifest) -> tuple[object, ...]:
    """What a user decides, and that is expected to change the lists."""
    has = (bool(manifest.get("merchandising", {}).get(name)) for name in ("catalog", "rules"))
    return manifest["blade_version"], manifest["settings"] | {"as_of": None}, *has
