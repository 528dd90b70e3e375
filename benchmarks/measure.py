"""Time a whole command, and watch the memory of all its processes."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

SKINRAY = Path(sys.executable).parent / "skinray"


@dataclass
class Measured:
    seconds: float = 0
    peak_gb: float = 0  # of all processes, with shared pages counted once
    driver_peak_gb: float = 0
    first_result_seconds: float | None = None
    output: str = ""


def measure(command: list, has_result: Callable[[], bool] = lambda: False) -> Measured:
    result, started, sampled = Measured(), time.monotonic(), 0.0
    environment = os.environ | {"RAY_ADDRESS": "local"}
    job = psutil.Popen(list(map(str, command)), env=environment, stdout=subprocess.PIPE, text=True)
    while job.poll() is None:
        result.seconds = time.monotonic() - started
        if result.first_result_seconds is None and has_result():
            result.first_result_seconds = result.seconds
        with suppress(psutil.Error):
            result.driver_peak_gb = max(result.driver_peak_gb, job.memory_info().rss / 1e9)
            if result.seconds > sampled + 5:  # reading it costs CPU time
                family = [job, *job.children(recursive=True)]
                total = sum(process.memory_full_info().pss for process in family)
                result.peak_gb, sampled = max(result.peak_gb, total / 1e9), result.seconds
        time.sleep(0.1)
    result.seconds, result.output = time.monotonic() - started, job.stdout.read()
    if job.returncode:
        raise SystemExit(f"{command} ended with {job.returncode}")
    return result
