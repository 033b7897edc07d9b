"""Turning any failure into a short message and an exit status."""

import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from blade_jobs.errors import BladeError
from blade_jobs.progress import Progress


@contextmanager
def guarded() -> Iterator[Progress]:
    """Run a command. Its log file is kept only after a failure that has no message of its own."""
    descriptor, name = tempfile.mkstemp(prefix="blade-", suffix=".log")
    os.close(descriptor)
    progress, keep_log = Progress(Path(name)), False
    # A scheduler's stop then cleans up as Ctrl-C does.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield progress
    except BladeError as error:
        _fail(progress, str(error), error.status)
    except KeyboardInterrupt:
        _fail(progress, "interrupted.", 1)
    except BrokenPipeError:
        raise
    except Exception as error:
        keep_log = True
        with progress.log.open("a") as log:
            traceback.print_exc(file=log)
        _fail(progress, f"{root_cause(error)}\nThe details are in {progress.log}", 1)
    finally:
        signal.signal(signal.SIGTERM, previous)
        if not keep_log:
            progress.log.unlink(missing_ok=True)


def root_cause(error: Exception) -> str:
    """The line that says most, from a Python exception or from the JVM trace inside one."""
    lines = [line for line in "".join(traceback.format_exception_only(error)).splitlines() if line[:1].strip()]
    causes = [line for line in lines if "Error" in line or "Exception" in line] or lines
    return causes[-1].removeprefix("Caused by: ").lstrip(": ")[:400]


def _fail(progress: Progress, message: str, status: int) -> None:
    progress.say("error: " + message.replace("\n", "\n       "))
    sys.exit(status)
