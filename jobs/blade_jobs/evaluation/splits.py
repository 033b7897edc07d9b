"""Three ways to hold edges out. Each leaves the training rows exactly as `blade run` would read them."""

from typing import Literal, NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from blade_jobs.errors import InputError

Part = Literal["test", "valid"]

TRAIN_END, VALID_END = 0.75, 0.80


class Split(NamedTuple):
    train: DataFrame
    held_out: DataFrame  # `src` and `dst` of the edges to predict
    unseen: DataFrame  # `src` and `dst` of all edges outside training, which say what is mutual
    description: str


def random_split(rows: DataFrame, part: Part, seed: int) -> Split:
    """By a hash of the pair, so that its repeats fall together."""
    position = F.pmod(F.xxhash64(F.lit("evaluate"), F.lit(seed), "src", "dst"), F.lit(2**20)) / 2**20
    placed = rows.withColumn("position", position)
    return _cut(placed, TRAIN_END, VALID_END, part, f"75/5/20 at random (seed {seed})")


def time_split(rows: DataFrame, part: Part) -> Split:
    """The oldest 75% of the rows train, and the newest 20% test. Rows of one moment fall together."""
    placed = rows.withColumn("position", F.unix_micros("time"))
    shares = F.array(F.lit(0.0), F.lit(TRAIN_END), F.lit(VALID_END))
    # Exact, so that row order changes nothing. Its memory grows with the distinct values, so they are minutes.
    minutes = placed.select(F.percentile(F.floor(F.col("position") / 60e6), shares)).collect()[0][0]
    first, train_end, valid_end = (int(minute) * 60_000_000 for minute in minutes)
    if train_end == first:
        raise InputError(
            "three quarters of the rows have the same time, so they cannot be split by it.\n"
            "Split at random with --set input.columns.time=null"
        )
    texts = [F.date_format(F.timestamp_micros(F.lit(end)), "yyyy-MM-dd HH:mm") for end in (train_end, valid_end)]
    trained, tested = rows.sparkSession.range(1).select(texts).collect()[0]
    return _cut(placed, train_end, valid_end, part, f"75/5/20 by time (train before {trained}, test from {tested})")


def given_split(rows: DataFrame, test: DataFrame, name: str) -> Split:
    pairs = test.select("src", "dst")
    return Split(rows, pairs, pairs, f"all edges train, and those of {name} test")


def _cut(rows: DataFrame, train_end: float, valid_end: float, part: Part, description: str) -> Split:
    position = F.col("position")
    unseen = rows.filter(position >= train_end)
    held_out = unseen.filter(position >= valid_end if part == "test" else position < valid_end)
    train = rows.filter(position < train_end).drop("position")
    if train.isEmpty() or held_out.isEmpty():
        raise InputError("the input has too few edges to hold some out.\nGive the test edges with --test PATH")
    description += "" if part == "test" else ", scored on the 5%"
    return Split(train, held_out.select("src", "dst"), unseen.select("src", "dst"), description)
