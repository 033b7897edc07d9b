"""A table or view in Spark's catalogue. Spark reads it, so Delta and Iceberg tables are read as they should be."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_type

from blade_jobs.errors import InputError
from blade_jobs.inputs.ids import common_id_type
from blade_jobs.inputs.parquet import check_type
from blade_jobs.inputs.parquet_frames import as_wanted, column_named
from blade_jobs.inputs.partitions import DateRange
from blade_jobs.inputs.table import InputTable, Wanted, plain_name
from blade_jobs.spark.session import get_spark
from blade_jobs.storage.location import Location


@dataclass(frozen=True)
class NamedTable:
    name: str
    columns: list[str]
    rows: DataFrame
    id_type: str
    fingerprint: None = None

    @staticmethod
    def inspect(name: str, wanted: Sequence[Wanted], days: DateRange | None) -> "NamedTable":
        try:
            rows = get_spark().table(name)
        except AnalysisException as error:
            said = str(error).splitlines()[0].partition(". ")[0]
            raise InputError(f"{name} is no file, and Spark has no such table.\n{said}.") from None
        found = {column: spelled for column in wanted if (spelled := column.find(rows.columns, name))}
        kinds = {column: to_arrow_type(rows.schema[spelled].dataType) for column, spelled in found.items()}
        for column, spelled in found.items():
            check_type(column, spelled, kinds[column], name)
        columns = [as_wanted(column_named(spelled), column, kinds[column]) for column, spelled in found.items()]
        id_type = common_id_type(kind for column, kind in kinds.items() if column.kind == "id")
        return NamedTable(f"table:{name}", rows.columns, _within(rows, name, days).select(columns), id_type)

    def read(self, scratch: Location) -> InputTable:
        return InputTable(self.name, self.rows, self.id_type)

    def collect(self) -> tuple[pa.Table, str]:
        text = self.rows.select([F.col(name).cast("string") for name in self.rows.columns]).toPandas()
        schema = pa.schema(dict.fromkeys(self.rows.columns, pa.string()))
        return pa.Table.from_pandas(text, schema, preserve_index=False), self.id_type


def _within(rows: DataFrame, name: str, days: DateRange | None) -> DataFrame:
    """Filter on the partition columns that hold days, so that Spark skips the other partitions."""
    for column in rows.sparkSession.catalog.listColumns(name) if days else ():
        holds_days = isinstance(rows.schema[column.name].dataType, T.DateType | T.StringType)
        if days and column.isPartition and holds_days and plain_name(column.name) in days.keys:
            text = column_named(column.name).cast("string")
            within = (text >= days.first.isoformat()) & (text < days.stop.isoformat())
            rows = rows.filter(text.isNull() | ~text.rlike(r"^\d{4}-\d\d-\d\d$") | within)
    return rows
