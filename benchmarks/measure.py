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
    stages: list[tuple[str, float, float]]  # each name and the same two, from each line "NAME: started" to the next


def measure(command: Sequence[object], **options: Any) -> Cost:
    """Memory is the proportional set size, so a file that several processes map counts once."""
    starts, peaks = [("start", time.perf_counter())], defaultdict[int, float](float)
    process = psutil.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True, **options)

    def follow() -> None:
        for line in process.stderr:
            sys.stderr.write(line)
            if stage := re.search(r"([a-z][a-z ]*): started$", line):
                starts.append((stage[1], time.perf_counter()))

    follower = Thread(target=follow)
    follower.start()
    while process.poll() is None:
        stage = len(starts) - 1
        with suppress(psutil.Error):
            members = [process, *process.children(recursive=True)]
            peaks[stage] = max(peaks[stage], sum(member.memory_full_info().pss for member in members) / 1e9)
        with suppress(psutil.TimeoutExpired):
            process.wait(SAMPLE_SECONDS * max(1, peaks[stage] / 3))  # reading more pages takes longer
    ended = time.perf_counter()
    follower.join()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    spans = enumerate(pairwise([*starts, ("end", ended)]))
    stages = [(name, end - start, peaks[at]) for at, ((name, start), (_, end)) in spans]
    return Cost(ended - starts[0][1], max(peaks.values()), stages)


if __name__ == "__main__":
    cost = measure(sys.argv[1:])
    print("; ".join(f"{name} {seconds:.1f} s, {peak:.1f} GB" for name, seconds, peak in cost.stages))
    print(f"{cost.seconds:.1f} s, {cost.gigabytes:.2f} GB")
