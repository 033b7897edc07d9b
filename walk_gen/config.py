"""Settings of the initial embeddings, apart from the code so that checking them needs no torch."""

from pydantic import Field

from blade_core.config import Config


class DiffusionConfig(Config):
    steps: int = Field(3, ge=1, le=32)
    """Diffusion steps to the near embedding, and again from there to the far one."""
    inertia: float = Field(0.3, ge=0, le=10)
    """How much of its own vector a node keeps at each step."""


class RestartConfig(Config):
    count: int = Field(5, ge=1, le=1000)
    """Restart walks from each node."""
    length: int = Field(10, ge=2, le=1000)
    """Nodes in a restart walk."""
    directed: bool = False
    """Whether restart walks follow links forward only."""
    restart: float = Field(0.15, ge=0, lt=1)
    """The chance at each step of going back to the start."""


class Node2VecConfig(Config):
    count: int = Field(40, ge=1, le=1000)
    """node2vec walks from each node."""
    length: int = Field(5, ge=2, le=1000)
    """Nodes in a node2vec walk. Long directed walks end up circling in a few places."""
    directed: bool = True
    """Whether node2vec walks follow links forward only."""
    p: float = Field(0.5, ge=0.05, le=20)
    """A step back to the previous node has weight 1 / p."""
    q: float = Field(0.5, ge=0.05, le=20)
    """A step to a node that the previous one does not link to has weight 1 / q."""


class Word2VecConfig(Config):
    window: int = Field(3, ge=1, le=100)
    """How far apart in a walk two nodes may be, and still count as a pair."""
    epochs: int = Field(1, ge=1, le=100)
    """Passes over the walks."""
    rate: float = Field(0.2, gt=0, le=0.5)
    """The first learning rate. One pass over few walks needs a high one."""
