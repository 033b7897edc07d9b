"""Telling whoever started a command how it is going: a spinner for a person, timestamped lines for a scheduler."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TextIO

from rich.console import Console


@cache
def log_file() -> Path:
    """A private file for Spark's output and for tracebacks."""
    descriptor, name = tempfile.mkstemp(prefix="blade-", suffix=".log")
    os.close(descriptor)
    return Path(name)


class Progress:
    def __init__(self) -> None:
        self.watched = sys.stderr.isatty()

    def say(self, text: str, stream: TextIO | None = None) -> None:
        stamp = "" if self.watched else f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} "
        for line in text.splitlines():
            print(stamp + line, file=stream or sys.stderr, flush=True)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        if not self.watched:
            self.say(f"{name}: started")
        with Console(stderr=True).status(name) if self.watched else nullcontext():
            yield
        seconds = round(time.perf_counter() - started, 1)
        self.say(f"✓ {name:<10}{seconds:7.1f} s" if self.watched else f"{name}: done in {seconds} s")
