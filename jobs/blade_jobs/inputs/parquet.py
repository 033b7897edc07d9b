"""Reading Parquet with explicit schemas.

Spark's inference turns the partition value `007` into 7, fails on a mix of int32 and int64 files, and fails on a
nanosecond column even when it is not selected. So the driver reads each footer, and Spark reads each group of like
files with the schema that they really have.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from blade_jobs.errors import InputError
from blade_jobs.inputs.files import find_files, fingerprint
from blade_jobs.inputs.ids import common_id_type, is_id_type
from blade_jobs.inputs.table import InputTable, Wanted
from blade_jobs.storage.location import Location

UNSIGNED = {8: T.ShortType(), 16: T.IntegerType(), 32: T.LongType(), 64: T.DecimalType(20, 0)}
READ_OPTIONS = {
    "parquet.page.verify-checksum.enabled": "true",
    # Hadoop's usual local file system looks for a checksum file, which fails when the name holds a colon.
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "fs.file.impl.disable.cache": "true",
    "__globPaths__": "false",  # the names are exact
}


class Found(NamedTuple):
    """A wanted column, as one file has it."""

    wanted: Wanted
    name: str
    kind: pa.DataType | None  # None for a partition column


class Layout(NamedTuple):
    """Files with equal layouts are read together."""

    columns: tuple[Found, ...]
    partitions: tuple[str, ...]
    root: Location | None  # where the partition folders start, if a wanted column is among them


@dataclass(frozen=True)
class ParquetInput:
    """Files whose footers have been checked. Making one needs no Spark."""

    name: str
    groups: dict[Layout, list[Location]]
    fingerprint: dict[str, object]

    @staticmethod
    def inspect(path: Location, wanted: Sequence[Wanted]) -> "ParquetInput":
        files = find_files(path)
        groups = defaultdict(list)
        for file in files:
            if layout := _layout(file.location, wanted):
                groups[layout].append(file.location)
        if not groups:
            raise InputError(f"{path} is empty: it has no rows.")
        for column in wanted:
            holders = {any(found.wanted == column for found in layout.columns): at[0] for layout, at in groups.items()}
            if len(holders) > 1:
                raise InputError(
                    f"{holders[True]} has a column '{column.name}', but {holders[False]} has none.\n"
                    f"Add it there, or ignore it with --set input.columns.{column.role}=null"
                )
        return ParquetInput(str(path), dict(groups), fingerprint(files))

    def read(self, spark: SparkSession) -> InputTable:
        frames = [_read_group(spark, layout, files) for layout, files in self.groups.items()]
        if any(frame.dtypes != frames[0].dtypes for frame in frames):
            frames = [frame.select([F.col(name).cast("string") for name in frame.columns]) for frame in frames]
        columns = [found for layout in self.groups for found in layout.columns]
        kinds = [found.kind for found in columns if found.wanted.kind == "id" and found.kind not in (None, pa.null())]
        return InputTable(self.name, reduce(DataFrame.unionByName, frames), common_id_type(kinds), self.fingerprint)


@contextmanager
def reading() -> Iterator[None]:
    """Report damage that lies behind a sound footer, which shows only when Spark reads the rows."""
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        damaged = re.search(r"Encountered error while reading file (?:file://)?(\S+?)\.\s", str(error))
        if not damaged or "OutOfMemoryError" in str(error):
            raise
        raise InputError(f"{unquote(damaged[1])} is corrupt, or changed while it was being read.") from error


def _layout(file: Location, wanted: Sequence[Wanted]) -> Layout | None:
    try:
        with file.open() as source:
            # INT96 times get a unit of their own, to tell them from the nanoseconds that Spark reads as integers.
            footer = pq.ParquetFile(source, coerce_int96_timestamp_unit="us")
            schema, rows = footer.schema_arrow, footer.metadata.num_rows
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} is corrupt, or is not a Parquet file.\n{str(error).splitlines()[0]}") from None
    if not rows:
        return None
    int96 = {column.path for column in footer.schema if column.physical_type == "INT96"}
    *folders, _ = file.lineage()
    partitions: list[str] = []
    while "=" in folders[-1].name:
        partitions.insert(0, unquote(folders.pop().name.partition("=")[0]))
    names = [*schema.names, *(name for name in partitions if name not in schema.names)]

    columns = []
    for column in wanted:
        if name := column.find(names, file):
            kind = _plain(schema.field(name).type) if name in schema.names else None
            _check_type(column, name, kind, file)
            columns.append(Found(column, name, pa.timestamp("us", "UTC") if name in int96 else kind))
    if any(found.kind is None for found in columns):
        return Layout(tuple(columns), tuple(partitions), folders[-1])
    return Layout(tuple(columns), (), None)


def _plain(kind: pa.DataType) -> pa.DataType:
    """Without the distinctions that only Arrow makes."""
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if pa.types.is_date(kind):
        return pa.date32()
    return pa.string() if pa.types.is_large_string(kind) or pa.types.is_string_view(kind) else kind


def _check_type(column: Wanted, name: str, kind: pa.DataType | None, file: Location) -> None:
    if kind in (None, pa.null()) or is_id_type(kind):
        return
    if column.kind == "id":
        raise InputError(f"the column '{name}' of {file} holds {kind}, but ids are integers or text.\nCast it first.")
    numeric = kind in (pa.float32(), pa.float64()) or pa.types.is_decimal(kind)
    if not (numeric or (column.kind == "time" and (pa.types.is_timestamp(kind) or pa.types.is_date(kind)))):
        raise InputError(
            f"the column '{name}' of {file} holds {kind}, which is no {column.kind}.\n"
            f"Cast it, or ignore it with --set input.columns.{column.role}=null"
        )


def _read_group(spark: SparkSession, layout: Layout, files: list[Location]) -> DataFrame:
    fields = {found.name: _spark_type(found.kind) for found in layout.columns if found.kind != pa.null()}
    reader = spark.read.schema(T.StructType([T.StructField(name, kind) for name, kind in fields.items()]))
    reader = reader.options(**READ_OPTIONS)
    reader = reader.option("basePath", layout.root.uri) if layout.root else reader.option("recursiveFileLookup", "true")
    rows = reader.parquet(*(file.uri for file in files))
    return rows.select([_value(found).alias(found.wanted.role) for found in layout.columns])


def _in_nanoseconds(kind: pa.DataType | None) -> bool:
    return kind is not None and pa.types.is_timestamp(kind) and kind.unit == "ns"


def _spark_type(kind: pa.DataType | None) -> T.DataType:
    if kind is None:
        return T.StringType()
    if pa.types.is_unsigned_integer(kind):
        return UNSIGNED[kind.bit_width]
    return T.LongType() if _in_nanoseconds(kind) else from_arrow_type(kind, prefer_timestamp_ntz=True)


def _value(found: Found) -> Column:
    if found.kind == pa.null():
        return F.lit(None).cast("string")
    value = F.col("`" + found.name.replace("`", "``") + "`")
    if found.kind is not None and _in_nanoseconds(found.kind):
        instant = F.timestamp_micros(F.call_function("div", value, F.lit(1000)))
        return instant if found.kind.tz else F.to_utc_timestamp(instant, F.current_timezone())
    return value.cast("string") if found.wanted.kind == "id" else value
