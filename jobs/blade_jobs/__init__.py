"""The BLADE pipeline: its stages, run storage, settings and command line."""

__version__ = "0.1.0"
