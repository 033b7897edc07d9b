"""Each model's settings, apart from the models so that checking them needs no torch."""

from pydantic import Field

from blade_core.config import Config


class BladeConfig(Config):
    dimensions: int = Field(128, ge=8, le=1024)
    """Width of the embeddings, before their three bias columns."""
    layers: int = Field(3, ge=1, le=6)
    """Depth of the recursion over out- and in-neighbours."""
    steps: int = Field(250, ge=0, le=100_000)
    """Training steps. Their cost does not grow with the graph."""
    batch_size: int = Field(512, ge=1, le=65_536)
    """Hidden edges in each step."""
    negatives: int = Field(1024, ge=1, le=65_536)
    """Random nodes that each step's edges must outscore."""
    gate_rate: float = Field(2e-2, gt=0, le=1)
    """Adam's first learning rate for the gates."""
    matrix_rate: float = Field(5e-4, gt=0, le=1)
    """Adam's first learning rate for the two output matrices."""
    direction_weight: float = Field(0.3, ge=0, le=100)
    """Weight of the loss term that scores a one-way edge above its reverse."""
