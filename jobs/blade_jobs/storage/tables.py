"""Parquet tables on the driver, and conversions between Arrow lists and NumPy matrices."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from blade_jobs.storage.location import Location


def read_table(folder: Location, columns: list[str] | None = None, filters: Any = None) -> pa.Table:
    return pq.read_table(folder.fetch(), columns=columns, filters=filters, partitioning=None)


def read_batches(file: Location, rows: int, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
    with pq.ParquetFile(file.fetch(), pre_buffer=False) as source:
        yield from source.iter_batches(rows, columns=columns)


@contextmanager
def table_writer(file: Location, schema: pa.Schema, **options: Any) -> Iterator[Callable[[pa.Table], None]]:
    """Write one Parquet file, a row group for each call."""
    with file.create() as sink, pq.ParquetWriter(sink, schema, **options) as writer:
        yield writer.write_table


def write_table(file: Location, table: pa.Table, rows_per_group: int | None = None, **options: Any) -> None:
    with file.create() as sink:
        pq.write_table(table, sink, rows_per_group, **options)


def part(folder: Location, number: int) -> Location:
    return folder / f"part-{number:05d}.parquet"


def list_column(matrix: np.ndarray, present: np.ndarray | None = None) -> pa.ListArray:
    """A list for each row of `matrix`, holding the cells that are `present`."""
    lengths = np.full(len(matrix), matrix.shape[1]) if present is None else present.sum(axis=1)
    values = matrix.ravel() if present is None else matrix[present]
    return pa.ListArray.from_arrays(np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32), values)


def count_rows(folder: Location) -> int:
    return sum(pq.read_metadata(file.location.fetch()).num_rows for file in folder.files())


def padded(column: pa.Array | pa.ChunkedArray, width: int, padding: float) -> np.ndarray:
    """The inverse of `list_column`: a row for each list, which is at most `width` long."""
    values = pc.list_flatten(column).to_numpy()
    if len(values) == width * len(column):
        return values.reshape(len(column), width)
    matrix = np.full((len(column), width), padding, values.dtype)
    matrix[np.arange(width) < pc.list_value_length(column).to_numpy()[:, None]] = values
    return matrix


def matrix_of(column: pa.ChunkedArray) -> np.ndarray:
    """The inverse of `list_column`, for lists of one length."""
    return np.concatenate([chunk.flatten().to_numpy() for chunk in column.chunks]).reshape(len(column), -1)
