"""`key=value` folders, and skipping those whose dates lie outside a run's window."""

import calendar
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from urllib.parse import unquote

from blade_jobs.inputs.table import plain_name
from blade_jobs.settings import Settings
from blade_jobs.storage.location import Location


def partitions_of(file: Location) -> dict[str, str | None]:
    """The `key=value` folders right above a file, outermost first."""
    found: dict[str, str | None] = {}
    for folder in reversed(file.steps[:-1]):
        key, equals, value = folder.partition("=")
        if not equals:
            break
        found[unquote(key)] = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
    return dict(reversed(found.items()))


@dataclass(frozen=True)
class DateRange:
    """The partitions that may hold a run's rows."""

    first: date
    stop: date  # exclusive
    keys: frozenset[str]

    @staticmethod
    def of(settings: Settings, orders: bool) -> "DateRange | None":
        given = settings.input
        if not settings.as_of or not given.columns.time:
            return None
        slack = timedelta(days=given.time_zone != "UTC")  # the partitions may be cut in another zone
        lookback = settings.lookback(orders)
        first = settings.as_of - timedelta(days=lookback) - slack if lookback else date.min
        keys = [given.columns.time, *(given.date_partitions or "").split(",")]
        return DateRange(first, settings.as_of + slack, frozenset(map(plain_name, keys)))

    def __str__(self) -> str:
        return f"before {self.stop}" if self.first == date.min else f"from {self.first} to before {self.stop}"

    def may_hold(self, file: Location) -> bool:
        values = {plain_name(key): value or "" for key, value in partitions_of(file).items()}
        spelled = [value for key, value in values.items() if key in self.keys]
        if "year" in values:
            parts = [values["year"], *(values.get(key, "") for key in ("month", "day") if "month" in values)]
            spelled.append("-".join(part.zfill(2) for part in parts if part))
        spans = filter(None, map(_span, spelled))
        return all(last >= self.first and first < self.stop for first, last in spans)


def _span(text: str) -> tuple[date, date] | None:
    """The first and last day of 2011, 2011-01, 2011-01-31 or 20110131."""
    found = re.fullmatch(r"((?:19|2\d)\d\d)(?:-?(\d\d)(?:-?(\d\d))?)?", text)
    with suppress(ValueError):
        if found:
            year, month, day = (int(part or 0) for part in found.groups())
            last = day or calendar.monthrange(year, month or 12)[1]
            return date(year, month or 1, day or 1), date(year, month or 12, last)
    return None
