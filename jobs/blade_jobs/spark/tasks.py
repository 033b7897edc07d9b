"""Running array code in Spark tasks, over arrays that are shipped to the executors once."""

import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyspark import SparkFiles
from pyspark.sql import DataFrame, SparkSession

from blade_jobs.spark.session import is_local
from blade_jobs.storage.arrays import from_bytes, map_array, to_bytes
from blade_jobs.storage.location import Location
from blade_jobs.storage.tables import read_batches

TASKS_PER_CORE = 2
MOST_BATCHES_PER_TASK = 64
LARGE_ROWS = {
    "parquet.enable.dictionary": "false",
    "parquet.page.size.row.check.min": "1",
    "parquet.block.size": "16000000",
}


@dataclass(frozen=True)
class Shipment:
    """Arrays that any task can map into memory."""

    files: dict[str, str]  # by array name: a local path, or the name of a file that Spark distributed

    def path(self, name: str) -> Path:
        return Path(SparkFiles.get(self.files[name]))  # an absolute path comes back as it is

    def beside(self, name: str, suffix: str) -> Path:
        """Where the tasks of one machine may keep something made from an array, until Spark stops."""
        return Path(SparkFiles.getRootDirectory(), uuid.uuid5(uuid.NAMESPACE_URL, self.files[name]).hex + suffix)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: map_array(self.path(name)) for name in self.files}


def ship(spark: SparkSession, folder: Location) -> Shipment:
    """Make the arrays in `folder` reachable from the executors."""
    paths = {path.stem: path for path in folder.fetch().glob("*.npy")}
    if is_local(spark.sparkContext.master or ""):
        return Shipment({name: str(path) for name, path in paths.items()})
    # Spark keeps added files in one flat folder, so each goes by a link with a name of its own.
    links, token = Path(tempfile.mkdtemp(dir=SparkFiles.getRootDirectory())), uuid.uuid4().hex
    for name, path in paths.items():
        link = links / f"{token}-{name}.npy"
        link.symlink_to(path)
        spark.sparkContext.addFile(link.as_uri())
    return Shipment({name: f"{token}-{name}.npy" for name in paths})


def map_batches(
    spark: SparkSession, count: int, work: Callable[[Iterator[int]], Iterator[pa.RecordBatch]], schema: str
) -> DataFrame:
    """Give the batch numbers below `count` to tasks, each of which calls `work` once with its share, in order.

    What a batch holds must follow from its number alone. Results then do not depend on the cluster's size.
    """

    def task(frames: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return work(number for frame in frames for number in frame.column(0).to_pylist())

    tasks = max(TASKS_PER_CORE * spark.sparkContext.defaultParallelism, -(-count // MOST_BATCHES_PER_TASK))
    return spark.range(count, numPartitions=min(count, tasks)).mapInArrow(task, schema)


def write_array_batches(
    spark: SparkSession, count: int, work: Callable[[Iterator[int]], Iterator[Sequence[np.ndarray]]], folder: Location
) -> None:
    """Store the arrays that tasks make for each batch, as bytes, which Spark moves far faster than numbers."""

    def rows(numbers: Iterator[int]) -> Iterator[pa.RecordBatch]:
        return (pa.record_batch({"arrays": [list(map(to_bytes, arrays))]}) for arrays in work(numbers))

    map_batches(spark, count, rows, "arrays array<binary>").write.options(**LARGE_ROWS).parquet(folder.uri)


def read_array_batches(folder: Location) -> Iterator[list[np.ndarray]]:
    """The stored batches in order, one in memory at a time."""
    for file in folder.files():
        for row in read_batches(file.location, 1):
            yield list(map(from_bytes, row["arrays"][0].as_py()))
