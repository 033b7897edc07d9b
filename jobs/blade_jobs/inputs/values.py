"""Parsing numbers and times. Each parser gives null for a value that it cannot read."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

DIGIT_FORMS = {10**4: "yyyyMMdd", 10**8: "yyyyMMddHHmm", 10**10: "yyyyMMddHHmmss"}  # by the year's place value
UNIX_SECONDS = (315_532_800, 10**10)  # from 1980


def is_blank(text: Column) -> Column:
    return text.isNull() | (F.trim(text) == "")


def is_missing(rows: DataFrame, name: str) -> Column:
    kind = rows.schema[name].dataType
    if isinstance(kind, T.StringType):
        return is_blank(F.col(name)) | (F.col(name) == "NaN")
    return F.col(name).isNull() | (F.isnan(name) if isinstance(kind, T.FractionalType) else F.lit(False))


def parse_number(name: str) -> Column:
    return F.expr(f"try_cast({name} as double)")


def parse_time(rows: DataFrame, name: str) -> Column:
    """A timestamp from a date, a time, ISO text, digits such as 20110131, or a Unix time."""
    kind = rows.schema[name].dataType
    if isinstance(kind, T.NumericType):
        return _from_number(parse_number(name))
    if isinstance(kind, T.StringType):
        iso = F.when(F.col(name).rlike(r"^\s*\d{4}-\d\d?-\d"), F.try_to_timestamp(F.col(name)))
        return F.coalesce(iso, _from_number(parse_number(name)))
    return F.col(name).cast("timestamp")


def _from_number(number: Column) -> Column:
    """Each spelling has a range of its own. Other numbers, such as a year or a counter, are no time."""
    readings = [
        F.try_to_timestamp(
            F.when(number.between(1900 * scale, 3000 * scale), number).cast("long").cast("string"), F.lit(form)
        )
        for scale, form in DIGIT_FORMS.items()
    ]
    for per_second in (1, 1e3, 1e6, 1e9):
        micros = F.when((number / per_second).between(*UNIX_SECONDS), number * (1e6 / per_second))
        readings.append(F.timestamp_micros(micros.cast("long")))
    return F.coalesce(*readings)
