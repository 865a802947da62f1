"""The time and memory of a command, with every process that it starts."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

BLOCKFORMER = str(Path(sys.executable).with_name("blockformer"))


class Usage(NamedTuple):
    """Wall seconds, the peak of the processes' summed proportional memory in MB, and standard output."""

    seconds: float
    megabytes: float
    output: str


def measure(*command: object) -> Usage:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started, peak = time.perf_counter(), 0
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)
        while True:
            try:
                # Sampling slows down as the run grows, so that it costs a few percent at most.
                process.wait(min(0.2 + (time.perf_counter() - started) / 20, 2))
                break
            except subprocess.TimeoutExpired:
                with suppress(psutil.Error):
                    tree = [
                        psutil.Process(process.pid),
                        *psutil.Process(process.pid).children(recursive=True),
                    ]
                    peak = max(peak, sum(member.memory_full_info().pss for member in tree))
        seconds = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{errors.read()[-3000:]}")
        return Usage(seconds, peak / 1e6, output.read())
