"""The ranker's settings."""

from pydantic import Field

from blade_core.config import Config


class RankerConfig(Config):
    enabled: bool = True
    """`false` is `--no-ranker`: the embeddings alone order the lists."""
    queries: int = Field(24_000, ge=100, le=200_000)
    """Items to learn from. A small graph supplies them by hiding one fold after another."""
    steps: int = Field(1500, ge=10, le=100_000)
    """Training steps, of 64 items each. A graph with few examples takes fewer."""


class RecencyConfig(Config):
    window_days: int = Field(14, ge=1, le=365)
    """With dated input, the ranker learns to predict a window this long. Sparse input gets a longer one."""
    half_life_days: float | None = Field(None, ge=1, le=1e6)
    """A row this old counts half in the graph's weights. Unset: four windows."""
