"""What the stages of one run share."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from blade_jobs.settings import Settings
from blade_jobs.spark.session import get_spark, read_parquet
from blade_jobs.spark.tasks import Shipment, ship
from blade_jobs.storage.arrays import Arrays, load_arrays
from blade_jobs.storage.location import Location
from blade_jobs.storage.tables import read_table

Notes = dict[str, Any]

BROADCAST_BYTES_PER_NODE = 400  # of heap, with room for the copies that Spark makes while it builds the table
SCHEMAS = {
    "ids": "node int, item_id string, key long",
    "links": "src int, dst int, weight float, fold int",
    "view_links": "src int, dst int, weight float, view int",
    "nodes": "node int, in_degree int, out_degree int, neighborhood_size int",
}


class Warm(NamedTuple):
    """Networks that an earlier run trained."""

    weights: Arrays
    metrics: Notes  # of that run
    origin: Notes  # which training made them, and when


@dataclass
class Job:
    settings: Settings
    work: Location  # the folder of the stage that is running
    notes: dict[str, Notes] = field(default_factory=dict)  # by finished stage
    outputs: dict[str, Location] = field(default_factory=dict)  # the finished stages' tables and array folders
    shipments: dict[str, Shipment] = field(default_factory=dict)
    warm: Warm | None = None

    @property
    def spark(self) -> SparkSession:
        return get_spark()

    @property
    def size(self) -> int:
        return int(self.notes["ingest"]["nodes"])

    @property
    def of_orders(self) -> bool:
        return bool(self.notes["ingest"]["kind"] == "orders")

    @property
    def learns_from_history(self) -> bool:
        """Whether the ranker's labels are whole orders or days, which can repeat a link that it knows."""
        return self.of_orders or bool(self.notes["split"]["window_days"])

    def at(self, name: str) -> Location:
        return self.outputs.get(name, self.work / name)

    def write(self, name: str, frame: DataFrame) -> None:
        frame.write.parquet((self.work / name).uri)

    def arrays(self, *names: str) -> Arrays:
        """The arrays of those of these folders that exist."""
        return {key: array for name in names for key, array in load_arrays(self.at(name)).items()}

    def ship(self, *names: str) -> Shipment:
        for name in set(names) - set(self.shipments):
            self.shipments[name] = ship(self.spark, self.at(name))
        return Shipment({key: file for name in names for key, file in self.shipments[name].files.items()})

    def read(self, name: str) -> DataFrame:
        return read_parquet(self.at(name), SCHEMAS[name])

    def columns(self, name: str, *columns: str) -> list[np.ndarray]:
        """Columns of a stage's table, on the driver."""
        arrays = [np.require(read_table(self.at(name), [column])[0], requirements="W") for column in columns]
        pa.default_memory_pool().release_unused()
        return arrays

    def by_node(self, column: str) -> Any:
        """A column of the ids' table as an Arrow array, in node order."""
        return read_table(self.at("ids"), ["node", column]).sort_by("node")[column].combine_chunks()

    def keys(self) -> np.ndarray:
        return np.array(self.by_node("key")).view(np.uint64)

    def lookup(self, per_node: DataFrame, size: int) -> DataFrame:
        """Mark a table of `size` nodes to be broadcast in joins if it fits, so that no hub can skew a shuffle."""
        context: Any = self.spark.sparkContext
        heap = context._jvm.Runtime.getRuntime().maxMemory()
        if not context._jsc.sc().isLocal():
            heap = min(heap, context._jsc.sc().executorMemory() * 2**20)
        return F.broadcast(per_node) if size * BROADCAST_BYTES_PER_NODE < heap else per_node
