"""Run a command, and print its wall time and the peak memory of its whole process tree.

python -m benchmarks.measure COMMAND...
"""

import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import psutil

SAMPLE_SECONDS = 0.5


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def measure(command: Sequence[object], **options: Any) -> Cost:
    """Memory is the proportional set size, so a file that several processes map counts once."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), **options)
    while process.poll() is None:
        with suppress(psutil.Error):
            members = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in members))
        with suppress(psutil.TimeoutExpired):
            process.wait(SAMPLE_SECONDS)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(time.perf_counter() - started, peak / 1e9)


if __name__ == "__main__":
    cost = measure(sys.argv[1:])
    print(f"{cost.seconds:.1f} s, {cost.gigabytes:.2f} GB")
