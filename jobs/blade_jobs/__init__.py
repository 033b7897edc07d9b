"""The BLADE pipeline: its stages, run storage, settings and command line."""

import os

# PyTorch's threads spin while they wait. On a machine that other jobs share, long spins slow training tenfold.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")

__version__ = "0.1.0"
