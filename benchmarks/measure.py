"""The time and memory of a call, or of a command with every process that it starts."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

BLOCKFORMER = str(Path(sys.executable).with_name("blockformer"))


class Usage(NamedTuple):
    """`megabytes` is the peak of the processes' summed proportional memory, and `output` standard output."""

    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def measure(*command: object) -> Usage:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started, cpu_before, peak = time.perf_counter(), _children_cpu(), 0
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)
        while True:
            try:
                # Sampling slows down as the run grows, so that it costs a few percent at most.
                process.wait(min(0.2 + (time.perf_counter() - started) / 20, 2))
                break
            except subprocess.TimeoutExpired:
                with suppress(psutil.Error):
                    peak = max(peak, tree_bytes(process.pid))
        seconds = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{errors.read()[-3000:]}")
        return Usage(seconds, _children_cpu() - cpu_before, peak / 1e6, output.read())


def tree_bytes(pid: int | None = None) -> int:
    """The proportional memory of a process, by default this one, and of all its descendants."""
    root = psutil.Process(pid)
    return sum(member.memory_full_info().pss for member in [root, *root.children(recursive=True)])


def timed(call: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    started = clock()
    call()
    return clock() - started


def _children_cpu() -> float:
    return os.times().children_user + os.times().children_system
