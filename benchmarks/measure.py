"""Run a command, and print its wall time and the peak memory of its whole process tree, in all and by stage.

python -m benchmarks.measure COMMAND...
"""

import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from threading import Thread
from typing import Any, NamedTuple

import psutil

SAMPLE_SECONDS = 0.5


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    stages: dict[str, tuple[float, float]]  # the same two, from each line "NAME: started" to the next


def measure(command: Sequence[object], **options: Any) -> Cost:
    """Memory is the proportional set size, so a file that several processes map counts once."""
    starts, peaks = {"start": time.perf_counter()}, defaultdict[str, float](float)
    process = psutil.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True, **options)

    def follow() -> None:
        for line in process.stderr:
            sys.stderr.write(line)
            if stage := re.search(r"([a-z][a-z ]*): started$", line):
                starts[stage[1] + "'" * (stage[1] in starts)] = time.perf_counter()

    Thread(target=follow, daemon=True).start()
    while process.poll() is None:
        with suppress(psutil.Error):
            members, stage = [process, *process.children(recursive=True)], list(starts)[-1]
            peaks[stage] = max(peaks[stage], sum(member.memory_full_info().pss for member in members) / 1e9)
        with suppress(psutil.TimeoutExpired):
            process.wait(SAMPLE_SECONDS * max(1, peaks[list(starts)[-1]] / 3))  # reading more pages takes longer
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    moments = [*starts.values(), time.perf_counter()]
    stages = {name: (end - start, peaks[name]) for name, (start, end) in zip(starts, pairwise(moments), strict=True)}
    return Cost(moments[-1] - moments[0], max(peaks.values()), stages)


if __name__ == "__main__":
    cost = measure(sys.argv[1:])
    print("; ".join(f"{name} {seconds:.1f} s, {peak:.1f} GB" for name, (seconds, peak) in cost.stages.items()))
    print(f"{cost.seconds:.1f} s, {cost.gigabytes:.2f} GB")
