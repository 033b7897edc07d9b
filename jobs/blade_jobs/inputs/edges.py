"""From a user's edge table to clean rows, with a count of everything that was dropped."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from blade_jobs.errors import InputError
from blade_jobs.inputs.table import InputTable, Wanted
from blade_jobs.inputs.values import is_blank, is_missing, parse_number, parse_time
from blade_jobs.settings import Columns, Settings

WEIGHT_RANGE = (1e-20, 1e20)  # sums of such weights stay finite and above 0 in 32 bits
REASONS = {
    "null_id": "a null id",
    "empty_id": "an empty id",
    "self_loop": "a link to itself",
    "no_weight": "no weight above 0",
    "no_time": "no time",
    "future": "a date in the future",
    "after_as_of": "a date on or after --as-of",
}
UNREADABLE = {
    "weight": "is not a number from 1e-20 to 1e20",
    "time": "is not a date such as 2011-01-31, nor a Unix time",
}


@dataclass(frozen=True)
class EdgeRows:
    """Valid rows, in which a pair may repeat: `src` and `dst` as text, `weight`, and `time` if the input is dated."""

    rows: DataFrame
    notes: dict[str, Any]


def edge_columns(columns: Columns) -> list[Wanted]:
    """An optional column that was given another name must be there."""
    wanted = [Wanted("src", columns.src, "id"), Wanted("dst", columns.dst, "id")]
    if columns.weight:
        wanted.append(Wanted("weight", columns.weight, "number", required=columns.weight != "weight"))
    if columns.time:
        wanted.append(Wanted("time", columns.time, "time", required=columns.time != "time"))
    return wanted


def clean_edges(table: InputTable, settings: Settings) -> EdgeRows:
    dated = "time" in table.rows.columns
    judged = _with_fates(table.rows, settings)
    unread = F.coalesce(*(F.when(F.col("fate") == role, F.col(f"raw_{role}").cast("string")) for role in UNREADABLE))
    summary = judged.groupBy("fate").agg(
        F.count("*").alias("rows"), F.max(F.to_date("time")).alias("newest"), F.min(unread).alias("example")
    )
    fates = {row.fate: row for row in summary.collect()}
    for role, complaint in UNREADABLE.items():
        if role in fates:
            raise InputError(
                f"{table.name} has {fates[role].rows:,} row(s) whose {role} {complaint}, "
                f"such as '{fates[role].example}'.\n"
                f"Mend them, or ignore the column with --set input.columns.{role}=null"
            )
    dropped = {reason: fates[reason].rows if reason in fates else 0 for reason in REASONS}
    if "kept" not in fates:
        raise InputError(f"{table.name} has no usable edges: {describe_dropped(dropped)}.")
    default_day = fates["kept"].newest + timedelta(days=1) if dated else datetime.now(UTC).date()
    notes = {
        "path": table.name,
        "fingerprint": table.fingerprint,
        "id_type": table.id_type,
        "dated": dated,
        "as_of": (settings.as_of or default_day).isoformat(),
        "rows": sum(row.rows for row in fates.values()),
        "dropped": dropped,
    }
    kept = judged.filter(F.col("fate") == "kept")
    return EdgeRows(kept.select("src", "dst", "weight", *(["time"] if dated else [])), notes)


def describe_dropped(dropped: dict[str, int]) -> str:
    return ", ".join(f"{count:,} with {REASONS[reason]}" for reason, count in dropped.items() if count)


def _with_fates(rows: DataFrame, settings: Settings) -> DataFrame:
    """Parse each row, and give it a `fate`: kept, the reason to drop it, or the column that cannot be read."""
    src, dst = F.col("src"), F.col("dst")
    fate = F.when(src.isNull() | dst.isNull(), "null_id").when(is_blank(src) | is_blank(dst), "empty_id")
    fate = fate.when(src == dst, "self_loop")
    raw_time, time = F.lit(None), F.lit(None).cast("timestamp")
    if "time" in rows.columns:
        raw_time, time = F.col("time"), parse_time(rows, "time")
        today: date = datetime.now(ZoneInfo(settings.input.time_zone)).date()
        fate = fate.when(is_missing(rows, "time"), "no_time").when(time.isNull(), "time")
        if settings.as_of:
            fate = fate.when(F.to_date(time) >= F.lit(settings.as_of), "after_as_of")
        fate = fate.when(F.to_date(time) > F.lit(today), "future")
    raw_weight, weight = F.lit(None), F.lit(1.0)
    if "weight" in rows.columns:
        raw_weight, weight = F.col("weight"), parse_number("weight")
        fate = fate.when(is_missing(rows, "weight") | (weight <= 0), "no_weight")
        fate = fate.when(weight.isNull() | ~weight.between(*WEIGHT_RANGE), "weight")
    columns = {"weight": weight, "time": time, "raw_weight": raw_weight, "raw_time": raw_time}
    return rows.withColumns(columns | {"fate": fate.otherwise("kept")})
