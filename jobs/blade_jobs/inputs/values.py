"""Parsing numbers and times. Each parser gives null for a value that it cannot read."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T


def is_blank(text: Column) -> Column:
    return text.isNull() | (F.trim(text) == "")


def is_missing(rows: DataFrame, name: str) -> Column:
    kind = rows.schema[name].dataType
    if isinstance(kind, T.StringType):
        return is_blank(F.col(name))
    return F.col(name).isNull() | (F.isnan(name) if isinstance(kind, T.FractionalType) else F.lit(False))


def parse_number(name: str) -> Column:
    return F.expr(f"try_cast({name} as double)")


def parse_time(rows: DataFrame, name: str) -> Column:
    """A timestamp from a date, a time, ISO text, a number such as 20110131, or a Unix time."""
    kind = rows.schema[name].dataType
    if isinstance(kind, T.NumericType):
        return _from_number(parse_number(name))
    if isinstance(kind, T.StringType):
        return F.coalesce(_from_number(parse_number(name)), F.try_to_timestamp(F.col(name)))
    return F.col(name).cast("timestamp")


def _from_number(number: Column) -> Column:
    """The size of a Unix time tells its unit, for any day from 1973 to the year 5000."""
    size = F.abs(number)
    micros = F.when(size < 1e11, number * 1e6).when(size < 1e14, number * 1e3).when(size < 1e17, number)
    instant = F.timestamp_micros(micros.when(size < 1e20, number / 1e3).cast("long"))
    digits = F.when(number.between(19000101, 29991231), number).cast("long").cast("string")
    return F.coalesce(F.try_to_timestamp(digits, F.lit("yyyyMMdd")), instant)
