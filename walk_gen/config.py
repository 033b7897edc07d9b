"""Settings of the initial embeddings, apart from the code so that checking them needs no torch."""

from pydantic import Field

from blade_core.config import Config


class DiffusionConfig(Config):
    steps: int = Field(3, ge=1, le=32)
    """Diffusion steps to the near embedding, and again from there to the far one."""
    inertia: float = Field(0.3, ge=0, le=10)
    """How much of its own vector a node keeps at each step."""
