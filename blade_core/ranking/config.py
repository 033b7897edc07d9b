"""The ranker's settings."""

from typing import Literal

from pydantic import Field, field_validator

from blade_core.config import Config

FeatureGroup = Literal["two_step", "three_step", "embedding", "low_rank", "neighborhood"]


class RankerConfig(Config):
    enabled: bool = True
    """`false` is `--no-ranker`: the embeddings alone order the lists."""
    queries: int = Field(24_000, ge=100, le=200_000)
    """Items to learn from. A small graph supplies them by hiding one fold after another."""
    steps: int = Field(1200, ge=10, le=100_000)
    """Training steps, of 64 items each. A graph with few examples takes fewer."""
    without: tuple[FeatureGroup, ...] = ()
    """Feature groups to hide from the ranker, with commas between, to measure what they add."""

    @field_validator("without", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        return [name.strip() for name in value.split(",")] if isinstance(value, str) else value or ()
